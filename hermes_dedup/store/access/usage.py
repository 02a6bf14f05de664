"""Who else is using a store. An idle Hermes may hold no SQLite lock, yet write duplicates back."""

from pathlib import Path

from hermes_dedup.errors import DedupError
from hermes_dedup.store.access.readonly import GLANCE, read_store
from hermes_dedup.store.file.failures import in_use
from hermes_dedup.store.file.holders import Users, processes
from hermes_dedup.store.hermes.gateway import held_locks


def other_users(path: Path) -> Users:
    """Call it while we have no connection of our own: one of our caller's counts too."""
    found, complete = processes(path) if path.exists() else ([], True)
    return Users(
        [*(f"a Hermes gateway holds {lock}" for lock in held_locks(path, schema_of)), *found], complete
    )


def require_unused(path: Path) -> bool:
    """Returns whether that is certain."""
    users = other_users(path)
    if users.found:
        raise in_use(path, f"It is in use: {'; '.join(users.found)}.")
    return users.complete


def schema_of(path: Path) -> int:
    try:
        return read_store(path, lambda store: store.layout.schema_version, patience=GLANCE) or 0
    except DedupError:
        return 0
