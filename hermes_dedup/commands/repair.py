"""`repair`, `reclaim` and `upgrade`: three requests, and one job."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from hermes_dedup.planning.batches import Batch, plan_batch, whole_batch
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import (
    NEWER_SCHEMA,
    Change,
    Progress,
    ReclaimResult,
    RepairResult,
    is_newer,
    no_progress,
)
from hermes_dedup.run.guard import Guard
from hermes_dedup.run.incremental import Incremental
from hermes_dedup.run.job import Receipt, Steps, WriteOptions
from hermes_dedup.run.removing import Remover
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.file import pending
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import history, migrate


class _Job:
    def __init__(
        self, store: Store, progress: Progress, request: Request, dry_run: bool, invoked_at: str
    ) -> None:
        self._store, self._progress, self._request, self._dry_run = store, progress, request, dry_run
        self._planner = Planner(store, request)
        self._remover = Remover(self._planner, progress, invoked_at)
        self._stepwise = (
            Incremental(self._planner, self._remover, self._plan) if request.incremental else None
        )
        self._backups = history.remaining_backups(store)
        self._rows = messages.row_count(store) if request.incremental else None  # or else the plan has them

    def _plan(self, batch: Batch) -> StorePlan:
        return plan_batch(self._planner, batch, self._progress, with_merges=self._dry_run)

    def steps(self, guard: Guard) -> Steps:
        if self._stepwise:
            yield from self._stepwise.steps(guard)
            return
        store, request = self._store, self._request
        with guard.enforced(store):
            batch = whole_batch(store, request)
            migration = migrate.for_keys(store) if request.keys else None
            plan = self._plan(batch)
            needs_journal = plan.changing or store.layout.revisions  # a clean store gets no table of ours
            migration = migration or (migrate.for_journal(store) if needs_journal else migrate.Migration())
            work = self._remover.work(plan, migration)
        yield work

    def result(self, receipt: Receipt) -> RepairResult:
        done, stepwise, layout = self._remover.done, self._stepwise, self._store.layout
        plan = StorePlan.joined(done.plans)
        rows, removed = plan.rows if self._rows is None else self._rows, sum(plan.by_kind.values())
        put_back = {name: len(ids) for name, ids in plan.back.items()}
        kept_real = sum(len(session.live.real) for session in plan.changing)
        fits = {session.session_id for session in plan.sessions if not session.live.unanswered}
        return RepairResult(
            **receipt.fields(*[NEWER_SCHEMA] * is_newer(layout.schema_version), *done.notes),
            rows=Change(before=rows, after=rows - removed + sum(put_back.values())),
            by_role=plan.by_role(),
            removed=removed,
            by_kind=plan.by_kind,
            merged_again=sum(session.live.again + session.archive.again for session in plan.changing),
            put_back=put_back,
            healing=plan.healing(self._backups),
            kept_real=kept_real,
            unanswered=tuple(
                dict.fromkeys(a.session_id for a in self._request.answers if a.session_id not in fits)
            ),
            tokens=plan.tokens(),
            sessions=plan.worst_first(at_risk=False),
            deferred=plan.worst_first(at_risk=True),
            reclaimed=tuple(sorted(plan.reclaimed, key=lambda s: s.text_bytes.after - s.text_bytes.before)),
            skipped=(*plan.skipped, *(stepwise.failed if stepwise else ())),
            held=plan.held,
            constraint=self._request.keys or layout.constraint,
            migrations=tuple(done.migrations),
            keyed_sessions=done.keyed_sessions,
            run_id=done.run_id if removed or kept_real else None,
            freed_bytes=done.freed_bytes,
            remaining=stepwise.schedule.remaining if stepwise else 0,
            passed_over=stepwise.schedule.passed_over if stepwise else (),
            stalled=bool(stepwise and stepwise.stalled),
        )


def remove(
    path: StrPath,
    request: Request,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    options = options or WriteOptions()
    request = replace(request, vacuum=_compaction(request, options))
    if request.likely or request.doubtful:  # "they are real" holds from the moment that it was said
        waiting = (answer for answer in pending.read(store_at(path)) if not answer.merge)
        named = request.sessions
        request = replace(request, answers=[a for a in waiting if named is None or a.session_id in named])
    if request.incremental and options.verify:
        raise ValueError("an incremental repair does not verify")
    invoked_at = options.invoked_at or datetime.now(UTC).isoformat(timespec="microseconds")
    start = partial(_Job, request=request, dry_run=dry_run, invoked_at=invoked_at)
    return perform(store_at(path), start, dry_run=dry_run, options=options, progress=progress)


def _compaction(request: Request, options: WriteOptions) -> bool | None:
    """The request has the last word. With none at all, reclaiming compacts the file if that is worth it."""
    if request.vacuum is not None:
        return request.vacuum
    if options.vacuum:
        return True
    return None if request.archived and not request.incremental else False


def repair(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    include_likely: bool = False,
    include_doubtful: bool = False,
    rows: Collection[int] = (),
    reclaim: bool = False,
    vacuum: bool | None = None,
    incremental: bool = False,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """Merge the duplicates in one store, or in these sessions of it, including merges that were undone.

    `rows` are doubtful rows to merge too, and by default select their sessions. `reclaim` adds the work of
    that command. `incremental` reads only what is new, and commits in steps.
    """
    request = Request(
        sessions=sessions,
        archived=reclaim,
        likely=include_likely,
        doubtful=include_doubtful,
        rows=rows,
        incremental=incremental,
        vacuum=vacuum,
    )
    return remove(path, request, dry_run=dry_run, options=options, progress=progress)


def reclaim(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    vacuum: bool | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> ReclaimResult:
    """Remove the archived copies in one store, or in these sessions of it, and give their space back."""
    request = Request(command="reclaim", sessions=sessions, live=False, archived=True, vacuum=vacuum)
    return ReclaimResult.of(remove(path, request, dry_run=dry_run, options=options, progress=progress))


def upgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one transaction: repair, migrate to head, and key every live message. Safe to run again."""
    request = Request(command="upgrade", keys=True)
    return remove(path, request, dry_run=dry_run, options=options, progress=progress)
