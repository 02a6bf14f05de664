"""Rules for a run of history that was stored again."""

from collections import defaultdict
from collections.abc import Iterator

from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import STALL, Timeline
from hermes_dedup.kinds import Kind

CLONE = Evidence(Kind.CLONE, "same message with the very same timestamp, stored again later")
REPLAY = Evidence(Kind.REPLAY, "earlier turns again, in order, in a burst too fast for a model")

# A replay starts at the first row, or at the tail that compaction keeps. Trying only the latest
# places of a common message keeps matching linear.
_RECENT_STARTS = 8


def clones(t: Timeline) -> Iterator[Link]:
    """An equal row with an equal fractional timestamp, after the clock had moved on.

    One batch can give a single timestamp to real, equal tool steps, which is why the clock must
    have moved. Neighbours of a proved copy need only line up, so whole seconds do for them.
    """
    involved = {*t.repeats, *t.repeats.values()}
    if len({(t.keys[p], t.times[p]) for p in involved}) == len(involved):
        return
    kept: list[int] = []
    places: dict[tuple[int, float], int] = {}
    current: list[float] = []  # timestamps that no later row has overtaken, in falling order
    overtaken: set[float] = set()
    cursor = None
    for p, time in enumerate(t.times):
        if cursor is None or cursor == len(kept) or not _identical(t, kept[cursor], p):
            cursor = places.get((t.keys[p], time))
            if cursor is not None:
                lead = _whole_second_lead(t, kept, cursor, p)
                if (lead or time in overtaken) and t.same(kept[cursor], p):
                    yield from lead
                    del kept[len(kept) - len(lead) :]
                else:
                    cursor = None
        if cursor is None:
            if t.fractional(p):
                places.setdefault((t.keys[p], time), len(kept))
            kept.append(p)
        else:
            yield Link(t.rows[p], t.rows[kept[cursor]], CLONE)
            cursor += 1
        while current and current[-1] < time:
            overtaken.add(current.pop())
        current.append(time)


def _identical(t: Timeline, a: int, b: int) -> bool:
    return t.times[a] == t.times[b] and t.same(a, b)


def _whole_second_lead(t: Timeline, kept: list[int], cursor: int, p: int) -> list[Link]:
    """The rows with a platform's time, just kept, that line up with those before the original of `p`."""
    lead = []
    for back in range(1, min(cursor + 1, len(kept) - cursor)):
        original, copy = kept[cursor - back], p - back
        if kept[-back] != copy or t.fractional(copy) or not _identical(t, original, copy):
            break
        lead.append(Link(t.rows[copy], t.rows[original], CLONE))
    return lead


def replays(t: Timeline) -> Iterator[Link]:
    """Several turns again, in their order, in a burst. A healthy burst holds one turn."""
    if not any(_turns_meet_in_burst(t, p + 1) for p in t.repeats if p >= t.rewritten):
        return
    kept: list[int] = []
    places: dict[int, list[int]] = defaultdict(list)
    p = examined = copied_until = 0
    while p < len(t.rows):
        starts = places[t.keys[p]]
        if starts and p >= max(examined, t.rewritten) and t.tight(p + 1):
            if t.rows[p].role != USER:
                starts = [0] if starts[0] == 0 else []
            runs = (_run(t, kept, start, p) for start in dict.fromkeys(starts[:1] + starts[-_RECENT_STARTS:]))
            longest = max(runs, key=len, default=[])
            run = longest if longest[-1:] == kept[-1:] else _whole_turns(t, longest)
            if run and _is_replay(t, run, p, len(kept), follows_copies=p == copied_until):
                yield from (Link(t.rows[copy], t.rows[o], REPLAY) for copy, o in enumerate(run, p))
                p = copied_until = p + len(run)
                continue
            examined = p + len(longest)
        places[t.keys[p]].append(len(kept))
        kept.append(p)
        p += 1


def _turns_meet_in_burst(t: Timeline, p: int) -> bool:
    return t.tight(p) and t.tight(p + 1) and t.opens_turn(p)


def _run(t: Timeline, kept: list[int], start: int, p: int) -> list[int]:
    """The kept rows from `start` on that the rows from `p` on repeat."""
    length, limit = 0, min(len(kept) - start, len(t.rows) - p)
    while length < limit and t.same(kept[start + length], p + length):
        if length and not 0 <= t.gaps[p + length] < STALL:
            break
        length += 1
    return kept[start : start + length]


def _whole_turns(t: Timeline, run: list[int]) -> list[int]:
    """Where a replay stops short of the end, an equal user row after it may be a new message."""
    length = len(run)
    while length and not t.rows[run[length - 1]].is_reply:
        length -= 1
    return run[:length]


def _is_replay(t: Timeline, run: list[int], p: int, known: int, *, follows_copies: bool) -> bool:
    seams = [d for d in range(1, len(run) + 1) if _turns_meet_in_burst(t, p + d)]
    inner = [d for d in seams if d < len(run)]
    once_apart = any(not t.tight(run[d]) for d in inner)
    varied = any(t.keys[p + d] != t.keys[p] for d in inner)
    if once_apart and varied:
        return True
    # One turn, however often, is what people really repeat. Take it only as the whole history.
    whole = run[0] == 0 and len(run) >= (t.rewritten or known)
    separate = once_apart or follows_copies or t.gaps[p] >= STALL
    return bool(seams) and whole and separate and (varied or not t.bulk(p + seams[0]))
