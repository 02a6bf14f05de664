"""How much free space a run needs beside the store, and the reserve that it leaves for Hermes."""

import os
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.part import SessionPlan
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.run.lock import CACHE_KIB
from hermes_dedup.store.file.failures import FREE_SPACE
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import row_count
from hermes_dedup.store.hermes.space import Space, Weight

RESERVE = 8_000_000  # bytes. Hermes's WAL grows to 4 MB before it is used again, and its logs need some
_LEAST_STEP = 1_000_000
# What a changed row adds to the file: its keys and their index entry, or its journal entry.
_GROWTH_PER_ROW = 400
# Sessions share pages, and search indexes rewrite segments, so more is touched than the rows' share.
_SPREAD = 2
_PAGES_PER_ROW = 4  # of the table, its indexes and the search indexes, that a single row changes

Needs = Iterable[tuple[Path, int]]  # folders, which may not exist yet, with bytes


def to_change(store: Store, rows: int) -> int:
    """`rows` counts all rows of the sessions that are touched."""
    share = min(1.0, _SPREAD * rows / max(row_count(store), 1)) if rows else 0.0
    return int(store.size() * share) + rows * _GROWTH_PER_ROW


def to_key(store: Store, sessions: Sequence[SessionPlan]) -> int:
    return to_change(store, sum({session.session_id: session.extent.rows for session in sessions}.values()))


def to_remove(store: Store, plan: StorePlan, keyed: Sequence[SessionPlan], space: Space) -> int:
    healed = (session.live.healed for session in plan.changing)
    back = Weight.total(Weight(len(own.back), own.text) for own in healed if own)
    return to_key(store, [*plan.changing, *keyed]) + to_restore(store, back, space)


def to_restore(store: Store, rows: Weight, space: Space) -> int:
    """In WAL mode the new pages are written twice."""
    growth, free = int(rows.size * space.cost), store.size() - store.used()
    touched = min(store.size(), rows.rows * _PAGES_PER_ROW * store.page_size())
    return max(growth - free, 0) + growth * store.in_wal_mode() + touched // _SPREAD


def require_for_commit(store: Store) -> None:
    """Estimates can be wrong. A committed WAL must also fit into the file, or it stays for good."""
    if (growth := store.size() - store.path.stat().st_size) > 0 and store.in_wal_mode():
        unwritten = min(CACHE_KIB * 1024, store.size())  # at most; those go into the WAL first
        require(store.path, [(store.path.resolve().parent, growth + max(unwritten - RESERVE, 0))])


def is_used_up(store: Path) -> bool:
    return shutil.disk_usage(store.resolve().parent).free < RESERVE + _LEAST_STEP


def require(
    store: Path, needs: Needs, backup: Sequence[tuple[Path, int]] = (), *, vacuum: bool = False
) -> None:
    """Folders on one disk add up. On the store's own, the reserve stays free."""
    own = os.stat(_existing(store.resolve().parent)).st_dev
    total = Counter({own: RESERVE})
    for folder, size, is_backup in (*((*need, False) for need in needs), *((*need, True) for need in backup)):
        disk, free = os.stat(existing := _existing(folder)).st_dev, shutil.disk_usage(existing).free
        total[disk] += size
        if size and free < total[disk]:
            kept = f", with {RESERVE / 1e6:,.0f} MB that must stay free for Hermes" * (disk == own)
            cause = (
                f"This run needs about {total[disk] / 1e6:,.1f} MB on the disk of {existing}{kept}, "
                f"and {(total[disk] - free) / 1e6:,.1f} MB of that are missing."
            )
            hint = FREE_SPACE + " --backup-dir puts the backup on another disk." * is_backup
            hint += " SQLITE_TMPDIR moves the temporary copy that a vacuum makes." * vacuum
            raise DedupError(ErrorCode.DISK_FULL, store, cause, hint)


def _existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.parents) if place.exists())
