"""Putting a backup in the place of a store."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.results import Progress
from hermes_dedup.run import backup
from hermes_dedup.run.guard import following
from hermes_dedup.run.job import Saving, Work
from hermes_dedup.run.lock import require_unused
from hermes_dedup.store.file import schema
from hermes_dedup.store.file.database import Database, Record, beside
from hermes_dedup.store.file.failures import in_use
from hermes_dedup.store.file.ownership import make_folder, sync_folder
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.readonly import signature

_EPOCH = "runtime_epoch"
_PREPARING = "Preparing the backup"

# Writes our marker into a copy of the backup, so that the rows and the marker reach the store together.
Note = Callable[[Store], None]


class _Epoch(NamedTuple):
    """Late Hermes numbers its starts, and would take a worker of an earlier one for alive if that fell."""

    number: int
    definition: str
    row: Record


def _epoch(db: Database) -> _Epoch | None:
    with suppress(sqlite3.DatabaseError):  # there is no such table, or it is damaged
        for number, *row in db.query(f"SELECT epoch, * FROM {_EPOCH} WHERE typeof(epoch) = 'integer'"):
            return _Epoch(number, schema.definitions(db, "table")[_EPOCH], tuple(row))
    return None


def overwriting(store: Store, source: Store, progress: Progress, note: Note, *, vacuum: bool) -> Work:
    """Through SQLite and in one transaction, so the file, its owner and its journal mode stay."""

    def replace(saving: Saving) -> None:
        mode, before = store.value("PRAGMA journal_mode"), store.value("PRAGMA schema_version")
        with (
            _adapted(store, source, progress, note) as pages,
            saving(lambda: store.value("PRAGMA schema_version") != before),
        ):
            backup.copy_pages(pages, store, "Restoring", progress)
        store.value(f"PRAGMA journal_mode = {mode}")  # the header came with the backup's mode

    copies = 2 if source.page_size() == store.page_size() else 3  # the adapted one, and journals
    return Work(
        replace=replace,
        room=source.size() * copies + max(source.size() - store.size(), 0),
        edits_messages=True,
        vacuum=max(store.used() - source.used(), 0) if vacuum else None,
    )


@contextmanager
def _adapted(store: Store, source: Store, progress: Progress, note: Note) -> Iterator[Database]:
    """A copy of the backup with our note, the store's epoch, and its page size, which WAL cannot change."""
    folder, epoch, then = store.path.resolve().parent, _epoch(store), _epoch(source)
    with (
        backup.partial_copy(source, store.path, folder, _PREPARING, progress, durable=False) as partial,
        closing(Store(partial, "mode=rw")) as copy,
    ):
        copy.query("PRAGMA synchronous = OFF")
        copy.query("PRAGMA journal_mode = DELETE")
        _noted(copy, note)
        if epoch and epoch.number > (then.number if then else 0):
            copy.execute(f"DROP TABLE IF EXISTS {_EPOCH}")
            copy.execute(epoch.definition)
            copy.execute(f"INSERT INTO {_EPOCH} VALUES ({', '.join('?' * len(epoch.row))})", epoch.row)
        if copy.page_size() != store.page_size():
            copy.execute(f"PRAGMA page_size = {store.page_size()}")
            with following(copy, _PREPARING, progress):
                copy.execute("VACUUM")
        yield copy


def _noted(copy: Store, note: Note) -> None:
    copy.execute("PRAGMA secure_delete = ON")
    copy.execute("BEGIN")
    note(copy)
    copy.execute("COMMIT")


def recreating(store: Path, source: Store, progress: Progress, note: Note) -> Work:
    """For a store that is gone, or that SQLite cannot open and so cannot lock.

    The copy is made on the side, and whoever has touched the store meanwhile keeps it. What was left of
    the store goes into a folder, which stands for the run's backup.
    """
    path = store.resolve()
    files = [beside(path, end) for end in ("-wal", "-shm", "-journal", "")]
    taken = in_use(store, "Another program has made or changed it during the restore.")

    def replace(saving: Saving) -> Path | None:
        require_unused(path)
        before, remains = signature(*files), [file for file in files if file.exists()]
        backup.clear_partials(path)
        with backup.partial_copy(source, path, path.parent, "Restoring", progress) as partial:
            if not partial.exists():  # another restore has cleared it away
                raise taken
            with closing(Store(partial, "mode=rw")) as copy:
                _noted(copy, note)
            ours = signature(partial)
            with saving(lambda: bool(ours) and signature(path) == ours):
                require_unused(path)
                if signature(*files) != before or not ours:
                    raise taken
                aside = _set_aside(path, remains) if remains else None
                try:
                    os.replace(partial, path) if path in remains else _link(partial, path, os.rename)
                except OSError as error:
                    for file in remains:
                        if aside and not file.exists():
                            shutil.move(aside / file.name, file)
                    if isinstance(error, FileExistsError | FileNotFoundError):
                        raise taken from None
                    raise
        sync_folder(path.parent)
        return aside

    return Work(replace=replace, room=source.size(), edits_messages=True)


def _set_aside(path: Path, remains: list[Path]) -> Path:
    """The store itself stays in its place too, so that a kill cannot leave the home without one."""
    aside = backup.free_name(path, backup.default_folder(path)).with_suffix(".damaged")
    make_folder(aside, path if path in remains else path.parent, path.parent)
    for file in reversed(remains):
        if file == path:
            _link(file, aside / file.name, shutil.copy2)
        else:  # a journal left beside the new file would corrupt it
            shutil.move(file, aside / file.name)
    sync_folder(aside)
    return aside


def _link(file: Path, name: Path, otherwise: Callable[[Path, Path], object]) -> None:
    """Unlike a rename, it fails if the name is taken. Some file systems have no links."""
    try:
        os.link(file, name)
    except OSError:
        if os.path.lexists(name):
            raise FileExistsError from None
        otherwise(file, name)
