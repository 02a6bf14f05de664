"""`status`: what can be said of a store without reading its messages."""

import os
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.commands import plugin
from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse
from hermes_dedup.planning.batches import Schedule
from hermes_dedup.results import (
    Attempt,
    Holder,
    PluginState,
    Postponement,
    Problem,
    RowState,
    SavingChat,
    Savings,
    Skipped,
    Starter,
    Status,
    StatusResult,
)
from hermes_dedup.run import retention
from hermes_dedup.run.retention import Lineage
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.database import beside, require_file
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.holders import started_at
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, is_leftover, profile_name, root_home, store_at
from hermes_dedup.store.hermes import sessions
from hermes_dedup.store.hermes.gateway import home_of
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import history
from hermes_dedup.store.ledger.seen import Seen, postponed
from hermes_dedup.store.readonly import GLANCE, other_users, read_store, shares_by_default

_REFUSALS = (
    *(ErrorCode.UNKNOWN_SESSION, ErrorCode.UNKNOWN_RUN, ErrorCode.NOT_DOUBTFUL),
    *(ErrorCode.NOT_RESTORABLE, ErrorCode.WRONG_BACKUP),
)


class _Inside(NamedTuple):
    """What only the store can tell. A writer's lock hides it."""

    schema_version: int | None = None
    constraint: bool | None = None
    undone: int | None = None
    put_back: int | None = None
    unchecked: int | None = None
    unchecked_backup: Path | None = None
    waiting: int | None = None
    passed_over: tuple[Skipped, ...] = ()
    savings: Savings | None = None
    most_saved: SavingChat | None = None


def status(path: StrPath) -> StatusResult:
    """Read-only, and quick on a store of any size. What a writer's lock hides is left None."""
    with advising(path := store_at(path)), explained(path):
        require_file(path)
        attempts, holders = runlog.read(path), tuple(other_users(path).found)
        inside, lineage, latest = _read(path, attempts)
        last = attempts[-1] if attempts else None
        at_work = bool(last and last.status == Status.UNFINISHED and last.pid and _still_runs(last.pid, last))
        if latest and (last is None or latest.started_at > last.ended_at) and not at_work:
            attempts.append(last := latest)
        ended = (run for run in reversed(attempts[: -1 if at_work else None]) if not _is_harmless(run))
        failures, restart = len(list(takewhile(_has_failed, ended))), _unrestarted(attempts, holders)
        in_a_home = path.name == STORE_NAME and not is_leftover(path.parent)
        state = plugin.state(path.parent) if in_a_home else PluginState.NOT_INSTALLED
        found = {
            Problem.RESTART: restart,
            Problem.PLUGIN: in_a_home and _lacks_the_plugin(path, state),
            Problem.LAST_RUN: failures,
            Problem.PASSED_OVER: inside.passed_over,
            Problem.STALLED: last and last.stalled,
        }
        return StatusResult(
            **inside._asdict(),
            path=path,
            profile=profile_name(path.resolve().parent),
            size_bytes=sum(file.stat().st_size for file in (path, beside(path, "-wal")) if file.exists()),
            holders=holders,
            last_run=last,
            at_work=at_work,
            restart=restart,
            failures=failures,
            backups=tuple(retention.listing(path, lineage)),
            plugin=state,
            plugin_reclaims=state != PluginState.NOT_INSTALLED and bool(plugin.reclaims(path.parent)),
            problems=tuple(problem for problem, there in found.items() if there),
        )


def _read(path: Path, attempts: Sequence[Attempt]) -> tuple[_Inside, Lineage, Attempt | None]:
    try:
        return read_store(path, partial(_from_inside, recorded=attempts), patience=GLANCE)
    except StoreInUse:
        return _Inside(), Lineage(), None
    except DedupError as error:
        error.hint += "".join(
            f" Its newest backup: {b.path}." for b in retention.listing(path, Lineage())[-1:]
        )
        raise


def _is_harmless(run: Attempt) -> bool:
    """Whoever was refused by hand has been told so, and nothing else waits for that run."""
    refused = run.status == Status.IN_USE or run.error in _REFUSALS
    return refused and not run.saved and run.started_by in (None, Starter.MANUAL)


def _has_failed(run: Attempt) -> bool:
    return run.status in (Status.FAILED, Status.IN_USE, Status.UNFINISHED)


def _lacks_the_plugin(path: Path, state: PluginState) -> bool:
    """Where the root's gateway serves a profile, only the root's plugin runs, and only it counts."""
    root = root_home(path.parent)
    if state == PluginState.READY:
        return False
    in_root = plugin.state(root) if root != path.parent else PluginState.NOT_INSTALLED
    if in_root != PluginState.NOT_INSTALLED and home_of(path, shares_by_default).samefile(root):
        return False
    return state != PluginState.NOT_INSTALLED or in_root in (PluginState.READY, PluginState.OUTDATED)


def _unrestarted(attempts: Sequence[Attempt], holders: Sequence[Holder]) -> tuple[Holder, ...]:
    """A later run that got the store shows that none was running. A gateway writes its lock as it starts."""
    last = next(
        (run for run in reversed(attempts) if run.restart or run.saved or run.status == Status.OK), None
    )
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


def _waiting(store: Store, recorded: Sequence[Attempt]) -> int:
    """A repair that finds nothing adds no table to the store, so only its record knows of it."""
    if not store.layout.revisions:
        for run in takewhile(lambda run: run.command != "downgrade", reversed(recorded)):
            if run.command == "repair" and run.clean:
                with suppress(ValueError):
                    return sessions.active_since(store, datetime.fromisoformat(run.started_at).timestamp())
    return Schedule(store, Seen(store)).remaining


def _from_inside(store: Store, recorded: Sequence[Attempt]) -> tuple[_Inside, Lineage, Attempt | None]:
    """With the latest run in the journal, where alone those of the Python API are."""
    unchecked, backups = history.unchecked(store), history.remaining_backups(store)
    inside = _Inside(
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        undone=history.rows_in(store, *history.PUT_BACK).total(),
        put_back=history.rows_in(store, RowState.UNPROVED).total(),
        unchecked=unchecked.total(),
        unchecked_backup=history.earliest_backup(backups, unchecked),
        waiting=_waiting(store, recorded),
        passed_over=tuple(
            Skipped(session_id=task.session_id, reason=left.reason)
            for task, left in postponed(store).items()
            if left.reason != Postponement.HELD
        ),
        savings=history.savings(store),
        most_saved=history.most_saved(store),
    )
    attempts = (
        Attempt(
            command=run.command,
            started_at=run.started_at,
            ended_at=run.started_at,
            status=Status.OK,
            outcome=f"{run.removed:,} removed",
            backup=str(run.backup) if run.backup else None,
            saved=True,
            started_by=run.started_by,
            run=run.id,
        )
        for run in history.runs(store)
    )
    return inside, Lineage(history.backups(store)), next(attempts, None)
