"""The one place that commits: check, back up, then change everything or nothing."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Change, Progress, WriteResult
from hermes_dedup.store.access import backup, room
from hermes_dedup.store.access.deadline import Deadline
from hermes_dedup.store.access.exclusive import LockedStore, lock_store
from hermes_dedup.store.access.health import require_sound
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.access.usage import other_users
from hermes_dedup.store.file.failures import check_failed, is_drift, primary_code, search_drifted
from hermes_dedup.store.file.locate import StrPath, expand, store_at
from hermes_dedup.store.hermes import search, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, judged

R = TypeVar("R", bound=WriteResult)

PARTIAL_CHECK = (
    "The in-use check was partial, since not every process is visible from here. "
    "If a Hermes was running after all, restart it."
)


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    backup: bool = True
    backup_dir: StrPath | None = None  # by default `backups`, beside the store
    wait: float = 0.0  # seconds to wait for a store in use
    vacuum: bool = False
    verify: bool = False
    time_limit: float | None = None  # seconds, the wait included
    keep_backups: int | None = None  # after a successful run, delete our older backups beyond so many

    def __post_init__(self) -> None:
        if self.keep_backups is not None and self.keep_backups < 1:
            raise ValueError("keep_backups is at least 1")

    def backup_folder(self, path: Path) -> Path:
        return backup.default_folder(path) if self.backup_dir is None else expand(self.backup_dir)


@dataclass(frozen=True)
class Work:
    """A planned change, not yet made."""

    apply: Callable[[Path | None], None]  # takes the backup, if there is one
    room: int  # bytes that the transaction needs beside the store
    drastic: bool  # it removes or restores rows, or changes the schema
    freed: int = 0  # bytes by which a vacuum will then shrink the store
    vacuum: bool = False  # whatever the options say


@dataclass(frozen=True)
class Ending:
    """What `finish` must know of a run."""

    size_before: int
    backup: Path | None
    changed: bool
    spare: Path | None = None  # another backup that must not be pruned


def run(
    path: StrPath,
    plan: Callable[[Store, Progress], tuple[R, Work]],
    *,
    dry_run: bool,
    options: WriteOptions | None,
    progress: Progress,
) -> R:
    """A dry run makes the same plan, on a read-only connection, and stops there."""

    def prepared(store: Store) -> tuple[R, Work]:
        tokenizer.load_cjk(store)
        return plan(store, progress)

    path = store_at(path)
    if dry_run:
        return replace(read_store(path, prepared)[0], in_use_by=tuple(other_users(path).found))
    options = options or WriteOptions()
    deadline = Deadline(path, options.time_limit)
    progress = deadline.watching(progress)
    with lock_store(path, min(options.wait, deadline.left)) as store:
        with deadline.enforced(store):
            store.inspect()
            size = store.size()
            result, work = prepared(store)
            options = replace(options, vacuum=options.vacuum or work.vacuum)
            copy = _prepare(store, work, options, progress)
        notes = _commit(store, copy, deadline, lambda: _transact(store, work, copy, options, progress))
        ending = Ending(size, copy, changed=work.drastic or bool(store.connection.total_changes))
        return finish(store, replace(result, notes=tuple(notes)), ending, options, deadline, progress)


def finish(
    store: LockedStore,
    result: R,
    ending: Ending,
    options: WriteOptions,
    deadline: Deadline,
    progress: Progress,
) -> R:
    """The change is committed, so whatever fails from here on is only worth a note."""
    notes = [PARTIAL_CHECK, *result.notes] if ending.changed and not store.alone else list(result.notes)
    file_bytes = None
    try:
        if options.vacuum:
            with deadline.enforced(store):
                file_bytes = _vacuum(store, ending.size_before, progress)
    except DedupError as error:
        cause = "The time limit ran out." if error.code == ErrorCode.TIME_LIMIT else error.cause
        notes.append(f"The changes are saved, but the vacuum failed. {cause} {error.hint}")
    folder = options.backup_folder(store.path)
    notes += backup.prune(store.path, folder, options.keep_backups, spare=(ending.backup, ending.spare))
    return replace(result, backup=ending.backup, file_bytes=file_bytes, notes=tuple(notes))


def _prepare(store: Store, work: Work, options: WriteOptions, progress: Progress) -> Path | None:
    """Returns the backup, if one is due."""
    folder, backing_up = options.backup_folder(store.path), options.backup and work.drastic
    beside = max(work.room, room.to_vacuum(store, work.freed) if options.vacuum else 0)
    needs = [(store.path.resolve().parent, beside)]
    if backing_up:
        backup.unfinished(store.path, folder).unlink(missing_ok=True)
        needs.append((folder, store.size()))
    room.require(store, needs)
    if work.drastic or options.verify or options.vacuum:
        progress("Checking the file", 0, 0)
        require_sound(store, thorough=options.verify)
    return backup.take_backup(store, folder, progress) if backing_up else None


def _commit(
    store: Store, copy: Path | None, deadline: Deadline, transact: Callable[[], list[str]]
) -> list[str]:
    try:
        with deadline.enforced(store):
            notes = transact()
    except BaseException:
        store.connection.rollback()
        backup.discard(copy)
        raise
    try:
        store.execute("COMMIT")
    except sqlite3.Error as error:
        if primary_code(error) == sqlite3.SQLITE_FULL:  # any other failure may have left it committed
            backup.discard(copy)
        raise
    return notes


def _transact(
    store: Store, work: Work, copy: Path | None, options: WriteOptions, progress: Progress
) -> list[str]:
    """Returns notes for the report."""
    store.execute("BEGIN EXCLUSIVE")
    failing = search.failing_indexes(store) if options.verify else set()
    try:
        work.apply(copy)
    except sqlite3.Error as error:
        if not is_drift(error):
            raise
        store.connection.rollback()  # SQLite does not say which index it was, so check them as they were
        raise search_drifted(store.path, sorted(search.failing_indexes(store))) from error
    journal.purge(store)
    judged.purge(store)
    notes = _verify(store, failing, progress) if options.verify else []
    progress("Committing", 0, 0)
    return notes


def _verify(store: Store, failed_before: set[str], progress: Progress) -> list[str]:
    progress("Verifying", 0, 0)
    require_sound(store, thorough=True)
    if broken := search.failing_indexes(store) - failed_before:
        raise check_failed(store.path, f"the search index {min(broken)} would be out of step")
    drift = [
        f"The search index {name} was already out of step, or was written by another version of SQLite."
        for name in sorted(failed_before)
    ]
    return drift or ["Verified: the file and its search indexes are sound."]


def _vacuum(store: Store, size_before: int, progress: Progress) -> Change:
    progress("Vacuuming", 0, 0)
    store.release_journal()
    search.compact_indexes(store)
    store.release_journal()
    store.execute("VACUUM")
    return Change(before=size_before, after=store.size())
