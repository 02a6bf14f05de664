"""The one place that commits: check, back up, then change everything or nothing."""

import sqlite3
from collections.abc import Callable, Iterator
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
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import check_failed, is_drift, primary_code, search_drifted
from hermes_dedup.store.file.locate import StrPath, expand, store_at
from hermes_dedup.store.hermes import search, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, judged

R = TypeVar("R", bound=WriteResult)

VERIFIED = "Verified: the file and its search indexes are sound."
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
        warnings = _commit(store, copy, deadline, lambda: _transact(store, work, copy, options, progress))
        verified = (VERIFIED,) if options.verify and not warnings else ()
        result = replace(result, notes=result.notes + verified, warnings=tuple(warnings))
        ending = Ending(size, copy, changed=work.drastic or bool(store.connection.total_changes))
        return finish(store, result, ending, options, deadline, progress)


def finish(
    store: LockedStore,
    result: R,
    ending: Ending,
    options: WriteOptions,
    deadline: Deadline,
    progress: Progress,
) -> R:
    """The change is committed, so whatever fails from here on is only a warning."""
    notes = [PARTIAL_CHECK, *result.notes] if ending.changed and not store.alone else list(result.notes)
    warnings, file_bytes = list(result.warnings), None
    pruned: list[Path] = []
    try:
        if options.vacuum:
            with deadline.enforced(store):
                file_bytes = _vacuum(store, ending.size_before, progress)
    except DedupError as error:
        cause = "The time limit ran out." if error.code == ErrorCode.TIME_LIMIT else error.cause
        warnings.append(f"The changes are saved, but the vacuum failed. {cause} {error.hint}")
    try:
        pruned += _prune(store, ending, options)
    except OSError as error:
        warnings.append(f"An older backup could not be deleted: {error.strerror}.")
    return replace(
        result,
        backup=ending.backup,
        file_bytes=file_bytes,
        notes=(*notes, *warnings),
        warnings=tuple(warnings),
        pruned=tuple(pruned),
    )


def _prune(store: Store, ending: Ending, options: WriteOptions) -> Iterator[Path]:
    spared = {file.name for file in (ending.backup, ending.spare) if file}
    folder, keep = options.backup_folder(store.path), options.keep_backups
    for file in backup.surplus(store, folder, keep) if keep else ():
        if file.name not in spared:
            file.unlink()
            yield file


def require_room(store: Database, options: WriteOptions, needs: list[tuple[Path, int]]) -> None:
    """For these needs, and for the backup if the options ask for one."""
    folder = options.backup_folder(store.path)
    if options.backup:
        backup.unfinished(store.path, folder).unlink(missing_ok=True)
    room.require(store, [*needs, (folder, store.size())] if options.backup else needs)


def _prepare(store: Store, work: Work, options: WriteOptions, progress: Progress) -> Path | None:
    """Returns the backup, if one is due."""
    options = replace(options, backup=options.backup and work.drastic)
    require_room(store, options, [(store.path.resolve().parent, work.room)])
    if options.vacuum:  # by then the transaction's journal is gone
        require_room(store, options, room.to_vacuum(store, work.freed))
    if work.drastic or options.verify or options.vacuum:
        progress("Checking the file", 0, 0)
        require_sound(store, thorough=options.verify)
    return backup.take_backup(store, options.backup_folder(store.path), progress) if options.backup else None


def _commit(
    store: Store, copy: Path | None, deadline: Deadline, transact: Callable[[], list[str]]
) -> list[str]:
    try:
        with deadline.enforced(store):
            warnings = transact()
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
    return warnings


def _transact(
    store: Store, work: Work, copy: Path | None, options: WriteOptions, progress: Progress
) -> list[str]:
    """Returns warnings for the report."""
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
    warnings = _verify(store, failing, progress) if options.verify else []
    progress("Committing", 0, 0)
    return warnings


def _verify(store: Store, failed_before: set[str], progress: Progress) -> list[str]:
    progress("Verifying", 0, 0)
    require_sound(store, thorough=True)
    if broken := search.failing_indexes(store) - failed_before:
        raise check_failed(store.path, f"the search index {min(broken)} would be out of step")
    return [
        f"The search index {name} was already out of step, or was written by another version of SQLite."
        for name in sorted(failed_before)
    ]


def _vacuum(store: Store, size_before: int, progress: Progress) -> Change:
    progress("Vacuuming", 0, 0)
    store.release_journal()
    search.compact_indexes(store)
    store.release_journal()
    store.execute("VACUUM")
    return Change(before=size_before, after=store.size())
