"""One session's messages in order, with the timing that shows how they were written."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, compress, count, pairwise
from math import nan
from operator import length_hint, ne
from typing import Self

from hermes_dedup.detect.row import META, USER, Columns, Evidence, Link, Origin, Row, opens_turn
from hermes_dedup.detect.timing import (
    BULK_GAP,
    INSTANT,
    PAUSE,
    Meta,
    Writes,
    Written,
    measure,
    numbers,
    parallel_prompts,
    provenance,
)
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import Kind


def _keys(cells: Columns) -> tuple[list[int], dict[int, int]]:
    """The `keys` and `repeats` of a `Timeline`. A text is read only if another one has its length."""
    firsts: dict[Hashable, int] = {}
    texts = cells.content
    shapes = zip(cells.role, map(length_hint, texts), cells.tool_calls, cells.details, strict=True)
    keys, repeats = list(map(firsts.setdefault, shapes, count())), {}
    latest: dict[int, int] = {}
    for p in compress(count(), map(ne, keys, count())):
        if texts[p] != texts[key := keys[p]]:
            keys[p] = key = firsts.setdefault((key, texts[p]), p)
        if key != p:
            repeats[p], latest[key] = latest.get(key, key), p
    return keys, repeats


@dataclass
class Timeline:
    """Parallel lists, indexed by position.

    Every row of a store passes through here, so the lists are built with `map` and `compress`,
    and most rules visit only the `repeats`.
    """

    rows: Sequence[Row]
    keys: list[int]  # equal for rows with equal payloads
    repeats: dict[int, int]  # position -> the nearest earlier one with its key
    times: Sequence[float]
    gaps: list[float]  # since the row that was written just before
    with_ids: list[int]  # the positions of the prompts that have a platform id
    writes: Writes  # the session before any row was taken out
    origin: Origin
    taken: Sequence[Link] = ()  # the copies that were taken out
    _thinned: Timeline | None = None  # the last result of `without`

    @classmethod
    def of(cls, rows: Sequence[Row], origin: Origin) -> Self:
        cells, meta = Columns.of(rows), Meta()
        if META in cells.role:
            rows, meta = [row for row in rows if row.role != META], Meta.of(rows)
            cells = Columns.of(rows)
        times = numbers(cells.time, nan)
        gaps, backdated = measure(times)
        with_ids = [p for p in compress(count(), cells.platform_id) if rows[p].role == USER]
        return cls(rows, *_keys(cells), times, gaps, with_ids, Writes(rows, gaps, backdated, meta), origin)

    def without(self, links: Sequence[Link]) -> Timeline:
        if not links:  # speed
            return self
        taken = [*self.taken, *links]
        if self._thinned and self._thinned.taken == taken:  # speed
            return self._thinned
        gone = {link.copy.id for link in links}
        stays = [row.id not in gone for row in self.rows]
        gaps, last_time = self.gaps.copy(), nan
        for p in compress(count(1), map(ne, stays[1:], stays)):
            if not stays[p]:
                last_time = self.times[p - 1]
            elif self.in_burst(p) and not abs(self.times[p] - last_time) < PAUSE:
                gaps[p] = nan  # removing rows must invent neither a pause nor a burst
        places, repeats = [0, *accumulate(stays)], {}
        behind: dict[int, int | None] = {}  # for a row that goes, the new place of the row that it repeats
        for p, before in self.repeats.items():
            place = places[before] if stays[before] else behind.get(before)
            if not stays[p]:
                behind[p] = place
            elif place is not None:
                repeats[places[p]] = place
        self._thinned = Timeline(
            list(compress(self.rows, stays)),
            list(compress(self.keys, stays)),
            repeats,
            list(compress(self.times, stays)),
            list(compress(gaps, stays)),
            [places[p] for p in self.with_ids if stays[p]],
            self.writes,
            self.origin,
            taken,
        )
        return self._thinned

    def survivors(self, kind: Kind) -> set[int]:
        """The ids of the rows whose copies of this kind were taken out."""
        return {link.original.id for link in self.taken if link.evidence.kind == kind}

    def links(self, positions: Iterable[tuple[int, int]], evidence: Evidence) -> list[Link]:
        """Each of the `positions` is that of a copy, and that of its original."""
        rows = self.rows
        return [Link(rows[copy], rows[original], evidence) for copy, original in positions]

    def turns(self, positions: Iterable[tuple[int, int]]) -> list[list[tuple[int, int]]]:
        """The same `positions`, split before each copy that is a prompt."""
        found: list[list[tuple[int, int]]] = []
        for copy, original in positions:
            if not found or self.rows[copy].role == USER:
                found.append([])
            found[-1].append((copy, original))
        return found

    def delivery(self, p: int) -> Row:
        """Row `p`, or if it was the first of a pair, the one with the platform id."""
        return self._paired.get(self.rows[p].id, self.rows[p])

    @cached_property
    def _paired(self) -> Mapping[int, Row]:
        return {
            first.id: copy
            for copy, first, evidence in self.taken
            if copy.platform_id and (evidence.kind == Kind.PAIR or evidence.doubt == Doubt.REWRITTEN_PAIR)
        }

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
        """A fork's first rows were, also if they are too few for their times to show it."""
        written = self._provenance.get(self.rows[p].id)
        return written is Written.REWRITTEN or (self.origin.forked and (written is not None or p == 0))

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
        return p < len(self.rows) and self.rows[p].id in self.writes.meta.after

    def opens_turn(self, p: int) -> bool:
        return opens_turn(self.rows[p - 1], self.rows[p])

    def leaves_no_time(self, p: int, limit: float = INSTANT) -> bool:
        """The rows on each side of row `p` are less than `limit` apart: no model ran between them."""
        return self.in_burst(p) and self.in_burst(p + 1) and self.gaps[p] + self.gaps[p + 1] < limit

    @cached_property
    def prompts(self) -> list[int]:
        return [p for p, row in enumerate(self.rows) if row.role == USER]

    @cached_property
    def after_prompts(self) -> list[int]:
        """The positions of the prompts that directly follow another."""
        return [p for before, p in pairwise(self.prompts) if p == before + 1]

    @cached_property
    def seams(self) -> frozenset[int]:
        """The positions where one turn runs into the next within a burst."""
        prompts = (p for p in self.prompts if self.gaps[p] < PAUSE)
        return frozenset(p for p in prompts if self.leaves_no_time(p, 2 * PAUSE) and self.opens_turn(p))

    @property
    def repeats_times(self) -> bool:
        """The clock goes back, and some rows share a timestamp."""
        return bool(self.writes.backdated) and len(set(self.times)) < len(self.times)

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
