"""Opening a store for writing, with every other connection shut out until we are done.

One lock spans the plan, the backup and the write, so nothing can change between them, and a
Hermes that starts meanwhile cannot load a history that is about to change.
"""

import os
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse
from hermes_dedup.store.access.usage import require_unused
from hermes_dedup.store.file.database import require_file
from hermes_dedup.store.file.failures import AS_OWNER, explained
from hermes_dedup.store.hermes.layout import Store

# Two runs that start together can each see the other and step back. This is time to sort that out.
_GRACE = 0.5
_CACHE_KIB = 32 * 1024


class LockedStore(Store):
    alone = False  # it is certain that no other process has the file open


@contextmanager
def lock_store(path: Path, wait: float) -> Iterator[LockedStore]:
    """The store has yet to be inspected."""
    deadline = time.monotonic() + max(wait, _GRACE)
    while True:
        try:
            with explained(path):
                store = _acquire(path)
            break
        except StoreInUse:
            if time.monotonic() >= deadline:
                raise
            time.sleep(random.uniform(0.05, 0.25))
    with explained(path), closing(store):
        yield store


def _acquire(path: Path) -> LockedStore:
    require_file(path)
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise DedupError(ErrorCode.NO_ACCESS, path, "The file or its folder is not writable.", AS_OWNER)
    alone = require_unused(path)
    with ExitStack() as cleanup:
        store = cleanup.enter_context(closing(LockedStore(path, "mode=rw")))
        store.execute("PRAGMA locking_mode = EXCLUSIVE")
        store.execute("BEGIN EXCLUSIVE")
        store.execute("ROLLBACK")  # in this locking mode the lock stays
        store.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        store.execute("PRAGMA journal_size_limit = 0")  # in this locking mode a journal would keep its size
        cleanup.pop_all()
    store.alone = alone
    return store
