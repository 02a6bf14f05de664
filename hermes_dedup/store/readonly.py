"""Reading a store without writing to it, blocking Hermes, or leaving files that Hermes cannot write."""

import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Holder
from hermes_dedup.store.file.database import READ_PATIENCE, Database, beside, require_file
from hermes_dedup.store.file.failures import explained, in_use, primary_code
from hermes_dedup.store.file.holders import Users, processes
from hermes_dedup.store.hermes.gateway import held_lock
from hermes_dedup.store.hermes.layout import Store

T = TypeVar("T")

GLANCE = 0.5  # seconds of patience, for a reader that can do without the answer
_ATTEMPTS = 3
_CACHE_KIB = 256  # a reader needs most pages once, and more of them would crowd the processor's own cache
_AT_REST = "mode=ro&immutable=1"
_WITHOUT_SHM = "mode=ro&vfs=unix-none"


def read_store(path: Path, work: Callable[[Store], T], *, patience: float = READ_PATIENCE) -> T:
    """Run `work` on the store. It runs again if it had to read without locks and a writer appeared."""
    with explained(path):
        require_file(path)
        files = path, beside(path, "-wal")
        for _ in range(_ATTEMPTS):
            before = signature(*files)
            options = _options(path)
            locked = options not in (_AT_REST, _WITHOUT_SHM)
            try:
                with _opened(Store(path, options, patience), options) as store:
                    result = work(store)
            except (sqlite3.Error, DedupError):
                if locked or signature(*files) == before:
                    raise
            else:
                if locked or signature(*files) == before:
                    return result
        raise in_use(path, "It kept changing while it was being read.")


def glance(path: Path, work: Callable[[Store], T]) -> T | None:
    """None if the store cannot be read at once. The command itself will say what is wrong with it."""
    try:
        return read_store(path, work, patience=GLANCE)
    except DedupError:
        return None


@contextmanager
def open_backup(path: Path) -> Iterator[Store]:
    """For work that must not run twice, on a file that nobody should be writing to."""
    with explained(path):
        require_file(path)
        options = _options(path)
        with _opened(Store(path, options), options) as store:
            yield store


@contextmanager
def _opened(store: Store, options: str) -> Iterator[Store]:
    with closing(store):
        if options == _WITHOUT_SHM:
            store.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the WAL's index in memory
        store.inspect()
        store.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        yield store


def _options(path: Path) -> str:
    """A plain read-only open of a WAL store creates `-wal` and `-shm`, owned by whoever reads."""
    wal, shm = beside(path, "-wal"), beside(path, "-shm")
    if wal.exists() and shm.exists():
        return "mode=ro" if _acts_for_owner(path) else "mode=ro&readonly_shm=1"
    if wal.exists() and wal.stat().st_size:
        return "mode=ro" if _acts_for_owner(path) else _WITHOUT_SHM
    return _AT_REST if _in_wal_mode(path) else "mode=ro"


def _acts_for_owner(path: Path) -> bool:
    if sys.platform == "win32":
        return True
    # As root, SQLite gives its files to the database's owner.
    return os.geteuid() in (0, path.stat().st_uid) and os.access(path.resolve().parent, os.W_OK)


def _in_wal_mode(path: Path) -> bool:
    """Ask SQLite, which cannot open a WAL store without locks.

    Reading the header as a plain file would drop any lock that this process has on the store.
    """
    with closing(Database(path, "mode=ro&nolock=1")) as probe:
        try:
            probe.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return primary_code(error) == sqlite3.SQLITE_CANTOPEN
    return False


def signature(*files: Path) -> list[tuple[int, int, int]]:
    """It changes whenever one of the files is made, written, replaced or deleted."""
    found = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return found


def shares_by_default(path: Path) -> bool:
    return bool(glance(path, lambda store: store.layout.shares_gateway_by_default))


def other_users(path: Path) -> Users:
    """Call it while we have no connection of our own: one of our caller's counts too."""
    found, complete = processes(path) if path.exists() else ([], True)
    lock = held_lock(path, shares_by_default)
    return Users([Holder(lock=str(lock)), *found] if lock else found, complete)
