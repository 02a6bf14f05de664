"""Putting a backup in the place of a store."""

import os
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Progress
from hermes_dedup.store.access import backup, room
from hermes_dedup.store.access.usage import require_unused
from hermes_dedup.store.access.write import WriteOptions, require_room
from hermes_dedup.store.file.database import Database, beside
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.ownership import make_folder, sync_folder

UNOPENABLE = (ErrorCode.MISSING, ErrorCode.NOT_SQLITE, ErrorCode.DAMAGED)


def overwrite(store: Database, source: Database, options: WriteOptions, progress: Progress) -> Path | None:
    """Through SQLite and in one transaction, so the file, its owner and its journal mode stay.

    Returns the backup of the present state.
    """
    mode = store.value("PRAGMA journal_mode")
    journal_and_growth = source.size() + max(source.size() - store.size(), 0)
    require_room(store, options, [(store.path.resolve().parent, journal_and_growth)])
    folder = options.backup_folder(store.path)
    copy = backup.take_backup(store, folder, progress, backup.BEFORE_RESTORE) if options.backup else None
    try:
        backup.copy_pages(source, store, "Restoring", progress)
    except DedupError:  # the time limit; after any other failure the backup may be needed
        backup.discard(copy)
        raise
    store.value("PRAGMA schema_version")  # makes SQLite read the header, which came with the backup's mode
    store.value(f"PRAGMA journal_mode = {mode}")
    return copy


def recreate(path: Path, source: Database, progress: Progress) -> Path | None:
    """For a store that is gone, or that SQLite cannot open and so cannot lock or copy.

    What is left of it moves into a folder beside it, which is returned.
    """
    path = path.resolve()
    require_unused(path)
    remains = [
        file for file in (beside(path, end) for end in ("-wal", "-shm", "-journal", "")) if file.exists()
    ]
    like = path if path.exists() else source.path
    partial = backup.unfinished(path, path.parent)
    aside = backup.free_name(path, backup.default_folder(path)).with_suffix(".damaged") if remains else None
    with explained(path):
        room.require(source, [(path.parent, source.size())])
        partial.unlink(missing_ok=True)
        backup.copy_to(source, partial, like=like, task="Restoring", progress=progress)
        if aside:
            make_folder(aside, like, path.parent)
            for file in remains:  # a journal left beside the new file would corrupt it
                os.rename(file, aside / file.name)
        partial.rename(path)
        sync_folder(path.parent)
    return aside
