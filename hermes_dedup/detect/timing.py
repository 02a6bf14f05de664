"""What timestamps show of each row: was it written live, was it rewritten, or can that not be told?

/retry, /compress, /branch and compaction store real messages anew, real repeats among them, as fast
as any bug stores copies. So speed suggests a copy only among the rows that were written live.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from itertools import count, pairwise
from math import inf, isnan, nan
from operator import lt, sub
from typing import NamedTuple, Self, cast

from hermes_dedup.detect.row import META, PAYLOAD, USER, Row, opens_turn

# A bulk insert stamps its rows 1 µs apart, which no two separate commits can achieve.
BULK_GAP = 0.000_01
# A writer that stores rows it already holds takes about 1 ms a row, and some tens of ms under load.
INSTANT = 0.1
# A writer that meets a lock sleeps for 20 to 150 ms, and then writes. Rows closer together than
# this are one burst. A model is seldom so fast.
PAUSE = 0.2
# A writer can also wait this long for a lock that is held, so a shorter pause may yet be a stall.
STALL = 1.0
# The gateway gives up on a turn after 30 idle minutes. Two writes of one message lie a turn apart.
TURN_LIMIT = 3600.0
# One pause shorter than STALL can be a lock. Two in a row are a conversation.
_QUIET_BURSTS = 2


class Written(Enum):
    """A row that is neither was written live."""

    REWRITTEN = auto()
    UNKNOWN = auto()


class Meta(NamedTuple):
    """What a session's session_meta rows show of their neighbours, by id. The rules do not see those rows."""

    after: Collection[int] = ()  # the rows that follow one
    in_bulk: Collection[int] = ()  # and those that one insert has stored together with one

    @classmethod
    def of(cls, rows: Sequence[Row]) -> Self:
        beside = [(a, b) for a, b in pairwise(rows) if META in (a.role, b.role)]
        bulk = (
            pair for pair in beside if 0 < measure(numbers([row.time for row in pair], nan))[0][1] < BULK_GAP
        )
        return cls({b.id for a, b in beside if a.role == META}, [row.id for pair in bulk for row in pair])


class Writes(NamedTuple):
    """What a session shows of how it was written. The lists are indexed by position."""

    rows: Sequence[Row]
    gaps: Sequence[float]
    backdated: Collection[int]
    meta: Meta


def numbers(cells: Sequence[object], odd: float) -> Sequence[float]:
    """Timestamps, with `odd` in place of each that is no number."""
    if set(map(type, cells)) == {float}:  # speed
        return cast(Sequence[float], cells)
    return [cell if isinstance(cell, int | float) else odd for cell in cells]


def measure(times: Sequence[float]) -> tuple[list[float], frozenset[int]]:
    """Each row's gap, and the positions of the rows that are older than one before them.

    Such backdated rows bring their time from elsewhere, so the next row with a new time is measured
    from the latest one. An unknown time or gap is NaN, which satisfies no test.
    """
    gaps = [inf, *map(sub, times[1:], times)]
    if all(map(lt, times, times[1:])):  # speed
        return gaps, frozenset()
    backdated, latest = set(), -inf
    for p, time in enumerate(times):
        if time < latest:
            backdated.add(p)
        elif time >= latest:
            gaps[p], latest = nan if isnan(gaps[p]) else time - latest, time
        if gaps[p] == 0 and time % 1 == 0:  # a coarse clock: they may be most of a second apart
            gaps[p] = nan
    return gaps, frozenset(backdated)


def provenance(w: Writes) -> dict[int, Written]:
    """By row id, for the rows that are not known to be live."""
    found: dict[int, Written] = {}
    end = 0
    for start in _openings(w):
        if start >= end:
            rewritten, end = _extent(w, start)
            found.update((row.id, Written.REWRITTEN) for row in w.rows[start:rewritten])
            found.update((row.id, Written.UNKNOWN) for row in w.rows[rewritten:end])
    for p in [p for p, gap in enumerate(w.gaps) if 0 < gap < BULK_GAP]:
        found[w.rows[p - 1].id] = found[w.rows[p].id] = Written.REWRITTEN
    return found | dict.fromkeys(w.meta.in_bulk, Written.REWRITTEN)


def _openings(w: Writes) -> Iterator[int]:
    """Where a rewrite may begin: at the first row, and on each side of rows that compaction carried."""
    yield 0
    for p in sorted(w.backdated):
        if w.gaps[p] < 0:
            yield p
        if p + 1 not in w.backdated and p + 1 < len(w.rows):
            yield p + 1


def _extent(w: Writes, start: int) -> tuple[int, int]:
    """Where the rows end that were rewritten from `start` on, and where those end that may have been."""
    end = next(p for p in count(start + 1) if p == len(w.rows) or not 0 < w.gaps[p] < BULK_GAP)
    if end > start + 1:  # one transaction, which no lock interrupts
        return end, end
    rewritten = end = start
    quiet = 0
    while end < len(w.rows) and quiet < _QUIET_BURSTS and (end == start or w.gaps[end] < STALL):
        burst = _burst(w, end)
        end = burst.stop
        if _betrays_rewrite(w, burst):
            rewritten, quiet = end, 0
        else:
            quiet += 1
    if rewritten == start and _one_prompt(w.rows[start:end]) and _model_answers(w, end):
        return start, start
    return rewritten, end


def _burst(w: Writes, start: int) -> range:
    return range(start, next(p for p in count(start + 1) if p == len(w.rows) or not w.gaps[p] < PAUSE))


def _betrays_rewrite(w: Writes, burst: range) -> bool:
    """The burst goes on past the end of a turn. A backdated last row may be live, with a platform's time.

    The gateway stores session_meta before its first prompt, whose platform id such a rewrite would drop.
    """
    inner = burst[1:-1] if w.gaps[burst[-1]] < 0 else burst[1:]
    past_meta = any(w.rows[p].id in w.meta.after and not w.rows[p].platform_id for p in inner)
    return past_meta or any(opens_turn(w.rows[p - 1], w.rows[p]) for p in inner)


def _one_prompt(rows: Sequence[Row]) -> bool:
    return all(row[PAYLOAD] == rows[0][PAYLOAD] for row in rows)


def _model_answers(w: Writes, p: int) -> bool:
    """No answer follows the end of a rewrite. So if the model took its time for one, the turn is live."""
    if p == len(w.rows) or not w.rows[p].from_model:
        return False
    return w.gaps[p] >= STALL and not _betrays_rewrite(w, _burst(w, p))


def parallel_prompts(rows: Sequence[Row]) -> Iterator[int]:
    """Positions of the prompts that were answered after a later one. The API server runs equal
    requests side by side in one session, so that the order and timing of its rows prove nothing."""
    waiting: list[int] = []
    last_reply = -1
    for p, row in enumerate(rows):
        if row.role == USER:
            waiting.append(p)
        elif waiting and row.is_reply and not (last_reply == p - 1 and _may_be_one_reply(rows[p - 1], row)):
            if (prompt := waiting.pop()) < last_reply:
                yield prompt
            last_reply = p


def _may_be_one_reply(first: Row, second: Row) -> bool:
    return second.time == first.time or (first.from_model and not second.from_model)
