"""One session's messages in order, with the timing that shows how they were written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf, nan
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


@dataclass
class Timeline:
    """Parallel lists, indexed by position. An unknown time or gap is NaN, which satisfies no test."""

    rows: list[Row]
    keys: list[int]  # equal for equal payloads
    times: list[float]
    gaps: list[float]  # since the row that was written just before
    after_meta: frozenset[int]  # ids of the rows that follow a session_meta row
    rewritten: int = 0  # how many leading rows one bulk rewrite stored; their times prove nothing
    repeats: dict[int, int] = field(init=False)  # position -> the nearest earlier one with its key

    def __post_init__(self) -> None:
        self.repeats = {}
        latest: dict[int, int] = {}
        for position, key in enumerate(self.keys):
            if key in latest:
                self.repeats[position] = latest[key]
            latest[key] = position

    @classmethod
    def of(cls, live: Sequence[Row]) -> Self:
        rows = [row for row in live if row.role != META]
        after_meta = frozenset(b.id for a, b in pairwise(live) if a.role == META and b.role != META)
        seen: dict[object, int] = {}
        keys = [seen.setdefault(row[PAYLOAD], row.id) for row in rows]
        times = [row.time if isinstance(row.time, (float, int)) else nan for row in rows]
        # Two equal whole seconds come from a coarse clock: the rows may be most of a second apart.
        gaps = [inf, *[b - a if a != b or a % 1 else nan for a, b in pairwise(times)]]
        timeline = cls(rows, keys, times, gaps, after_meta)
        timeline.rewritten = timeline._measure_rewrite()
        return timeline

    def without(self, links: Sequence[Link]) -> Timeline:
        gone = {link.copy.id for link in links}
        stay = [p for p, row in enumerate(self.rows) if row.id not in gone]
        gaps = [inf]
        for before, p in pairwise(stay):
            # Removing rows must invent neither a pause nor a burst.
            invented = before != p - 1 and self.tight(p) and not self.instant(before, p)
            gaps.append(nan if invented else self.gaps[p])
        return Timeline(
            [self.rows[p] for p in stay],
            [self.keys[p] for p in stay],
            [self.times[p] for p in stay],
            gaps,
            self.after_meta,
            sum(p < self.rewritten for p in stay) if self.rewritten else 0,
        )

    def same(self, a: int, b: int) -> bool:
        return self.keys[a] == self.keys[b] and compatible(self.rows[a], self.rows[b])

    def tight(self, p: int) -> bool:
        """Row `p` exists, and continues the burst of the row before it."""
        return p < len(self.rows) and 0 <= self.gaps[p] < BURST_GAP

    def paused(self, p: int) -> bool:
        return self.gaps[p] >= BURST_GAP

    def bulk(self, p: int) -> bool:
        """Row `p` and the row before it came from one list of messages, in which both may be real."""
        return p < self.rewritten or 0 < self.gaps[p] < BULK_GAP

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
            end = start + 1
            while self.tight(end):
                end += 1
            if not any(self._betrays_rewrite(p) for p in range(start + 1, end)):
                break
            start = end
        return start

    def _betrays_rewrite(self, p: int) -> bool:
        return self.opens_turn(p) or 0 < self.gaps[p] < BULK_GAP or self.rows[p].id in self.after_meta
