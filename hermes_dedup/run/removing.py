"""The job of `repair`, `reclaim` and `upgrade`: each batch is planned, and is one transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from math import inf
from pathlib import Path

from hermes_dedup import revisions
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.batches import Batch, Schedule, Whole, plan_batch
from hermes_dedup.planning.plan import StorePlan, going_weight, tokens
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner, SessionPlan
from hermes_dedup.results import (
    NEWER_SCHEMA,
    Change,
    Postponement,
    Progress,
    RepairResult,
    RowState,
    Savings,
    Skipped,
    is_newer,
)
from hermes_dedup.run import room
from hermes_dedup.run.job import Receipt, Step, Work
from hermes_dedup.store import health
from hermes_dedup.store.change import removal
from hermes_dedup.store.change.reinsertion import reinsert
from hermes_dedup.store.hermes import messages, search, space, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.space import Space
from hermes_dedup.store.ledger import journal, keying, migrate, seen
from hermes_dedup.store.ledger.journal import Removed
from hermes_dedup.store.ledger.seen import Postponed, Task

_LITESTREAM = (
    "The file was not compacted, because Litestream replicates it, and that would break the replica. "
    "Hermes will use the freed space again. To compact it all the same, add --vacuum."
)
# These can be the fault of one session, which must not keep the others waiting.
_POSTPONING: dict[str, Postponement] = {
    **dict.fromkeys(
        (ErrorCode.SEARCH_DRIFTED, ErrorCode.CHECK_FAILED, ErrorCode.OUT_OF_MEMORY), Postponement.FAILED
    ),
    ErrorCode.DISK_FULL: Postponement.ROOM,
    ErrorCode.TIME_LIMIT: Postponement.TIME,
}
# Before SQLite 3.41 the check of the pages cannot be interrupted, so it starts only if it should fit.
_CHECKED_PER_SECOND = 200_000_000


class Removing:
    def __init__(
        self, store: Store, progress: Progress, request: Request, *, dry_run: bool, invoked_at: str
    ) -> None:
        self._store, self._progress, self._request, self._dry_run = store, progress, request, dry_run
        self._invoked_at = invoked_at
        self._planner = Planner(store, request)
        self._rows = messages.row_count(store) if request.incremental else None  # or else the plan has them
        self._constraint = request.keys or store.layout.constraint
        self._batches: Whole | Schedule | None = None
        self._interludes: list[Callable[[float], Step]] = []  # each is told the time that is left
        self._pages_checked = False
        self._put_aside: StorePlan | None = None  # of the next batch, which waits for that check
        self._done: list[StorePlan] = []
        self._failed: list[Skipped] = []
        self._migrations: list[str] = []
        self._notes = [NEWER_SCHEMA] * is_newer(store.layout.schema_version)
        self._run_id: int | None = None
        self._freed = self._keyed = 0

    def steps(self, left: Callable[[], float]) -> Iterator[Step]:
        """An incremental run stops at its time limit, and keeps what is done."""
        yield Step(partial(self._begin, left()), inf if self._request.incremental else None)
        assert self._batches
        while True:
            while self._interludes:
                yield self._interludes.pop(0)(left())
            if not (batch := self._batches.next(left())):
                return
            yield Step(partial(self._work, batch), batch.seconds, partial(self._recover, batch))

    def _begin(self, seconds: float) -> None:
        store, request = self._store, self._request
        if not request.incremental:
            self._batches = Whole(self._planner)
            return
        health.require_newest_indexed(store)
        self._batches = Schedule(store, self._planner.seen, seconds, archived=request.archived)
        migration = (
            migrate.for_journal(store) if self._batches.unread and seconds > 0 else migrate.Migration()
        )
        if migration.revisions and store.used() < store.size():  # the new tables would take free pages
            self._interludes.append(self._check)
        self._keep_books(
            migration.apply, journal.purge, done=partial(self._migrations.extend, migration.revisions)
        )

    def _keep_books(self, *changes: Callable[[Store], None], done: Callable[[], None] = lambda: None) -> None:
        """Outside the time limit, or a short one could keep a run from ever getting further."""

        def apply(backup: Path | None) -> None:
            for change in changes:
                change(self._store)

        self._interludes.append(lambda _: Step(lambda: Work(apply=apply, announce=False, done=done), inf))

    def _check(self, seconds: float) -> Step:
        """What a run that takes a backup always does, an incremental one does if it fits in half its time."""
        self._pages_checked = True
        fits = not self._dry_run and self._store.size() < _CHECKED_PER_SECOND * seconds / 2
        check = partial(health.require_pages, self._store) if fits else lambda: None
        return Step(check, seconds / 2, lambda error: error.code == ErrorCode.TIME_LIMIT)

    def _recover(self, batch: Batch, error: DedupError) -> bool:
        reason, self._put_aside = _POSTPONING.get(error.code), None
        if reason == Postponement.ROOM and room.is_used_up(self._store.path):
            reason = None
        if not (reason and isinstance(self._batches, Schedule)):
            error.cause += f" The steps before that are saved, as run {self._run_id}." * bool(self._run_id)
            return False
        if blamed := self._batches.failed(batch, reason):
            self._keep_books(partial(seen.postpone, tasks=blamed))
        if blamed and reason != Postponement.TIME:
            words = f"{error.cause} {error.hint}".removesuffix(".")
            self._failed += (Skipped(session_id=task.session_id, reason=words) for task in blamed)
        return True

    @cached_property
    def _space(self) -> Space:
        return space.measure(self._store)

    def _work(self, batch: Batch) -> Work | None:
        store, request, batches = self._store, self._request, self._batches
        assert batches
        migration = migrate.for_keys(store) if request.keys else migrate.Migration()
        plan, self._put_aside = self._put_aside, None
        plan = plan or plan_batch(self._planner, batch, self._progress, with_merges=self._dry_run)
        if plan.changing and isinstance(batches, Schedule) and not self._pages_checked:
            self._progress("Checking the file", 0, 0)
            self._put_aside = plan
            batches.again(batch)
            self._interludes.append(self._check)
            return None
        if plan.changing:
            triggers.require_harmless(store)
        if not request.unattended and (plan.changing or store.layout.revisions):
            migration = migrate.for_journal(store)
        to_key, vacuum = self._to_key(plan, migration), self._vacuum(plan)
        freed = self._space.freed_by(plan.going(self._space)) if plan.changing else 0
        run_id = self._run_id

        def apply(backup: Path | None) -> None:
            nonlocal run_id
            migration.apply(store)
            if store.layout.has_journal:
                with search.merging_put_off(store) if plan.changing and vacuum is not None else nullcontext():
                    run_id = self._change(plan, run_id, backup)
                keying.key_sessions(store, [session.session_id for session in to_key], self._progress)
                self._note(plan)

        def done() -> None:
            batches.done(batch)
            self._done.append(plan)
            self._migrations += migration.revisions
            self._run_id, self._freed, self._keyed = run_id, self._freed + freed, self._keyed + len(to_key)

        need = (
            room.to_remove(store, plan, to_key, self._space) if plan.changing else room.to_key(store, to_key)
        )
        return Work(
            apply=apply,
            room=need,
            drastic=bool(plan.changing) or revisions.KEYS in migration.revisions,
            backup=not request.incremental,
            announce=bool(plan.changing) or not request.incremental,
            vacuum=vacuum,
            done=done,
            shrunk=lambda size: journal.cap_bytes(store, run_id, size) if run_id else None,
        )

    def _to_key(self, plan: StorePlan, migration: migrate.Migration) -> Sequence[SessionPlan]:
        if revisions.KEYS in migration.revisions:
            return plan.sessions
        if not self._constraint:
            return ()
        stale = keying.stale_sessions(self._store) if self._request.keys else set()
        return [
            session
            for session in plan.sessions
            if session.session_id in stale
            or session.live.going
            or session.live.unproved
            or (self._request.incremental and session.live.read)
        ]

    def _vacuum(self, plan: StorePlan) -> int | None:
        store, asked = self._store, self._request.vacuum
        if asked is False:
            return None
        freed = self._space.given_back(store, plan.going(self._space))
        if not (asked or plan.changing or space.worth_compacting(freed, store.size())):
            return None
        if not asked and space.is_replicated(store):
            self._notes.append(_LITESTREAM)
            return None
        return freed

    def _change(self, plan: StorePlan, run_id: int | None, backup: Path | None) -> int | None:
        """Returns the number of the run, once there is one. With `run_id`, it adds to that run."""
        store, request = self._store, self._request
        reinsert(store, plan.unproved, RowState.UNPROVED, self._progress)
        if losing := [session for session in plan.changing if session.live.going or session.archive.going]:
            for session in (session for session in losing if session.live.again or session.archive.again):
                _note_redone(store, session)
            run_id = run_id or journal.begin_run(
                store,
                request.command,
                backup=backup,
                invoked_at=self._invoked_at,
                started_by=request.started_by,
            )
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

    def _note(self, plan: StorePlan) -> None:
        """Only what is settled counts as seen, so that whatever this run has left is offered again."""
        store, left = self._store, dict[Task, Postponed | None]()
        for session_id, extent, live, archive in plan.sessions:
            if live.unproved:  # which may have come back into the archive
                archive = archive._replace(settled=False)
            if archive.going:
                seen.archive_shrank(store, session_id, extent)
            if live.going or live.unproved:  # a survivor can take the text of its copy
                live = live._replace(
                    after=live.after._replace(text=self._planner.sieve.sent_bytes(session_id))
                )
            for task, part in ((Task(session_id, False), live), (Task(session_id, True), archive)):
                if part.read:
                    reason = Postponement.AT_RISK if part.deferred else part.obstacles and Postponement.HELD
                    left[task] = Postponed(reason, extent.last_id) if reason else None
                if part.read and part.settled:
                    self._planner.seen.note(task, part.after)
            healed = live.read and not (live.deferred or live.obstacles)
            if healed and session_id in self._planner.unconfirmed:
                journal.confirm(store, session_id)
        seen.postpone(store, left)
        if not self._request.incremental:
            journal.purge(store)

    def result(self, receipt: Receipt) -> RepairResult:
        plan, batches = StorePlan.joined(self._done), self._batches
        assert batches
        rows = plan.rows if self._rows is None else self._rows
        removed = sum(plan.by_kind.values())
        put_back = {name: len(ids) for name, ids in plan.unproved.items()}
        return RepairResult(
            **receipt.fields(*self._notes),
            rows=Change(before=rows, after=rows - removed + sum(put_back.values())),
            by_role=plan.by_role(),
            removed=removed,
            by_kind=plan.by_kind,
            merged_again=plan.total("live.again") + plan.total("archive.again"),
            put_back=put_back,
            tokens=plan.tokens(),
            sessions=plan.worst_first(at_risk=False),
            deferred=plan.worst_first(at_risk=True),
            reclaimed=tuple(sorted(plan.reclaimed, key=lambda s: s.text_bytes.after - s.text_bytes.before)),
            skipped=(*plan.skipped, *self._failed),
            held=plan.held,
            constraint=self._constraint,
            migrations=tuple(self._migrations),
            keyed_sessions=self._keyed,
            run_id=self._run_id,
            freed_bytes=self._freed,
            remaining=batches.remaining,
            passed_over=batches.passed_over,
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
