"""Turning the plan for a batch of sessions into one transaction."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hermes_dedup import revisions
from hermes_dedup.planning import noting
from hermes_dedup.planning.part import SessionPlan
from hermes_dedup.planning.plan import StorePlan, going_weight, tokens
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Progress, RowState, Savings
from hermes_dedup.run import room, vacuum
from hermes_dedup.run.job import Work
from hermes_dedup.store.change import removal
from hermes_dedup.store.change.reinsertion import reinsert
from hermes_dedup.store.hermes import search, space, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.space import Space
from hermes_dedup.store.ledger import answers, journal, keying
from hermes_dedup.store.ledger.journal import Removed
from hermes_dedup.store.ledger.migrate import Migration


@dataclass
class Done:
    """What the saved transactions of one run add up to."""

    plans: list[StorePlan] = field(default_factory=list)
    migrations: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    run_id: int | None = None
    freed_bytes: int = 0
    keyed_sessions: int = 0


class Remover:
    def __init__(self, planner: Planner, progress: Progress, invoked_at: str) -> None:
        self._planner, self._progress, self._invoked_at = planner, progress, invoked_at
        self._store, self._request = planner.store, planner.request
        self.done = Done()

    @cached_property
    def _space(self) -> Space:
        return space.measure(self._store)

    def work(self, plan: StorePlan, migration: Migration, then: Callable[[], None] = lambda: None) -> Work:
        """`then` is called once it is saved."""
        store, request, done = self._store, self._request, self.done
        if plan.changing:
            triggers.require_harmless(store)
        to_key, shrinkage = self._to_key(plan, migration), None
        if request.vacuum is not False:
            shrinkage = vacuum.shrinkage(
                store, request.vacuum, self._space, plan.going(self._space), done.notes
            )
        freed = self._space.freed_by(plan.going(self._space)) if plan.changing else 0
        run_id = done.run_id

        def apply(backup: Path | None) -> None:
            nonlocal run_id
            migration.apply(store)
            if store.layout.has_journal:
                with (
                    search.merging_put_off(store)
                    if plan.changing and shrinkage is not None
                    else nullcontext()
                ):
                    run_id = self._change(plan, run_id, backup)
                keying.key_sessions(store, [session.session_id for session in to_key], self._progress)
                noting.note(self._planner, plan)
                if not request.incremental:  # which does so once, before its steps
                    journal.purge(store)

        def saved() -> None:
            done.plans.append(plan)
            done.migrations += migration.revisions
            done.run_id = run_id
            done.freed_bytes += freed
            done.keyed_sessions += len(to_key)
            then()

        edits_messages = bool(plan.changing) or revisions.KEYS in migration.revisions
        upgrades = request.keys and bool(to_key or migration.revisions)
        return Work(
            apply=apply,
            room=room.to_remove(store, plan, to_key, self._space)
            if plan.changing
            else room.to_key(store, to_key),
            is_change=edits_messages or upgrades or shrinkage is not None,
            edits_messages=edits_messages,
            backup=not request.incremental,
            vacuum=shrinkage,
            done=saved,
            shrunk=lambda size: journal.cap_bytes(store, run_id, size) if run_id else None,
        )

    def _to_key(self, plan: StorePlan, migration: Migration) -> Sequence[SessionPlan]:
        if revisions.KEYS in migration.revisions:
            return plan.sessions
        if not self._store.layout.constraint:
            return ()
        stale = keying.stale_sessions(self._store) if self._request.keys else set()
        return [
            session
            for session in plan.sessions
            if session.session_id in stale
            or session.live.changes
            or (self._request.incremental and session.live.read)
        ]

    def _change(self, plan: StorePlan, run_id: int | None, backup: Path | None) -> int | None:
        """Returns the number of the run, once there is one. With `run_id`, it adds to that run."""
        store, request = self._store, self._request
        if not plan.changing:
            return run_id
        run_id = run_id or journal.begin_run(
            store, request.command, backup=backup, invoked_at=self._invoked_at, started_by=request.started_by
        )
        if plan.back:
            reinsert(store, plan.back, RowState.UNPROVED, self._progress)
            journal.count_put_back(store, run_id, sum(map(len, plan.back.values())))
        for session in plan.changing:
            answers.note_real(store, session.session_id, run_id, session.live.real)
            if session.live.again or session.archive.again:
                _note_redone(store, session)
        if losing := [session for session in plan.changing if session.live.going or session.archive.going]:
            removal.remove(
                store, journal.Recorder(store, run_id), list(map(self._order, losing)), self._progress
            )
        return run_id

    def _order(self, session: SessionPlan) -> removal.Order:
        live, going = session.live, going_weight(session, self._space)
        savings = Savings(rows=going.rows, tokens=tokens(live.going_text), bytes=self._space.freed_by(going))
        return removal.Order(
            session.session_id,
            live.going,
            session.archive.going,
            session.extent.last_id,
            live.newest,
            savings,
        )


def _note_redone(store: Store, session: SessionPlan) -> None:
    """The user merges again what they had put back, so that no longer holds anything back."""
    going = {*session.live.going.ids, *session.archive.going.ids}

    def is_redone(row: Removed) -> bool:
        part = session.archive if row.archived else session.live
        all_redone = (
            row.state == RowState.UNDONE and bool(part.going) and not (part.held or part.before.spared)
        )
        return all_redone or (row.id in going and not row.stands)

    rows = filter(is_redone, journal.removed(store, session.session_id))
    journal.mark(store, session.session_id, rows, RowState.REDONE)
