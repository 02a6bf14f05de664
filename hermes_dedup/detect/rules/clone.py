"""History that was stored again with its timestamps, or with its uids."""

from collections import Counter
from collections.abc import Iterator

from hermes_dedup.detect.align import loading
from hermes_dedup.detect.align.history import Match
from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import TOOL, USER, Evidence, Mark, call_id
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

CLONE = Evidence(Kind.CLONE, "earlier messages again, in order, with their very timestamps", Mark.KEPT_TIME)
SAME_UID = Evidence(Kind.CLONE, "same message, with the same message_uid", Mark.UID)
STUB = SAME_UID._replace(words="same result, once cut to a stub, with the same message_uid and call id")


def same_uids(t: Timeline) -> Iterator[Finding]:
    """Late Hermes mints a uid once for each message, and the copies that it makes keep it."""
    uses = Counter(row.uid for row in t.rows if row.uid)
    firsts: dict[tuple[object, ...], int] = {}
    copies = {}
    for p, row in enumerate(t.rows if uses.total() > len(uses) else ()):
        if uses[row.uid or b""] > 1:
            # Compaction restates an unfinished task under its uid, so only a tool step may differ in text.
            says = call_id(row) if row.role == TOOL or row.is_call else loading.loaded_text(row.content)
            first = firsts.setdefault((row.uid, row.role, row.tool_calls, says), p)
            if first != p and loading.keeps_details(row, t.rows[first]) and not _says_more(t, p, first):
                copies[p] = first
    for p, first in copies.items():
        cut = t.rows[p].role == TOOL and t.rows[p].content != t.rows[first].content
        alone = p + 1 not in copies and _strays_into_a_turn(t, p, first)
        yield Finding(STUB if cut else SAME_UID._replace(alone=alone), [(p, first)])


def _says_more(t: Timeline, p: int, first: int) -> bool:
    """Compaction can join its summary to the text beside a call. That must be in the row that stays."""
    text = t.rows[p].content
    return t.rows[p].is_call and bool(text) and not loading.holds_text(t.rows[first].content, text)


def _strays_into_a_turn(t: Timeline, p: int, first: int) -> bool:
    """An old prompt, long answered, stands between a new one and its answer."""
    return t.rows[p].role == t.rows[p - 1].role == USER and any(t.rows[q].is_reply for q in range(first, p))


def clone(t: Timeline, match: Match) -> Evidence | None:
    kept = keeps_timestamps(t, match)
    return CLONE if kept and (_repeats_several_turns(t, match) or _repeats_the_latest(t, match)) else None


def keeps_timestamps(t: Timeline, match: Match) -> bool:
    """Several rows have their original's time, and one of them to a fraction of a second.

    A redelivered prompt has the platform's time again, so if there are answers, it must be one of those.
    """
    answers = [copy for copy, _ in match.positions if t.rows[copy].role != USER]
    telling = match.same_time.intersection(answers) if answers else match.same_time
    return len(match.same_time) > 1 and any(map(t.fractional, telling)) and clock_jumps_back(t, match)


def clock_jumps_back(t: Timeline, match: Match) -> bool:
    """One batch can give a single timestamp to real, equal tool steps."""
    return any(t.times[p] < t.times[p - 1] for p in match.same_time)


def _repeats_several_turns(t: Timeline, match: Match) -> bool:
    """Unless both lie in compaction's tail, where late Hermes gives equal messages the first one's time."""
    return match.variety(t) > 1 and not t.carried(match.positions[0][1])


def _repeats_the_latest(t: Timeline, match: Match) -> bool:
    """Late Hermes gives a message that compaction carries the time of the first equal one.

    So a single turn counts only if no summary stands before it, unless the summary is repeated too.
    """
    last = match.positions[-1][1]
    return match.to_end and (match.from_start or not t.carried(last))
