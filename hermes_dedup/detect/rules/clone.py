"""History that was stored again with its timestamps, or with its uids."""

from collections.abc import Iterator

from hermes_dedup.detect.align.history import Match
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

CLONE = Evidence(Kind.CLONE, "earlier messages again, in order, with their very timestamps", by_speed=True)
SAME_UID = Evidence(Kind.CLONE, "same message, with the same message_uid", since=3)


def same_uids(t: Timeline) -> Iterator[Link]:
    """Late Hermes mints a uid once for each message, and the copies that it makes keep it."""
    firsts: dict[tuple[bytes, int], int] = {}
    copies = {}
    for p, before in t.repeats.items():
        for q in (before, p):
            if (uid := t.rows[q].uid) and (first := firsts.setdefault((uid, t.keys[q]), q)) != q:
                copies[q] = first
    for p, first in copies.items():
        alone = p + 1 not in copies and _strays_into_a_turn(t, p, first)
        yield Link(t.rows[p], t.rows[first], SAME_UID._replace(alone=True) if alone else SAME_UID)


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
