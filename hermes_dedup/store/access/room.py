"""How much free space a run needs beside the store, for SQLite's journal and for what the file gains."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.store.change.removal import is_bulk
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import FREE_SPACE
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import row_count

# What a changed row adds to the file: its keys and their index entry, or its journal entry.
_GROWTH_PER_ROW = 400
# Sessions share pages, and search indexes rewrite segments, so more is touched than the rows' share.
_SPREAD = 2


def to_change(store: Store, rows: int) -> int:
    """`rows` counts all rows of the sessions that are touched."""
    share = min(1.0, _SPREAD * rows / max(row_count(store), 1)) if rows else 0.0
    return int(store.size() * share) + rows * _GROWTH_PER_ROW


def to_discard(store: Store, rows: int, text_bytes: int, freed: int) -> int:
    """Pages that are only freed are not written, so this follows what stays more than what goes."""
    if not rows or not is_bulk(store, rows):
        return to_change(store, rows)
    leaves = min(text_bytes, rows * int(store.value("PRAGMA page_size")))
    return leaves + rows * _GROWTH_PER_ROW + store.used() - freed


def to_restore(store: Store, rows: int, restored: int) -> int:
    """The file grows by the restored rows, taken to be of average size, and the journal holds them too."""
    return max(to_change(store, rows), 2 * restored * store.content_size() // max(row_count(store), 1))


def to_vacuum(store: Store, freed: int) -> list[tuple[Path, int]]:
    """A compact copy in SQLite's temporary folder, and that again in the journal."""
    places = [os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", tempfile.gettempdir()]
    temporary = next(Path(place) for place in places if place and os.access(place, os.W_OK))
    return [(folder, store.used() - freed) for folder in (store.path.resolve().parent, temporary)]


def require(store: Database, needs: Iterable[tuple[Path, int]]) -> None:
    """`needs` pairs folders, which may not exist yet, with bytes. Folders on one disk add up."""
    total: Counter[int] = Counter()
    for folder, size in needs:
        existing = next(place for place in (folder, *folder.parents) if place.exists())
        disk = os.stat(existing).st_dev
        total[disk] += size
        free = shutil.disk_usage(existing).free
        if free < total[disk]:
            cause = (
                f"This run needs about {total[disk] / 1e6:,.1f} MB on the disk of {existing}, "
                f"and {(total[disk] - free) / 1e6:,.1f} MB of that are missing."
            )
            raise DedupError(ErrorCode.DISK_FULL, store.path, cause, FREE_SPACE)
