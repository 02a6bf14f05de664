"""`status`: what can be said of a store without reading its messages."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hermes_dedup.errors import StoreInUse
from hermes_dedup.results import Attempt, Backup, Status, StatusResult
from hermes_dedup.store.access import backup
from hermes_dedup.store.access.readonly import GLANCE, read_store
from hermes_dedup.store.access.usage import other_users
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.database import beside, require_file
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import StrPath, profile_name, store_at
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal


def status(path: StrPath) -> StatusResult:
    """Read-only, and quick on a store of any size. What a writer's lock hides is left None."""
    path = store_at(path)
    with explained(path):
        require_file(path)
        attempts = runlog.read(path)
        result = StatusResult(
            path=path,
            profile=profile_name(path.resolve().parent),
            size_bytes=sum(file.stat().st_size for file in (path, beside(path, "-wal")) if file.exists()),
            in_use_by=tuple(other_users(path).found),
            last_run=attempts[-1] if attempts else None,
        )
        with suppress(StoreInUse):
            result = read_store(path, lambda store: _from_inside(store, result), patience=GLANCE)
        known = [*attempts, *filter(None, [result.last_run])]
        folders = {backup.default_folder(path), *(Path(run.backup).parent for run in known if run.backup)}
        files = {file.resolve() for folder in folders for file in backup.listing(path, folder)}
        return replace(
            result, backups=tuple(Backup(path=f, size_bytes=f.stat().st_size) for f in sorted(files))
        )


def _from_inside(store: Store, result: StatusResult) -> StatusResult:
    last_run = result.last_run
    # Runs through the Python API, and those of earlier releases, are in the journal alone.
    merged = next(iter(journal.runs(store)), None)
    if merged and (last_run is None or merged.started_at > last_run.ended_at):
        last_run = Attempt(
            command=merged.command,
            started_at=merged.started_at,
            ended_at=merged.started_at,
            status=Status.OK,
            outcome=f"{merged.removed:,} removed",
            backup=str(merged.backup) if merged.backup else None,
        )
    return replace(
        result,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        undone=journal.undone_rows(store),
        last_run=last_run,
    )
