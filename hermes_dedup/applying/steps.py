"""An incremental run. Each step plans and changes a few sessions in one transaction, and all are one run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

from hermes_dedup.applying.execution import Executor
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.plan import StorePlan, plan_store
from hermes_dedup.planning.schedule import Schedule, Step
from hermes_dedup.planning.session import Planner, Scope, SessionPlan
from hermes_dedup.results import Postponement, RepairResult, Skipped
from hermes_dedup.store.access.health import require_newest_indexed
from hermes_dedup.store.access.write import Hold
from hermes_dedup.store.hermes import messages, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import backlog, journal, migrate

# These can be the fault of one session, which must not keep the others waiting.
_POSTPONING = dict.fromkeys(
    (ErrorCode.SEARCH_DRIFTED, ErrorCode.CHECK_FAILED, ErrorCode.OUT_OF_MEMORY, ErrorCode.DISK_FULL),
    Postponement.FAILED,
) | {ErrorCode.TIME_LIMIT: Postponement.TIME}


class Steps:
    def __init__(self, hold: Hold[RepairResult], *, archived: bool) -> None:
        self._hold, self._store, seconds = hold, hold.lock(), hold.guard.left
        with hold.guard.within(inf), hold.guard.enforced(self._store):
            self._store.inspect()
            tokenizer.load_cjk(self._store)
            require_newest_indexed(self._store)
            self._rows = messages.row_count(self._store)
            self._schedule = Schedule(self._store, seconds, archived=archived)
        self._migration = (
            migrate.for_journal(self._store) if self._schedule.unread and seconds > 0 else migrate.Migration()
        )
        self._executors: dict[bool, Executor] = {}
        self._saved: list[SessionPlan] = []
        self._skipped: list[Skipped] = []
        hold.result = StorePlan().repair_result(self._store, self._rows, dry_run=False)

    def run(self) -> None:
        """At the time limit it stops, and keeps what is done."""
        try:
            self._keep_books(self._migration.apply, journal.purge)
            while step := self._schedule.next(self._hold.guard.left):
                self._attempt(step)
        except DedupError as error:
            if run_id := self._hold.result.run_id:
                error.cause += f" The steps before that are saved, as run {run_id}."
            raise
        finally:
            self._hold.result = self._summary()

    def _attempt(self, step: Step) -> None:
        try:
            with self._hold.guard.within(step.seconds):
                self._take(step)
        except DedupError as error:
            if not (reason := _POSTPONING.get(ErrorCode(error.code))):
                raise
            if blamed := self._schedule.failed(step, reason):
                self._keep_books(partial(backlog.note, tasks=blamed))
            if blamed and reason == Postponement.FAILED:
                words = f"{error.cause} {error.hint}".removesuffix(".")
                self._skipped.append(Skipped(session_id=step.tasks[0].session_id, reason=words))

    def _take(self, step: Step) -> None:
        hold, store, archived = self._hold, self._store, step.tasks[0].archived
        with hold.guard.enforced(store):
            if archived not in self._executors:
                planner = Planner(store, Scope(live=not archived, archived=archived, unattended=True))
                self._executors[archived] = Executor(planner, "repair", hold.progress)
            executor, extents = (
                self._executors[archived],
                {t.session_id: self._schedule.unread[t] for t in step.tasks},
            )
            plan = plan_store(executor.planner, extents, hold.progress)
            to_key = plan.sessions if store.layout.constraint and not archived else ()
            freed = executor.vet(plan)
            if plan.changing:
                hold.note_unseen_hermes()
            hold.require_room([(hold.path.resolve().parent, executor.room(plan, to_key))], with_backup=False)
        before = hold.result

        def apply() -> RepairResult:
            return replace(
                before,
                run_id=executor.apply(plan, to_key, None, before.run_id),
                freed_bytes=before.freed_bytes + freed,
                keyed_sessions=before.keyed_sessions + len(to_key),
            )

        try:
            hold.transact(apply, is_change=bool(plan.changing))
        finally:
            if hold.result is not before:  # also if Ctrl-C came during the commit
                self._saved += plan.sessions
                self._skipped += plan.skipped
                self._schedule.done(step)

    def _keep_books(self, *changes: Callable[[Store], None]) -> None:
        """Outside the time limit, or a short one could keep a run from ever getting further."""

        def apply() -> RepairResult:
            for change in changes:
                change(self._store)
            return self._hold.result

        with self._hold.guard.within(inf):
            self._hold.transact(apply, is_change=False)

    def _summary(self) -> RepairResult:
        whole, steps = StorePlan(tuple(self._saved), tuple(dict.fromkeys(self._skipped))), self._hold.result
        return replace(
            whole.repair_result(self._store, self._rows, dry_run=False),
            run_id=steps.run_id,
            freed_bytes=steps.freed_bytes,
            keyed_sessions=steps.keyed_sessions,
            migrations=self._migration.revisions,
            remaining=self._schedule.remaining,
            passed_over=self._schedule.passed_over,
        )
