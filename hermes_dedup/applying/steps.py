"""An incremental run. Each step plans and changes a few sessions in one transaction, and all are one run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

from hermes_dedup.applying.execution import Executor
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.plan import StorePlan, plan_store
from hermes_dedup.planning.schedule import Schedule, Step
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import RepairResult
from hermes_dedup.store.access.health import require_newest_indexed
from hermes_dedup.store.access.write import Hold
from hermes_dedup.store.hermes import messages, tokenizer, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import backlog, journal, migrate


def run_in_steps(hold: Hold[RepairResult], scope: Scope) -> None:
    """At the time limit it stops, and keeps what is done."""
    store, guard, seconds = hold.lock(), hold.guard, hold.guard.left
    with guard.within(inf), guard.enforced(store):
        store.inspect()
        tokenizer.load_cjk(store)
        require_newest_indexed(store)
        rows, schedule = messages.row_count(store), Schedule(store, seconds, archived=scope.archived)
    migration = migrate.for_journal(store) if schedule and seconds > 0 else migrate.Migration()
    hold.result = StorePlan().repair_result(store, rows, dry_run=False)
    plans: list[StorePlan] = []  # of the steps that are saved

    def keep_books(*changes: Callable[[Store], None]) -> None:
        """Outside the time limit, or a short one could keep a run from ever getting further."""

        def apply() -> RepairResult:
            for change in changes:
                change(store)
            return hold.result

        with guard.within(inf):
            hold.transact(apply)

    def take(step: Step) -> None:
        with guard.enforced(store):
            plan = plan_store(planner, step.sessions, hold.progress)
            to_key = plan.sessions if store.layout.constraint else ()
            if plan.changing:
                triggers.require_harmless(store)
                hold.note_unseen_hermes()
            hold.require_room([(hold.path.resolve().parent, executor.room(plan, to_key))], with_backup=False)
        before = hold.result
        try:
            hold.transact(lambda: replace(before, run_id=executor.apply(plan, to_key, None, before.run_id)))
        finally:
            if hold.result is not before:  # also if Ctrl-C came during the commit
                plans.append(plan)
                schedule.done(step)

    try:
        keep_books(migration.apply, journal.purge)
        planner = Planner(store, scope)
        executor = Executor(planner, "repair", hold.progress)
        while step := schedule.next(guard.left):
            try:
                with guard.within(step.seconds):
                    take(step)
            except DedupError as error:
                if error.code != ErrorCode.TIME_LIMIT:
                    raise
                keep_books(partial(backlog.note, sessions=schedule.timed_out(step)))
    finally:
        whole = StorePlan(
            tuple(s for p in plans for s in p.sessions), tuple(s for p in plans for s in p.skipped)
        )
        hold.result = replace(
            whole.repair_result(store, rows, dry_run=False),
            run_id=hold.result.run_id,
            migrations=migration.revisions,
            keyed_sessions=len(whole.sessions) * store.layout.constraint,
            freed_bytes=executor.space.freed_by(whole.going) if whole.changing else 0,
            remaining=schedule.remaining,
            passed_over=schedule.passed_over,
        )
