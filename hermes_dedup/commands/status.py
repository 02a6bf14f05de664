"""`status`: what can be said of a store without reading its messages."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from math import inf
from pathlib import Path

from hermes_dedup.commands import plugin
from hermes_dedup.errors import DedupError, StoreInUse
from hermes_dedup.planning.schedule import Schedule
from hermes_dedup.results import (
    Attempt,
    Holder,
    PluginState,
    Postponement,
    Problem,
    Skipped,
    Status,
    StatusResult,
)
from hermes_dedup.store.access import retention
from hermes_dedup.store.access.lock import is_late, other_users
from hermes_dedup.store.access.readonly import GLANCE, read_store
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.database import beside, require_file
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.holders import started_at
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, profile_name, root_home, store_at
from hermes_dedup.store.hermes.gateway import would_serve
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import backlog, journal

_FINE = (PluginState.NOT_INSTALLED, PluginState.READY)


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
            at_work=bool(
                last and last.status == Status.UNFINISHED and last.pid and _still_runs(last.pid, last)
            ),
            restart=_unrestarted(attempts, holders),
            backups=tuple(retention.listing(path, ())),
            plugin=plugin.state(path.parent) if path.name == STORE_NAME else PluginState.NOT_INSTALLED,
        )
        ended = attempts[:-1] if result.at_work else attempts
        result = replace(result, failures=len(list(takewhile(_has_failed, reversed(ended)))))
        try:
            result = read_store(path, partial(_from_inside, result=result), patience=GLANCE)
        except StoreInUse:
            pass
        except DedupError as error:
            error.hint += f" Its newest backup: {result.backups[-1].path}" if result.backups else ""
            raise
        found = {
            Problem.RESTART: result.restart,
            Problem.PLUGIN: result.plugin not in _FINE and not _served_by_the_root(path),
            Problem.LAST_RUN: result.failures,
            Problem.PASSED_OVER: result.passed_over,
        }
        return replace(result, problems=tuple(problem for problem, there in found.items() if there))


def _has_failed(run: Attempt) -> bool:
    return run.status in (Status.FAILED, Status.IN_USE, Status.UNFINISHED)


def _served_by_the_root(path: Path) -> bool:
    """Then only the root's plugin ever runs, and the root's status speaks of that."""
    root = root_home(path.parent)
    return (
        root != path.parent
        and plugin.state(root) != PluginState.NOT_INSTALLED
        and path in would_serve(root, is_late)
    )


def _unrestarted(attempts: Sequence[Attempt], holders: Sequence[Holder]) -> tuple[Holder, ...]:
    """A later run that got the store shows that none was running. A gateway writes its lock as it starts."""
    last = next((run for run in reversed(attempts) if run.restart or run.saved), None)
    if not last:
        return ()
    return tuple(
        hermes
        for hermes in last.restart
        if (
            _still_runs(hermes.pid, last)
            if hermes.pid
            else hermes in holders and not _after(os.path.getmtime(hermes.lock or ""), last)
        )
    )


def _still_runs(pid: int, run: Attempt) -> bool:
    """A process that started after the run has only been given the same number."""
    started = started_at(pid)
    return started is not None and not _after(started, run)


def _after(seconds: float, run: Attempt) -> bool:
    """The record has whole seconds."""
    return datetime.fromtimestamp(seconds - 2, UTC).isoformat(timespec="seconds") > run.ended_at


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
        result = replace(result, failures=0)
    schedule = Schedule(store, inf, archived=False)
    postponed = backlog.postponed(store).items()
    return replace(
        result,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        undone=journal.undone_rows(store),
        last_run=last_run,
        waiting=schedule.remaining,
        passed_over=tuple(
            Skipped(session_id=task.session_id, reason=left.reason)
            for task, left in postponed
            if left.reason != Postponement.HELD
        ),
        savings=journal.savings(store),
        backups=tuple(retention.listing(store.path, runs)),
    )
