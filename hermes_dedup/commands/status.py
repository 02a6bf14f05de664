"""`status`: what can be said of a store without reading its messages."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hermes_dedup.errors import DedupError, StoreInUse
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
        try:
            result = read_store(path, lambda store: _from_inside(store, result), patience=GLANCE)
        except StoreInUse:
            pass
        except DedupError as error:
            if found := _backups(path, attempts):
                raise DedupError(
                    error.code, path, error.cause, f"{error.hint} Its newest backup: {found[-1].path}"
                ) from None
            raise
        return replace(result, backups=_backups(path, [*attempts, *filter(None, [result.last_run])]))


def _backups(path: Path, runs: Iterable[Attempt]) -> tuple[Backup, ...]:
    """Oldest first, from every folder that a run is known to have used."""
    folders = {backup.default_folder(path), *(Path(run.backup).parent for run in runs if run.backup)}
    files = {file.resolve(): file.stat() for folder in folders for file in backup.listing(path, folder)}
    oldest_first = sorted(files, key=lambda file: files[file].st_mtime_ns)
    return tuple(Backup(path=file, size_bytes=files[file].st_size) for file in oldest_first)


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
