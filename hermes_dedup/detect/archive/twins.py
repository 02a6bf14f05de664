"""The evidence that an archived row is the same message as an earlier one."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.row import TOOL, Mark

SAME_TIME = "equal row with the very same timestamp, beside the same message"
SAME_UID = "equal row with the same message uid"
CARRIED = "equal row, carried over in its place by a compaction"
MARKS = {SAME_TIME: Mark.KEPT_TIME, SAME_UID: Mark.UID, CARRIED: Mark.CARRIED}

# A batch stamps its rows 1 µs apart, give or take a float's rounding. Separate commits take far longer.
_LEAST_STEP, _MOST_STEP = 0.5e-6, 1.5e-6
# Compaction keeps at least this many of the latest messages as they are.
_TAIL = 3


class Twin(NamedTuple):
    """The row at position `later` is the same message as the one at `earlier`, and equal to it."""

    later: int
    earlier: int
    evidence: str


def same_uid(rows: Sequence[Archived]) -> Iterator[Twin]:
    """Late Hermes carries a message's uid into each of its copies."""
    first: dict[tuple[bytes, bytes], int] = {}
    for p, row in enumerate(rows):
        if row.uid and (earlier := first.setdefault((row.uid, row.digest), p)) != p:
            yield Twin(p, earlier, SAME_UID)


def same_time(rows: Sequence[Archived]) -> Iterator[Twin]:
    """An equal row with an equal timestamp, whose neighbour has the timestamp of the other's neighbour.

    The timestamp alone is not enough. One batch can give real, equal tool steps a single time, and
    late Hermes gives a carried message that has no time that of the first equal one.
    """
    uses = Counter(row.time for row in rows)
    first: dict[tuple[object, ...], int] = {}
    for p, row in enumerate(rows):
        for side in _telling_sides(rows, p) if uses[row.time] > 1 else ():  # speed
            earlier = first.setdefault((row.time, row.digest, side, rows[p + side].time), p)
            if earlier != p:
                yield Twin(p, earlier, SAME_TIME)


def _telling_sides(rows: Sequence[Archived], p: int) -> Iterator[int]:
    """Several messages can share a whole second, and follow the same row. Only one can precede a reply."""
    for side in (-1, 1) if rows[p].fractional else (1,):
        if 0 <= p + side < len(rows) and rows[p + side].fractional and rows[p + side].time != rows[p].time:
            yield side


def carried(rows: Sequence[Archived]) -> Iterator[Twin]:
    """Copies that compaction gave new timestamps, as Hermes 0.18 and 0.19 do.

    A compaction stores one batch: the head of the conversation, a summary, the tail, and last any
    messages that had not been stored yet. Lining the batch up with the generation of rows that it
    replaced shows which rows were carried over, and from where.
    """
    stamped_at: dict[float, int] = {}
    for p, row in enumerate(rows):
        stamped_at.setdefault(row.time, p)
    as_written: set[bytes] = set()  # digests of the rows that were stored outside any batch
    previous = range(0)
    for batch in _batches(rows, stamped_at):
        before = range(previous.start, batch.start)
        as_written.update(rows[p].digest for p in range(previous.stop, batch.start))
        alike = Counter(rows[p].gist for p in before)
        for later, earlier in _sources(rows, batch, before):
            copy, source = rows[later], rows[earlier]
            times_agree = stamped_at[copy.time] == later or copy.time == source.time
            # Where calls share an id, a result that was pruned just now can pass for another's stub.
            unmistakable = copy.digest in as_written or alike[copy.gist] == 1
            # A last row may only look like the end of the tail, but a new result would follow a new call.
            may_be_new = later == batch[-1] and not (copy.role == TOOL and alike[copy.gist] == 1)
            if copy.digest == source.digest and times_agree and unmistakable and not may_be_new:
                yield Twin(later, earlier, CARRIED)
        previous = batch


def _sources(rows: Sequence[Archived], batch: range, before: range) -> Iterator[tuple[int, int]]:
    """Rows that are not compacted were undone, or else carried by late Hermes, and then the batch has them.

    If it ends both ways, nothing shows which rows it copies.
    """
    compacted, every = [p for p in before if rows[p].compacted], list(before)
    readings = [compacted] if compacted[-_TAIL:] == every[-_TAIL:] else [compacted, every]
    found = [(generation, end) for generation in readings if (end := _end_of_tail(rows, batch, generation))]
    if len(found) == 1 and _is_whole(rows, batch):
        [(generation, end)] = found
        yield from _lined_up(rows, range(batch.start, end + 1), generation)


def _batches(rows: Sequence[Archived], stamped_at: Mapping[float, int]) -> Iterator[range]:
    """Runs of rows stamped by one insert, with the rows before and between them that kept an old time."""
    start = first_stamped = last_stamped = 0
    for p, row in enumerate(rows):
        if stamped_at[row.time] != p:
            continue
        if not _one_insert(rows[last_stamped], row):
            if last_stamped > first_stamped:
                yield range(start, last_stamped + 1)
            start, first_stamped = min(last_stamped + 1, p), p
        last_stamped = p
    if last_stamped > first_stamped:
        yield range(start, last_stamped + 1)


def _one_insert(a: Archived, b: Archived) -> bool:
    return _LEAST_STEP * (b.id - a.id) < b.time - a.time < _MOST_STEP * (b.id - a.id)


def _is_whole(rows: Sequence[Archived], batch: range) -> bool:
    """With rows missing, the new messages at its end could be taken for its tail."""
    return rows[batch[-1]].id - rows[batch.start].id == len(batch) - 1


def _end_of_tail(rows: Sequence[Archived], batch: range, generation: Sequence[int]) -> int | None:
    """Where the batch first repeats the generation's last messages. Whatever follows may be new."""

    def looks(p: int) -> object:
        """Some providers give every call the same id, so a result is known by its text."""
        return rows[p].digest if rows[p].role == TOOL else rows[p].gist

    tail, stored = list(map(looks, generation[-_TAIL:])), list(map(looks, batch))
    ends = (batch[n - 1] for n in range(_TAIL, len(batch) + 1) if stored[n - _TAIL : n] == tail)
    return next(ends, None)


def _lined_up(rows: Sequence[Archived], part: range, generation: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Backwards, each row with the nearest row of the generation that has its gist.

    Where rows were left out, a summary stands in for them. It is new even if it reads like the last
    summary, so the row before such a gap is lined up only if a new or changed row follows it.
    """
    places = defaultdict(list)
    for place, p in enumerate(generation):
        places[rows[p].gist].append(place)
    reached, follower_is_new = len(generation), False
    for p in reversed(part):
        candidates = places.get(rows[p].gist, [])
        if found := bisect_left(candidates, reached):
            place = candidates[found - 1]
            if place == reached - 1 or follower_is_new:
                yield p, generation[place]
            reached = place
        follower_is_new = not found or rows[p].digest != rows[generation[reached]].digest
