"""Having a store to ourselves. An idle Hermes may hold no SQLite lock, yet write duplicates back.

One lock spans the plan, the backup and the write, so nothing can change between them, and a
Hermes that starts meanwhile cannot load a history that is about to change.
"""

import os
import random
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse
from hermes_dedup.store.file.database import require_file
from hermes_dedup.store.file.failures import AS_OWNER, explained, in_use
from hermes_dedup.store.file.locate import is_home
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.readonly import other_users

# Two runs that start together can each see the other and step back. This is time to sort that out.
_GRACE = 0.5
CACHE_KIB = 32 * 1024
_READ_STEP = 256 * 1024
_HEAD_START = 0.25  # of the time, since a disk may be slow only at first


def require_unused(path: Path) -> bool:
    """Returns whether that is certain."""
    users = other_users(path)
    if users.found:
        raise in_use(path, f"It is in use: {'; '.join(map(str, users.found))}.")
    return users.complete


class LockedStore(Store):
    unseen_hermes = False  # one may be running that neither the list of processes nor the lock would show
    _plain: int | None = None  # closing a descriptor of the file drops our locks, so this one stays open

    def can_be_read_within(self, seconds: float) -> bool:
        """It reads the file to find out, and gives up as soon as the pace is too slow."""
        if sys.platform == "win32":  # where the file is not ours to read; its SQLite can be interrupted
            return True
        self._plain = os.open(self.path, os.O_RDONLY) if self._plain is None else self._plain
        size, started = os.fstat(self._plain).st_size, time.monotonic()
        for offset in range(0, size, _READ_STEP):
            os.pread(self._plain, _READ_STEP, offset)
            if time.monotonic() - started > seconds * min(_HEAD_START + offset / size, 1):
                return False
        return True

    def close(self) -> None:
        super().close()
        if self._plain is not None:
            os.close(self._plain)
            self._plain = None


def lock_store(path: Path, wait: float) -> LockedStore:
    """The store has yet to be inspected. Closing it lets go."""
    deadline = time.monotonic() + max(wait, _GRACE)
    while True:
        try:
            with explained(path):
                return _acquire(path)
        except StoreInUse:
            if time.monotonic() >= deadline:
                raise
            time.sleep(random.uniform(0.05, 0.25))


def _acquire(path: Path) -> LockedStore:
    require_file(path)
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise DedupError(ErrorCode.NO_ACCESS, path, "The file or its folder is not writable.", AS_OWNER)
    certain = require_unused(path)
    with ExitStack() as cleanup:
        store = cleanup.enter_context(closing(LockedStore(path, "mode=rw")))
        store.execute("PRAGMA locking_mode = EXCLUSIVE")
        store.execute("PRAGMA fullfsync = ON")  # on macOS, no other sync reaches the disk
        store.execute("BEGIN EXCLUSIVE")
        store.execute("ROLLBACK")  # in this locking mode the lock stays
        store.execute("PRAGMA synchronous = FULL")
        store.execute("PRAGMA secure_delete = ON")  # or a freed page would keep a chat that is deleted later
        store.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        store.execute("PRAGMA journal_size_limit = 0")  # in this locking mode a journal would keep its size
        # In WAL mode even an idle connection would have kept us from the lock.
        store.unseen_hermes = not (certain or store.in_wal_mode()) and is_home(path.resolve().parent)
        cleanup.pop_all()
    return store
