"""Putting a backup in the place of a store."""

import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import RestoreResult
from hermes_dedup.store.access import backup, room
from hermes_dedup.store.access.lock import require_unused
from hermes_dedup.store.access.readonly import signature
from hermes_dedup.store.access.write import Hold
from hermes_dedup.store.file import schema
from hermes_dedup.store.file.database import Database, Record, beside
from hermes_dedup.store.file.failures import in_use
from hermes_dedup.store.file.ownership import make_folder, sync_folder

UNOPENABLE = (ErrorCode.MISSING, ErrorCode.NOT_SQLITE, ErrorCode.DAMAGED)
_EPOCH = "runtime_epoch"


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


def overwrite(hold: Hold[RestoreResult], source: Database, result: RestoreResult) -> None:
    """Through SQLite and in one transaction, so the file, its owner and its journal mode stay."""
    store = hold.store
    mode, before = store.value("PRAGMA journal_mode"), store.value("PRAGMA schema_version")
    epoch, then = _epoch(store), _epoch(source)
    epoch = epoch if epoch and epoch.number > (then.number if then else 0) else None
    as_it_is = not epoch and source.page_size() == store.page_size()
    need = source.size() * (1 if as_it_is else 3) + max(source.size() - store.size(), 0)
    hold.require_room([(hold.path.resolve().parent, need)], with_backup=True)
    hold.back_up(backup.BEFORE_RESTORE)
    with (
        nullcontext(source) if as_it_is else _adapted(hold, source, epoch) as pages,
        hold.saving(result, lambda: store.value("PRAGMA schema_version") != before),
    ):
        backup.copy_pages(pages, store, "Restoring", hold.progress)
    store.value(f"PRAGMA journal_mode = {mode}")  # the header came with the backup's mode


@contextmanager
def _adapted(hold: Hold[RestoreResult], source: Database, epoch: _Epoch | None) -> Iterator[Database]:
    """A copy of the backup with the store's epoch and its page size, which a WAL store cannot change."""
    folder = hold.path.resolve().parent
    with (
        backup.partial_copy(source, hold.path, folder, "Preparing the backup", hold.progress) as partial,
        closing(Database(partial, "mode=rw")) as copy,
    ):
        with hold.guard.enforced(copy):
            copy.query("PRAGMA journal_mode = DELETE")
            if epoch:
                copy.execute(f"DROP TABLE IF EXISTS {_EPOCH}")
                copy.execute(epoch.definition)
                copy.execute(f"INSERT INTO {_EPOCH} VALUES ({', '.join('?' * len(epoch.row))})", epoch.row)
            if copy.page_size() != hold.store.page_size():
                copy.execute(f"PRAGMA page_size = {hold.store.page_size()}")
                copy.execute("VACUUM")
        yield copy


def recreate(hold: Hold[RestoreResult], source: Database, result: RestoreResult) -> None:
    """For a store that is gone, or that SQLite cannot open and so cannot lock.

    The copy is made on the side, and whoever has touched the store meanwhile keeps it. What was left of
    the store goes into a folder, which stands for the run's backup.
    """
    path = hold.path.resolve()
    files = [beside(path, end) for end in ("-wal", "-shm", "-journal", "")]
    require_unused(path)
    before, remains = signature(*files), [file for file in files if file.exists()]
    taken = in_use(hold.path, "Another program has made or changed it during the restore.")
    backup.clear_partials(path)
    room.require(hold.path, [(path.parent, source.size())])
    with backup.partial_copy(source, path, path.parent, "Restoring", hold.progress) as partial:
        ours = signature(partial)
        with hold.saving(result, lambda: bool(ours) and signature(path) == ours):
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
    hold.backup = aside
    sync_folder(path.parent)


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
