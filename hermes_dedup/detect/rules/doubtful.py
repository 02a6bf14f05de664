"""Repeats of which the file shows neither that they are copies nor that they are real."""

from collections.abc import Collection, Iterator

from hermes_dedup.detect.align.history import Match, find_matches
from hermes_dedup.detect.row import ASSISTANT, TOOL, USER, Evidence, Link, separate_sends
from hermes_dedup.detect.rules.clone import keeps_timestamps
from hermes_dedup.detect.rules.replay import suggests_replay
from hermes_dedup.detect.rules.restart import FLUSH_RETRY
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import PAUSE, TURN_LIMIT
from hermes_dedup.kinds import ABOUT, Kind

DOUBTFUL = Evidence(Kind.DOUBTFUL, "same again {gap}; nothing shows whether it is a copy or a real repeat")
HISTORY = Evidence(Kind.DOUBTFUL, "earlier turns again, in order; nothing shows that a model answered them")
LONE = Evidence(Kind.DOUBTFUL, "same text and time, which compaction also gives a real repeat", alone=True)

# Repeats nest this deep: steps in a turn, turns, and several turns.
_NESTING = 3


def doubts(t: Timeline) -> list[Link]:
    """Folding equal steps can make two turns equal, so look again."""
    accounted = {original.id for _, original, evidence in t.taken if ABOUT[evidence.kind].per_message}
    found: list[Link] = []
    for _ in range(_NESTING):
        if not (links := list(_neighbours(t, accounted))):
            break
        found += links
        t = t.without(links)
    found += find_matches(t, _looks_replayed, stall=FLUSH_RETRY)
    copies = {link.copy.id for link in found}
    return found + [link for link in _lone_rows(t) if link.copy.id not in copies]


def _lone_rows(t: Timeline) -> Iterator[Link]:
    """A prompt or reply with an earlier one's payload and fractional time, between rows that are new."""
    if not t.writes.backdated:  # speed
        return
    firsts: dict[tuple[int, float], int] = {}
    first = [firsts.setdefault(message, p) for p, message in enumerate(zip(t.keys, t.times, strict=True))]
    old = {p for p in t.repeats if first[p] != p and t.fractional(p) and t.carried(p)}
    for p in sorted(old):
        if (t.rows[p].role == USER or t.rows[p].is_reply) and old.isdisjoint((p - 1, p + 1)):
            yield Link(t.rows[p], t.rows[first[p]], LONE)


def _looks_replayed(t: Timeline, match: Match) -> Evidence | None:
    hurried = not t.seams.isdisjoint(range(match.start + 1, match.end))
    varied = match.variety(t) > 1 or len({t.keys[original] for _, original in match.answers(t)}) > 1
    suspect = (hurried and varied) or keeps_timestamps(t, match) or suggests_replay(t, match)
    return HISTORY if suspect else None


def _neighbours(t: Timeline, accounted: Collection[int]) -> Iterator[Link]:
    """Equal rows or blocks that directly follow each other.

    `accounted` holds the ids of rows whose own copies were found, which shows them to be real.
    """
    done = 0
    examined: dict[bytes, int] = {}
    for stop, start in t.repeats.items():
        size, row = stop - start, t.rows[stop]
        if stop < done or stop + size > len(t.rows) or t.keys[stop - 1] != t.keys[stop + size - 1]:
            continue
        if stop < examined.get(row.role, 0) or not (size == 1 or row.role == USER or row.is_call):
            continue
        length = _equal_length(t, start, stop)
        if length < size:
            examined[row.role] = stop + length
        elif _is_whole(t, stop, size) and row.id not in accounted and not _shown_real(t, start, stop):
            done = stop + size
            yield from t.links(((p, p - size) for p in range(stop, done)), DOUBTFUL)
        else:
            examined[row.role] = stop + size


def _equal_length(t: Timeline, start: int, stop: int) -> int:
    """A block that opens with a call ends with its turn; it must not straddle two."""
    steps_only = t.rows[start].role != USER
    for length, (a, b) in enumerate(zip(range(start, stop), range(stop, len(t.rows)), strict=False)):
        if t.keys[a] != t.keys[b] or separate_sends(t.rows[a], t.rows[b]):
            return length
        if steps_only and t.rows[a].role == USER:
            return length
    return stop - start


def _is_whole(t: Timeline, stop: int, size: int) -> bool:
    end = stop + size
    return size == 1 or end == len(t.rows) or t.rows[end].role != TOOL or t.rows[end - 1].is_call


def _shown_real(t: Timeline, start: int, stop: int) -> bool:
    def waited(p: int) -> bool:
        return t.times[p] - t.times[p - 1] >= PAUSE

    size = stop - start
    answers = [p for p in range(stop, stop + size) if t.rows[p].role == ASSISTANT]
    if not answers:
        return t.times[stop] - t.times[start] >= TURN_LIMIT or t.keys[stop] in t.parallel
    if t.rows[stop].is_call and any(t.instant(p) and t.paused(p - size) for p in answers[1:]):
        return False  # the pause before these steps was no model's, if the later ones needed none
    if any(waited(p) for p in answers) or (size == 1 and t.parallel):
        return True
    # Up to 0.16 a healthy turn is one burst, so there the model's time shows before the turn.
    return waited(stop) and not any(waited(p - size) for p in answers)
