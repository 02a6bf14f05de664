"""`status`: what can be said of a store without reading its messages."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

from hermes_dedup.errors import DedupError, StoreInUse
from hermes_dedup.results import Attempt, Holder, Status, StatusResult
from hermes_dedup.store.access import retention
from hermes_dedup.store.access.lock import other_users
from hermes_dedup.store.access.readonly import GLANCE, read_store
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.database import beside, require_file
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.holders import is_running
from hermes_dedup.store.file.locate import StrPath, profile_name, store_at
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal


def status(path: StrPath) -> StatusResult:
    """Read-only, and quick on a store of any size. What a writer's lock hides is left None."""
    path = store_at(path)
    with explained(path):
        require_file(path)
        attempts, holders = runlog.read(path), tuple(other_users(path).found)
        last = attempts[-1] if attempts else None
        result = StatusResult(
            path=path,
            profile=profile_name(path.resolve().parent),
            size_bytes=sum(file.stat().st_size for file in (path, beside(path, "-wal")) if file.exists()),
            in_use_by=tuple(map(str, holders)),
            holders=holders,
            last_run=last,
            at_work=bool(last and last.status == Status.UNFINISHED and last.pid and is_running(last.pid)),
            restart=_unrestarted(attempts, holders),
            backups=tuple(retention.listing(path, ())),
        )
        try:
            return read_store(path, lambda store: _from_inside(store, result), patience=GLANCE)
        except StoreInUse:
            return result
        except DedupError as error:
            error.hint += f" Its newest backup: {result.backups[-1].path}" if result.backups else ""
            raise


def _unrestarted(attempts: Sequence[Attempt], holders: Sequence[Holder]) -> tuple[Holder, ...]:
    """A later run that got the store shows that no Hermes was running then."""
    last = next((run for run in reversed(attempts) if run.restart or run.saved), None)
    if not last:
        return ()
    return tuple(
        hermes
        for hermes in last.restart
        if (is_running(hermes.pid) if hermes.pid else hermes in holders and not _written_since(hermes, last))
    )


def _written_since(gateway: Holder, run: Attempt) -> bool:
    """A gateway writes its lock file as it starts. The record has whole seconds."""
    written = datetime.fromtimestamp(os.path.getmtime(gateway.lock or "") - 1, UTC)
    return written.isoformat(timespec="seconds") > run.ended_at


def _from_inside(store: Store, result: StatusResult) -> StatusResult:
    last_run, runs = result.last_run, journal.runs(store)
    # Runs through the Python API, and those of earlier releases, are in the journal alone.
    if runs and (last_run is None or runs[0].started_at > last_run.ended_at) and not result.at_work:
        last_run = Attempt(
            command=runs[0].command,
            started_at=runs[0].started_at,
            ended_at=runs[0].started_at,
            status=Status.OK,
            outcome=f"{runs[0].removed:,} removed",
            backup=str(runs[0].backup) if runs[0].backup else None,
            saved=True,
        )
    return replace(
        result,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        undone=journal.undone_rows(store),
        last_run=last_run,
        backups=tuple(retention.listing(store.path, runs)),
    )
