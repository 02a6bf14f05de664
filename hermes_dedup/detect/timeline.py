"""One session's messages in order, with the timing that shows how they were written."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count, pairwise
from math import inf, nan
from operator import attrgetter, itemgetter, ne, sub
from typing import Self

from hermes_dedup.detect.row import META, PAYLOAD, USER, Link, Row, compatible

# A writer that stores rows it already holds takes about 1 ms a row, and some tens of ms under
# load. A model's answer, or a person's next message, takes longer than this.
BURST_GAP = 0.1
# A bulk insert stamps its rows 1 µs apart, which no two separate commits can achieve.
BULK_GAP = 0.000_01
# A writer that meets a lock sleeps for 20 to 150 ms and tries again, so a burst can stall this long.
STALL = 1.0
# The gateway gives up on a turn after 30 idle minutes. Two writes of one message lie a turn apart.
TURN_LIMIT = 3600.0

# Replies that Hermes asks the model to continue, and the prompts with which it does so.
_CUT_SHORT = (b"length", b"incomplete")
_NUDGE = b"[System"

_NUMBER = (float, int)


def _numbered(values: Iterable[Hashable]) -> list[int]:
    """For each value, the position where it first occurs."""
    first: dict[Hashable, int] = {}
    return list(map(first.setdefault, values, count()))


@dataclass
class Timeline:
    """Parallel lists, indexed by position. An unknown time or gap is NaN, which satisfies no test.

    Every row of a store passes through here, so the lists are built with `map` and `compress`,
    and the rules visit only the `repeats`.
    """

    rows: list[Row]
    keys: list[int]  # the first position with this row's payload
    times: list[float]
    gaps: list[float]  # since the row that was written just before
    after_meta: frozenset[int]  # ids of the rows that follow a session_meta row
    rewritten: int = 0  # how many leading rows one bulk rewrite stored; their times prove nothing
    repeats: dict[int, int] = field(init=False)  # position -> the nearest earlier one with its key

    def __post_init__(self) -> None:
        self.repeats = {}
        latest: dict[int, int] = {}
        for p in compress(count(), map(ne, self.keys, count())):
            key = self.keys[p]
            self.repeats[p] = latest.get(key, key)
            latest[key] = p

    @classmethod
    def of(cls, live: Sequence[Row]) -> Self:
        rows = [row for row in live if row.role != META]
        after_meta = frozenset(
            b.id for a, b in pairwise(live if len(rows) < len(live) else ()) if a.role == META
        )
        times = [time if isinstance(time, _NUMBER) else nan for time in map(attrgetter("time"), rows)]
        gaps = [inf, *map(sub, times[1:], times)]
        if 0 in gaps:  # two equal whole seconds come from a coarse clock, and may be most of a second apart
            gaps = [gap if gap or time % 1 else nan for gap, time in zip(gaps, times, strict=True)]
        timeline = cls(rows, _numbered(map(itemgetter(PAYLOAD), rows)), times, gaps, after_meta)
        timeline.rewritten = timeline._measure_rewrite()
        return timeline

    def without(self, links: Sequence[Link]) -> Timeline:
        gone = {link.copy.id for link in links}
        stays = [row.id not in gone for row in self.rows]
        gaps = self.gaps.copy()
        for before, p in pairwise(compress(count(), stays)):
            # Removing rows must invent neither a pause nor a burst.
            if before != p - 1 and self.tight(p) and not self.instant(before, p):
                gaps[p] = nan
        return Timeline(
            list(compress(self.rows, stays)),
            _numbered(compress(self.keys, stays)),
            list(compress(self.times, stays)),
            list(compress(gaps, stays)),
            self.after_meta,
            sum(stays[: self.rewritten]),
        )

    def same(self, a: int, b: int) -> bool:
        return self.keys[a] == self.keys[b] and compatible(self.rows[a], self.rows[b])

    def tight(self, p: int) -> bool:
        """Row `p` exists, and continues the burst of the row before it."""
        return p < len(self.rows) and 0 <= self.gaps[p] < BURST_GAP

    def paused(self, p: int) -> bool:
        return p < len(self.rows) and self.gaps[p] >= BURST_GAP

    def same_insert(self, p: int) -> bool:
        return 0 < self.gaps[p] < BULK_GAP

    def bulk(self, p: int) -> bool:
        """Row `p` and the row before it came from one list of messages, in which both may be real."""
        return p < self.rewritten or self.same_insert(p)

    def opening_burst_reaches(self, p: int) -> bool:
        """Rows 0 to `p` are one burst. A short session that was rewritten shows no more than that."""
        return p < self._opening_burst

    @cached_property
    def _opening_burst(self) -> int:
        return self._burst_end(0)

    def _burst_end(self, start: int) -> int:
        return next(p for p in count(start + 1) if not self.tight(p))

    def fractional(self, p: int) -> bool:
        return self.times[p] % 1 > 0

    def instant(self, a: int, b: int) -> bool:
        return abs(self.times[b] - self.times[a]) < BURST_GAP and (self.fractional(a) or self.fractional(b))

    def opens_turn(self, p: int) -> bool:
        """Row `p` exists, and is a person's message that follows a finished reply."""
        if not 0 < p < len(self.rows) or self.rows[p].role != USER:
            return False
        before, text = self.rows[p - 1], self.rows[p].content
        nudged = before.finish_reason in _CUT_SHORT or (isinstance(text, bytes) and text.startswith(_NUDGE))
        return before.is_reply and not nudged

    def _measure_rewrite(self) -> int:
        """/retry, /compress and branching store a whole session anew, so a rewrite starts at row 0."""
        start = 0
        while start < len(self.rows) and (start == 0 or 0 <= self.gaps[start] < STALL):
            end = self._burst_end(start)
            if not any(self._betrays_rewrite(p) for p in range(start or 1, end)):
                break
            start = end
        return start

    def _betrays_rewrite(self, p: int) -> bool:
        return self.opens_turn(p) or self.same_insert(p) or self.rows[p].id in self.after_meta
