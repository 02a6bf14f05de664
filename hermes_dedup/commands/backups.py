"""`backups`: list a store's backups, and delete the older ones."""

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Backup, BackupList
from hermes_dedup.run import backup, retention
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import StrPath, expand, store_at
from hermes_dedup.store.readonly import read_store


def backups(
    path: StrPath,
    *,
    keep: int | None = None,
    before_restore: bool = False,
    backup_dir: StrPath | None = None,
    dry_run: bool = False,
) -> BackupList:
    """With `keep`, delete all but so many. The store is only read, so Hermes may be running."""
    if keep is not None and keep < 0:
        raise ValueError("keep is at least 0")
    path, folders = store_at(path), None if backup_dir is None else [expand(backup_dir)]
    backup.require_no_backup(path)
    known = retention.Lineage()
    try:
        with advising(path):
            known = read_store(path, retention.lineage)
    except DedupError:  # a store that cannot be read is when its backups matter most
        if keep is not None or not retention.listing(path, known, folders):
            raise
    with explained(path):
        found = retention.listing(path, known, folders)
        deleted: list[Backup] = []
        if keep is not None:
            deleted += retention.prune(found, known, keep, before_restore=before_restore, dry_run=dry_run)
    return BackupList(
        path=path,
        backups=tuple(b for b in found if b not in deleted),
        deleted=tuple(deleted),
        dry_run=dry_run,
    )
