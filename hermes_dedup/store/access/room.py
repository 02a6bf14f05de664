"""How much free space a run needs beside the store, for SQLite's journal and for what the file gains."""

import os
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.store.file import schema
from hermes_dedup.store.file.failures import FREE_SPACE
from hermes_dedup.store.hermes import cells, search
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch, row_count
from hermes_dedup.store.hermes.reindex import is_bulk

# What a changed row adds to the file: its keys and their index entry, or its journal entry.
_GROWTH_PER_ROW = 400
# Sessions share pages, and search indexes rewrite segments, so more is touched than the rows' share.
_SPREAD = 2
_PAGES_PER_ROW = 4  # of the table, its indexes and the search indexes, that a single row changes
_ROW_BYTES = 60  # beside its text
_GROWTH_PER_BYTE = 4  # with both search indexes
_SAMPLE_ROWS, _SAMPLE_BYTES = 1000, 1_000_000


def to_change(store: Store, rows: int) -> int:
    """`rows` counts all rows of the sessions that are touched."""
    share = min(1.0, _SPREAD * rows / max(row_count(store), 1)) if rows else 0.0
    return int(store.size() * share) + rows * _GROWTH_PER_ROW


def to_discard(store: Store, rows: int, text_bytes: int, freed: int) -> int:
    """Pages that are only freed are not written, so this follows what stays more than what goes."""
    if not rows or not is_bulk(store, rows):
        return to_change(store, rows)
    leaves = min(text_bytes, rows * store.page_size())
    return leaves + rows * _GROWTH_PER_ROW + store.used() - freed


def to_restore(store: Store, survivors: Mapping[int, int]) -> int:
    """`survivors` says how many copies each row gets back. In WAL mode the new pages are written twice."""
    if not survivors:
        return 0
    growth, free = _growth(store, survivors), store.size() - store.used()
    touched = min(store.size(), sum(survivors.values()) * _PAGES_PER_ROW * store.page_size())
    return max(growth - free, 0) + growth * store.in_wal_mode() + touched // _SPREAD


def _growth(store: Store, survivors: Mapping[int, int]) -> int:
    """Puts a sample of the copies into an empty store with the same indexes, and scales its size."""
    ids = sorted(survivors)
    sizes = dict(zip(ids, fetch(store, store.layout.payload, ids, _weight), strict=True))
    weight = sum(sizes[i] * survivors[i] for i in ids)
    count = min(
        sum(survivors.values()), _SAMPLE_ROWS, max(_SAMPLE_BYTES * sum(survivors.values()) // weight, 1)
    )
    sample = Random(0).choices(ids, [survivors[i] for i in ids], k=count)
    with schema.empty_copy(store) as trial:
        empty = trial.used()
        trial.execute("BEGIN")
        try:
            for number, row in enumerate(cells.whole_rows(store, sample), 1):
                cells.insert_row(trial, row | {"id": number})
            search.compact_indexes(trial)
        except sqlite3.Error:  # a trigger needs an extension, or a fork's constraint forbids the sample
            return weight * _GROWTH_PER_BYTE
        return (trial.used() - empty) * weight // sum(sizes[i] for i in sample)


def _weight(payload: Iterable[object]) -> int:
    return _ROW_BYTES + sum(len(cell) for cell in payload if isinstance(cell, bytes))


def to_vacuum(store: Store, freed: int) -> list[tuple[Path, int]]:
    """A compact copy in SQLite's temporary folder, and that again in the journal."""
    places = [os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", tempfile.gettempdir()]
    temporary = next(Path(place) for place in places if place and os.access(place, os.W_OK))
    return [(folder, store.used() - freed) for folder in (store.path.resolve().parent, temporary)]


def require(store: Path, needs: Iterable[tuple[Path, int]]) -> None:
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
            raise DedupError(ErrorCode.DISK_FULL, store, cause, FREE_SPACE)
