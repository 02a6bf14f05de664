"""The one place that commits: check, back up, then change everything or nothing."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Change, Progress, WriteResult
from hermes_dedup.store.access import backup
from hermes_dedup.store.access.exclusive import lock_store
from hermes_dedup.store.access.health import require_room, require_sound
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.failures import check_failed, explained, is_drift, primary_code, search_drifted
from hermes_dedup.store.file.locate import StrPath, expand, store_at
from hermes_dedup.store.hermes import search, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import row_count
from hermes_dedup.store.ledger import journal, judged

R = TypeVar("R", bound=WriteResult)

PARTIAL_CHECK = (
    "The in-use check was partial, since not every process is visible from here. "
    "If a Hermes was running after all, restart it."
)

# What a changed row adds to the file: its keys and their index entry, or its journal entry.
_GROWTH_PER_ROW = 400
# Sessions share pages, and search indexes rewrite segments, so more is touched than the rows' share.
_SPREAD = 2


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    backup: bool = True
    backup_dir: StrPath | None = None  # by default `backups`, beside the store
    wait: float = 0.0  # seconds to wait for a store in use
    vacuum: bool = False
    verify: bool = False


@dataclass(frozen=True)
class Work:
    """A planned change, not yet made."""

    apply: Callable[[Path | None], None]  # takes the backup, if there is one
    rows: int  # in the sessions that it touches
    drastic: bool  # it removes or restores rows, or changes the schema


def run(
    path: StrPath,
    plan: Callable[[Store], tuple[R, Work]],
    *,
    dry_run: bool,
    options: WriteOptions | None,
    progress: Progress,
) -> R:
    """A dry run makes the same plan, on a read-only connection, and stops there."""

    def prepared(store: Store) -> tuple[R, Work]:
        tokenizer.load_cjk(store)
        return plan(store)

    if dry_run:
        return read_store(store_at(path), prepared)[0]
    options = options or WriteOptions()
    with lock_store(store_at(path), options.wait) as store:
        size = store.size()
        result, work = prepared(store)
        copy = _prepare(store, work, options, progress)
        try:
            notes = _transact(store, work, copy, options, progress)
        except BaseException as error:
            store.connection.rollback()
            _discard(copy)
            if is_drift(error):  # SQLite does not say in which index
                raise search_drifted(store.path, sorted(search.failing_indexes(store))) from error
            raise
        try:
            progress("Committing", 0, 0)
            store.execute("COMMIT")
        except sqlite3.Error as error:
            if primary_code(error) == sqlite3.SQLITE_FULL:  # any other failure may have left it committed
                _discard(copy)
            raise
        if not store.alone and (work.drastic or store.connection.total_changes):
            notes.insert(0, PARTIAL_CHECK)
        try:
            file_bytes = _vacuum(store, size, progress) if options.vacuum else None
        except DedupError as error:  # the change is committed by now, so this is only worth a note
            file_bytes = None
            notes.append(f"The changes are saved, but the vacuum failed. {error.cause} {error.hint}")
        return replace(result, backup=copy, file_bytes=file_bytes, notes=tuple(notes))


def _discard(copy: Path | None) -> None:
    """The store is as it was, and a step that fails at every start must not fill the disk."""
    if copy:
        copy.unlink(missing_ok=True)


def _prepare(store: Store, work: Work, options: WriteOptions, progress: Progress) -> Path | None:
    """Returns the backup, if one is due."""
    size, home = store.size(), store.path.resolve().parent
    folder = backup.default_folder(store) if options.backup_dir is None else expand(options.backup_dir)
    backing_up = options.backup and work.drastic
    share = min(1.0, _SPREAD * work.rows / max(row_count(store), 1)) if work.rows else 0.0
    journal_bytes = int(size * share) + work.rows * _GROWTH_PER_ROW
    needs = [(home, max(journal_bytes, 2 * size if options.vacuum else 0))]
    if backing_up:
        backup.unfinished(store, folder).unlink(missing_ok=True)
        needs.append((folder, size))
    require_room(store, needs)
    if work.drastic or options.verify or options.vacuum:
        progress("Checking the file", 0, 0)
        require_sound(store, thorough=options.verify)
    return backup.take_backup(store, folder, progress) if backing_up else None


def _transact(
    store: Store, work: Work, copy: Path | None, options: WriteOptions, progress: Progress
) -> list[str]:
    """Returns notes for the report."""
    store.execute("BEGIN EXCLUSIVE")
    failing = search.failing_indexes(store) if options.verify else set()
    work.apply(copy)
    journal.purge(store)
    judged.purge(store)
    if not options.verify:
        return []
    progress("Verifying", 0, 0)
    require_sound(store, thorough=True)
    if broken := search.failing_indexes(store) - failing:
        raise check_failed(store.path, f"the search index {min(broken)} would be out of step")
    drift = [
        f"The search index {name} was already out of step, or was written by another version of SQLite."
        for name in sorted(failing)
    ]
    return drift or ["Verified: the file and its search indexes are sound."]


def _vacuum(store: Store, size_before: int, progress: Progress) -> Change:
    progress("Vacuuming", 0, 0)
    with explained(store.path):
        search.compact_indexes(store)
        store.execute("VACUUM")
    return Change(before=size_before, after=store.size())
