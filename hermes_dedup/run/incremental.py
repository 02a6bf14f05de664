"""The steps of an incremental run, which stops at its time limit and keeps what is done."""

from collections.abc import Callable
from functools import partial
from math import inf
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.batches import Batch, Schedule
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Postponement, Skipped
from hermes_dedup.run import room
from hermes_dedup.run.guard import Guard
from hermes_dedup.run.job import Steps, Work
from hermes_dedup.run.lock import LockedStore
from hermes_dedup.run.removing import Remover
from hermes_dedup.store import health
from hermes_dedup.store.ledger import journal, migrate, seen
from hermes_dedup.store.ledger.migrate import Migration

# These can be the fault of one session, which must not keep the others waiting.
_POSTPONING: dict[str, Postponement] = {
    ErrorCode.SEARCH_DRIFTED: Postponement.FAILED,
    ErrorCode.CHECK_FAILED: Postponement.FAILED,
    ErrorCode.OUT_OF_MEMORY: Postponement.FAILED,
    ErrorCode.DISK_FULL: Postponement.ROOM,
    ErrorCode.TIME_LIMIT: Postponement.TIME,
}
# Checking the pages of a file takes up to so many times as long as reading it from start to end.
_CHECK_PER_READ = 5


class Incremental:
    def __init__(self, planner: Planner, remover: Remover, plan: Callable[[Batch], StorePlan]) -> None:
        self._planner, self._store, self._remover, self._plan = planner, planner.store, remover, plan
        self._pages_checked = False
        self.failed: list[Skipped] = []
        self.schedule: Schedule

    def steps(self, guard: Guard) -> Steps:
        store, planner, seconds = self._store, self._planner, guard.left
        with guard.within(inf), guard.enforced(store):
            health.require_newest_indexed(store)
            self.schedule = Schedule(store, planner.seen, seconds, archived=planner.request.archived)
            migration = migrate.for_journal(store) if self.schedule.unread and seconds > 0 else Migration()
        if migration.revisions and store.used() < store.size():  # the new tables would take free pages
            self._check_pages(guard)
        yield from _notes(guard, partial(migration.apply, store), partial(journal.purge, store))
        self._remover.done.migrations += migration.revisions
        while batch := self.schedule.next(guard.left):
            yield from self._step(guard, batch)

    @property
    def stalled(self) -> bool:
        return bool(self.schedule.remaining) and not (
            self._remover.done.plans or self.failed or self.schedule.passed_over
        )

    def _step(self, guard: Guard, batch: Batch) -> Steps:
        try:
            with guard.within(batch.seconds), guard.enforced(self._store):
                work = self._remover.work(self._plan(batch), Migration(), partial(self.schedule.done, batch))
                unused = guard.left
            if work.edits_messages:
                self._check_pages(guard)
            if (lost := unused - guard.left) > 0:  # to the check, so the batch is not to blame for that
                batch = batch._replace(seconds=batch.seconds - lost)
            with guard.within(min(unused, guard.left)):
                yield work
        except DedupError as error:
            yield from self._postpone(guard, batch, error)

    def _postpone(self, guard: Guard, batch: Batch, error: DedupError) -> Steps:
        reason = _POSTPONING.get(error.code)
        if not reason or (reason == Postponement.ROOM and room.is_used_up(self._store.path)):
            if run_id := self._remover.done.run_id:
                error.cause += f" The steps before that are saved, as run {run_id}."
            raise error
        if blamed := self.schedule.failed(batch, reason):
            yield from _notes(guard, partial(seen.postpone, self._store, blamed))
        if reason != Postponement.TIME:
            words = f"{error.cause} {error.hint}".removesuffix(".")
            self.failed += (Skipped(session_id=task.session_id, reason=words) for task in blamed)

    def _check_pages(self, guard: Guard) -> None:
        """Once, and only if that fits in half the time. Before SQLite 3.41 it cannot be interrupted."""
        store, seconds = self._store, guard.left / 2
        if self._pages_checked or not isinstance(store, LockedStore):  # a dry run has no lock
            return
        self._pages_checked = True
        try:
            with guard.within(seconds), guard.enforced(store):
                if seconds == inf or store.can_be_read_within(seconds / _CHECK_PER_READ):
                    health.require_pages(store)
        except DedupError as error:
            if error.code != ErrorCode.TIME_LIMIT:
                raise


def _notes(guard: Guard, *writes: Callable[[], None]) -> Steps:
    """Our own notes are outside the time limit, or a short one could keep a run from ever getting further."""

    def apply(backup: Path | None) -> None:
        for write in writes:
            write()

    with guard.within(inf):
        yield Work(apply=apply, is_change=False)
