"""Reading and planning one session's archive, for `scan`, `show` and `reclaim`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from hermes_dedup.detect.archive.plan import Copy, plan_archive
from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.store.change.obstacles import Obstacle, Obstacles
from hermes_dedup.store.hermes.archived_rows import ROW_OVERHEAD, archived_rows, live_times, total_weight
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger.reclaimed import removed_rows


class Sums(NamedTuple):
    rows: int = 0
    row_bytes: int = 0
    copies: int = 0
    copy_bytes: int = 0

    @classmethod
    def of(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    def freed(self, store: Store) -> int:
        """An estimate: the copies' share of all text is taken to be their share of the file."""
        if not self.copies:
            return 0
        whole = max(total_weight(store), self.row_bytes + self.rows * ROW_OVERHEAD)
        return int(store.content_size() * (self.copy_bytes + self.copies * ROW_OVERHEAD) / whole)


class ExaminedArchive(NamedTuple):
    rows: list[Archived]
    copies: list[Copy]
    held: list[Obstacle]  # one for each further copy that must stay

    def sums(self) -> Sums:
        row_bytes, copy_bytes = sum(r.size for r in self.rows), sum(c.remove.size for c in self.copies)
        return Sums(len(self.rows), row_bytes, len(self.copies), copy_bytes)


def examine(store: Store, session_id: str, obstacles: Obstacles) -> ExaminedArchive:
    if not (rows := archived_rows(store, session_id)):
        return ExaminedArchive([], [], [])
    gone = removed_rows(store, session_id, rows)
    copies = plan_archive(sorted(rows + gone), live_times(store, session_id), {row.id for row in gone})
    held = obstacles.to_removing([copy.remove.id for copy in copies])
    return ExaminedArchive(rows, [copy for copy in copies if copy.remove.id not in held], list(held.values()))
