"""Carrying plans out, inside the caller's transaction, and what that needs and frees."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from hermes_dedup import revisions
from hermes_dedup.detect.memory import RULES
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.session import Planner, SessionPlan, tokens
from hermes_dedup.results import Postponement, Progress, ReclaimResult, RepairResult, Savings
from hermes_dedup.store.access import room
from hermes_dedup.store.access.write import Work
from hermes_dedup.store.change import removal
from hermes_dedup.store.hermes import search, space, triggers
from hermes_dedup.store.hermes.space import Space, Weight
from hermes_dedup.store.ledger import backlog, journal, judged, keying
from hermes_dedup.store.ledger.backlog import Postponed, Task
from hermes_dedup.store.ledger.migrate import Migration

R = TypeVar("R", RepairResult, ReclaimResult)

_LITESTREAM = (
    "The file was not compacted, because Litestream replicates it, and that would break the replica. "
    "Hermes will use the freed space again. To compact it all the same, add --vacuum."
)


class Executor:
    def __init__(self, planner: Planner, command: str, progress: Progress) -> None:
        self.planner = planner
        self._store, self._scope, self._command, self._progress = (
            planner.store,
            planner.scope,
            command,
            progress,
        )

    @cached_property
    def space(self) -> Space:
        return space.measure(self._store)

    def work(
        self,
        plan: StorePlan,
        result: R,
        migration: Migration,
        to_key: Sequence[SessionPlan],
        vacuum: bool | None,
    ) -> Work[R]:
        """The plan as one transaction. `vacuum` is None if the user has not said."""
        store, result = self._store, replace(result, freed_bytes=self.vet(plan))
        freed = 0 if vacuum is False else self.space.given_back(store, plan.going)
        compact = vacuum is not False and bool(plan.changing or space.worth_compacting(freed, store.size()))
        if compact and vacuum is None and space.is_replicated(store):
            compact, result = False, replace(result, notes=(_LITESTREAM,))

        def apply(backup: Path | None) -> R:
            migration.apply(store)
            with search.merging_put_off(store) if compact and plan.changing else nullcontext():
                return replace(result, run_id=self.apply(plan, to_key, backup))

        drastic = bool(plan.changing) or revisions.KEYS in migration.revisions
        return Work(result, apply, self.room(plan, to_key), drastic, freed=freed, vacuum=compact)

    def vet(self, plan: StorePlan) -> int:
        """Refuses a plan that a fork's triggers would make harmful. Returns the bytes that it frees."""
        if not plan.changing:
            return 0
        triggers.require_harmless(self._store)
        return self.space.freed_by(plan.going)

    def room(self, plan: StorePlan, to_key: Sequence[SessionPlan]) -> int:
        """The bytes that the transaction needs beside the store."""
        touched = {
            s.session_id: s.extent.rows for s in (*to_key, *(s for s in plan.changing if s.live.going))
        }
        archived = Weight.total(session.archive.going_weight for session in plan.changing)
        needed = room.to_change(self._store, sum(touched.values()))
        return needed + (
            archived.rows and room.to_discard(self._store, *archived, self.space.freed_by(archived))
        )

    def apply(
        self, plan: StorePlan, to_key: Sequence[SessionPlan], backup: Path | None, run_id: int | None = None
    ) -> int | None:
        """Returns the number of the run, once there is one. With `run_id`, it adds to that run."""
        store = self._store
        if plan.changing:
            orders = list(map(self._order, plan.changing))
            for session in plan.changing if self._scope.redo else ():
                self._forget_undone(session)
            run_id = run_id or journal.begin_run(store, self._command, backup)
            removal.remove(store, journal.Recorder(store, run_id), orders, self._progress)
        keying.key_sessions(store, [session.session_id for session in to_key], self._progress)
        if self._scope.live and revisions.JUDGED in store.layout.revisions:
            judged.record(store, RULES, {session.session_id: session.judged for session in plan.sessions})
            backlog.note(store, {Task(s.session_id, False): _left(s) for s in plan.sessions})
        if self._scope.archived:
            backlog.note_swept(
                store, {session.session_id: session.extent.last_id for session in plan.sessions}
            )
            backlog.note(store, {Task(session.session_id, True): None for session in plan.sessions})
        return run_id

    def _order(self, session: SessionPlan) -> removal.Order:
        live, going = session.live, Weight.total((session.live.going_weight, session.archive.going_weight))
        savings = Savings(rows=going.rows, tokens=tokens(live.going_text), bytes=self.space.freed_by(going))
        return removal.Order(
            session.session_id,
            live.going,
            session.archive.going,
            session.judged if live.going else -1,
            savings,
        )

    def _forget_undone(self, session: SessionPlan) -> None:
        """The user merges again what they had undone, so that no longer holds anything back."""
        for archived, part in ((False, session.live), (True, session.archive)):
            if part.going and not part.held:
                journal.forget_undone(self._store, session.session_id, archived=archived)


def _left(session: SessionPlan) -> Postponed | None:
    if session.judged == session.extent.last_id:
        return None
    return Postponed(Postponement.AT_RISK if session.deferred else Postponement.HELD, session.extent.last_id)
