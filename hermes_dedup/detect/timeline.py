"""One session's messages in order, with the timing that shows how they were written."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, compress, count, pairwise
from math import nan
from operator import attrgetter, itemgetter, ne
from typing import Self

from hermes_dedup.detect.row import META, PAYLOAD, USER, Evidence, Link, Origin, Row, opens_turn
from hermes_dedup.detect.timing import (
    BULK_GAP,
    INSTANT,
    PAUSE,
    Writes,
    Written,
    measure,
    parallel_prompts,
    provenance,
)
from hermes_dedup.kinds import Kind

_NUMBER = (float, int)


def _numbered(values: Iterable[Hashable]) -> list[int]:
    """For each value, the position where it first occurs."""
    first: dict[Hashable, int] = {}
    return list(map(first.setdefault, values, count()))


@dataclass
class Timeline:
    """Parallel lists, indexed by position.

    Every row of a store passes through here, so the lists are built with `map` and `compress`,
    and most rules visit only the `repeats`.
    """

    rows: list[Row]
    keys: list[int]  # the first position with this row's payload
    times: list[float]
    gaps: list[float]  # since the row that was written just before
    writes: Writes  # the session before any row was taken out
    origin: Callable[[], Origin]  # costs a query
    taken: Sequence[Link] = ()  # the copies that were taken out
    repeats: dict[int, int] = field(init=False)  # position -> the nearest earlier one with its key

    def __post_init__(self) -> None:
        self.repeats = {}
        latest: dict[int, int] = {}
        for p in compress(count(), map(ne, self.keys, count())):
            key = self.keys[p]
            self.repeats[p] = latest.get(key, key)
            latest[key] = p

    @classmethod
    def of(cls, live: Sequence[Row], origin: Callable[[], Origin]) -> Self:
        rows = [row for row in live if row.role != META]
        with_meta = live if len(rows) < len(live) else ()
        after_meta = frozenset(b.id for a, b in pairwise(with_meta) if a.role == META)
        times = [time if isinstance(time, _NUMBER) else nan for time in map(attrgetter("time"), rows)]
        gaps, backdated = measure(times)
        keys = _numbered(map(itemgetter(PAYLOAD), rows))
        return cls(rows, keys, times, gaps, Writes(rows, gaps, backdated, after_meta), origin)

    def without(self, links: Sequence[Link]) -> Timeline:
        if not links:  # speed
            return self
        gone = {link.copy.id for link in links}
        stays = [row.id not in gone for row in self.rows]
        gaps, last_time = self.gaps.copy(), nan
        for p in compress(count(1), map(ne, stays[1:], stays)):
            if not stays[p]:
                last_time = self.times[p - 1]
            elif self.in_burst(p) and not abs(self.times[p] - last_time) < PAUSE:
                gaps[p] = nan  # removing rows must invent neither a pause nor a burst
        return Timeline(
            list(compress(self.rows, stays)),
            _numbered(compress(self.keys, stays)),
            list(compress(self.times, stays)),
            list(compress(gaps, stays)),
            self.writes,
            self.origin,
            [*self.taken, *links],
        )

    def survivors(self, kind: Kind) -> set[int]:
        """The ids of the rows whose copies of this kind were taken out."""
        return {link.original.id for link in self.taken if link.evidence.kind == kind}

    def links(self, positions: Iterable[tuple[int, int]], evidence: Evidence) -> list[Link]:
        """Each of the `positions` is that of a copy, and that of its original."""
        rows = self.rows
        return [Link(rows[copy], rows[original], evidence) for copy, original in positions]

    @cached_property
    def with_ids(self) -> list[int]:
        """The positions of the prompts that have a platform id."""
        rows = compress(enumerate(self.rows), map(attrgetter("platform_id"), self.rows))
        return [p for p, row in rows if row.role == USER]

    @cached_property
    def _provenance(self) -> Mapping[int, Written]:
        return provenance(self.writes)

    @cached_property
    def parallel(self) -> frozenset[int]:
        """The keys of the prompts that were sent several times at once, and each answered."""
        return frozenset(self.keys[p] for p in parallel_prompts(self.rows))

    def live(self, p: int) -> bool:
        return self.rows[p].id not in self._provenance and self.keys[p] not in self.parallel

    def rewritten(self, p: int) -> bool:
        return self._provenance.get(self.rows[p].id) is Written.REWRITTEN

    def unknown(self, p: int) -> bool:
        return self._provenance.get(self.rows[p].id) is Written.UNKNOWN

    def carried(self, p: int) -> bool:
        """Row `p` is older than one before it, as are those that compaction puts behind its summary."""
        return self.times[p] < self._latest[p]

    @cached_property
    def _latest(self) -> list[float]:
        return list(accumulate(self.times, max))

    @cached_property
    def opening(self) -> int:
        """How many of the first rows are not known to be live."""
        return next((p for p, row in enumerate(self.rows) if row.id not in self._provenance), len(self.rows))

    def same_insert(self, p: int) -> bool:
        """Row `p` and the row before it came from one list of messages, in which both may be real."""
        return 0 < self.gaps[p] < BULK_GAP

    def instant(self, p: int) -> bool:
        return 0 <= self.gaps[p] < INSTANT

    def same_instant(self, p: int) -> bool:
        """Like `instant`, and not because row `p` is measured from a later time than its neighbour's."""
        return self.instant(p) and self.times[p] - self.times[p - 1] < INSTANT

    def in_burst(self, p: int) -> bool:
        """Row `p` exists, and follows the row before it at once, or after one sleep on a lock."""
        return p < len(self.gaps) and 0 <= self.gaps[p] < PAUSE

    def paused(self, p: int) -> bool:
        return p < len(self.gaps) and self.gaps[p] >= PAUSE

    def fractional(self, p: int) -> bool:
        """Platforms give whole seconds, which two messages can share. Hermes's own clock does not."""
        return self.times[p] % 1 > 0

    def after_meta(self, p: int) -> bool:
        return p < len(self.rows) and self.rows[p].id in self.writes.after_meta

    def opens_turn(self, p: int) -> bool:
        return 0 < p < len(self.rows) and opens_turn(self.rows[p - 1], self.rows[p])

    def leaves_no_time(self, p: int, limit: float = INSTANT) -> bool:
        """The rows on each side of row `p` are less than `limit` apart: no model ran between them."""
        return self.in_burst(p) and self.in_burst(p + 1) and self.gaps[p] + self.gaps[p + 1] < limit

    @cached_property
    def seams(self) -> frozenset[int]:
        """The positions where one turn runs into the next within a burst."""
        prompts = (p for p, gap in enumerate(self.gaps) if gap < PAUSE and self.rows[p].role == USER)
        return frozenset(p for p in prompts if self.leaves_no_time(p, 2 * PAUSE) and self.opens_turn(p))

    @cached_property
    def may_hold_histories(self) -> bool:
        """A history brings old times again, or turns in a burst. Loading can change every row of it."""
        return (bool(self.writes.backdated) and len(set(self.times)) < len(self.times)) or bool(self.seams)

    def in_list(self, p: int) -> bool:
        """The burst of row `p` holds several turns."""
        return self.bursts[p] in self._lists

    @cached_property
    def _lists(self) -> frozenset[int]:
        return frozenset(self.bursts[p] for p in self.seams)

    @cached_property
    def bursts(self) -> list[int]:
        """For each row, the position where its burst begins. A bulk insert is a burst of its own."""
        starts, start, in_bulk = [], 0, False
        for p, gap in enumerate(self.gaps):
            if gap >= PAUSE or (in_bulk and gap >= BULK_GAP):
                start, in_bulk = p, False
            in_bulk |= self.same_insert(p)
            starts.append(start)
        return starts
