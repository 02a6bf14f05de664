"""The one place that commits: lock, prepare, transact, finish. A dry run only plans the same steps."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from math import inf
from pathlib import Path
from typing import Generic

from hermes_dedup.errors import DedupError, ErrorCode, Interrupted
from hermes_dedup.results import Change, Event, Holder, Progress
from hermes_dedup.run import backup, retention, room, vacuum
from hermes_dedup.run.guard import Guard, Lookout
from hermes_dedup.run.job import Job, R, Receipt, Steps, Work, WriteOptions
from hermes_dedup.run.lock import LockedStore, lock_store
from hermes_dedup.store import health
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file.failures import explained, is_drift, primary_code, search_drifted
from hermes_dedup.store.hermes import search, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.readonly import GLANCE, other_users, read_store

VERIFIED = "Verified: the file and its search indexes are sound."
PARTIAL_CHECK = (
    "The in-use check was partial, since not every process is visible from here. "
    "If a Hermes was running after all, restart it."
)
_UNOPENABLE = (ErrorCode.MISSING, ErrorCode.NOT_SQLITE, ErrorCode.DAMAGED)
_UNREADABLE = (*_UNOPENABLE, ErrorCode.NOT_HERMES, ErrorCode.HOT_JOURNAL)

Start = Callable[[Store, Progress], Job[R]]
# For a store that cannot be read. It gets that if SQLite could at least lock it.
Rescue = Callable[[Store | None, Progress], Job[R]]


def perform(
    path: Path,
    start: Start[R],
    *,
    dry_run: bool,
    options: WriteOptions,
    progress: Progress,
    rescue: Rescue[R] | None = None,
    spare: Collection[Path] = (),
) -> R:
    """`spare` are backups that must not be pruned."""
    backup.require_no_backup(path)
    with advising(path):
        if dry_run:
            return _preview(path, start, rescue, options, progress)
        return _Run(path, options, progress, start, rescue, spare).perform()


def _take(steps: Steps, do: Callable[[Work], None]) -> None:
    with closing(steps), suppress(StopIteration):
        work = next(steps)
        while True:
            try:
                do(work)
            except DedupError as error:
                work = steps.throw(error)
            else:
                work = next(steps)


def _preview(
    path: Path, start: Start[R], rescue: Rescue[R] | None, options: WriteOptions, progress: Progress
) -> R:
    warnings: list[str] = []

    def plan(store: Store) -> tuple[Job[R], Change | None]:
        tokenizer.load_cjk(store)
        job, sizes = start(store, progress), []

        def pretend(work: Work) -> None:
            try:
                _require_room(path, store, work, options)
            except DedupError as error:
                warnings[:] = [f"There is too little room. {error.cause} {error.hint}"]
            work.done()
            if work.vacuum is not None:
                sizes.append(Change(before=store.size(), after=store.size() - work.vacuum))

        _take(job.steps(Guard(path, None)), pretend)
        return job, next(iter(sizes), None)

    try:
        job, size = read_store(path, plan)
    except DedupError as error:
        if not rescue or error.code not in _UNREADABLE:
            raise
        job, size = rescue(None, progress), None
    holders = tuple(other_users(path).found)
    return job.result(
        Receipt(path=path, dry_run=True, file_bytes=size, holders=holders, warnings=tuple(warnings))
    )


def _require_room(path: Path, store: Store | None, work: Work, options: WriteOptions) -> None:
    copy = (
        [(options.backup_folder(path), store.size())]
        if store and work.needs_backup and options.backup
        else []
    )
    if store and work.vacuum is not None:  # by then the transaction's journal is gone
        room.require(path, vacuum.room_for(store, work.vacuum), copy, vacuum=True)
    room.require(path, [(path.resolve().parent, work.room)], copy)


class _Run(Generic[R]):
    """It knows at every moment whether the change is saved."""

    def __init__(
        self,
        path: Path,
        options: WriteOptions,
        progress: Progress,
        start: Start[R],
        rescue: Rescue[R] | None,
        spare: Collection[Path],
    ) -> None:
        self._path, self._options, self._spare = path, options, spare
        self._start, self._rescue = start, rescue
        self._guard = Guard(path, options.time_limit)
        self._progress = self._guard.watching(progress)
        self._store: LockedStore | None = None
        self._saved: bool | None = False
        self._backup: Path | None = None
        self._file_bytes: Change | None = None
        self._notes: list[str] = []
        self._warnings: list[str] = []

    def perform(self) -> R:
        job = None
        try:
            with explained(self._path), ExitStack() as held:
                job = self._lock(held)
                _take(job.steps(self._guard), self._do)
            return job.result(self._finish(prune=True))
        except DedupError as error:
            error.saved, error.restart = self._saved, self._restart()
            raise
        except KeyboardInterrupt:
            stop = DedupError(ErrorCode.INTERRUPTED, self._path, "Interrupted.", "")
            stop.saved, stop.restart = self._saved, self._restart()
            raise Interrupted(
                stop, job.result(self._finish(prune=False)) if job and self._saved else None
            ) from None
        finally:
            # Only now, without the lock. A step that fails at every start must not fill the disk.
            if self._saved is False and self._backup:
                self._backup.unlink(missing_ok=True)

    def _lock(self, held: ExitStack) -> Job[R]:
        try:
            self._store = store = lock_store(self._path, min(self._options.wait, self._guard.left))
            with ExitStack() as unwatched:
                unwatched.enter_context(closing(store))
                self._guard.lookout = Lookout(store)
                held.enter_context(self._guard.lookout.posted())  # it ends after the store is closed
                held.enter_context(unwatched.pop_all())
            backup.clear_partials(self._path, self._options.backup_folder(self._path))
            with self._guard.within(inf), self._guard.enforced(store):  # with no time left, it still reports
                store.inspect()
                tokenizer.load_cjk(store)
                return self._start(store, self._progress)
        except DedupError as error:
            if not self._rescue or error.code not in (_UNREADABLE if self._store else _UNOPENABLE):
                raise
        return self._rescue(self._store, self._progress)

    def _do(self, work: Work) -> None:
        with self._guard.enforced(self._store) if self._store else nullcontext():
            size = self._store.size() if self._store else 0
            self._prepare(work)
        self._transact(work)
        if work.vacuum is not None and self._store:
            self._vacuum(self._store, work, size)

    def _prepare(self, work: Work) -> None:
        """Room, soundness and a backup, in that order."""
        store, options = self._store, self._options
        _require_room(self._path, store, work, options)
        if not store:
            return
        if not work.replace and (work.needs_backup or options.verify or work.vacuum is not None):
            self._progress("Checking the file", 0, 0)
            health.require_sound(store, thorough=options.verify)
        if work.edits_messages and store.unseen_hermes:
            self._notes.append(PARTIAL_CHECK)
        if work.needs_backup and options.backup:
            folder, ending = options.backup_folder(self._path), backup.BEFORE_RESTORE if work.replace else ""
            self._backup = backup.take_backup(store, folder, self._progress, ending)

    def _transact(self, work: Work) -> None:
        if work.replace:
            self._backup = work.replace(lambda is_done: self._saving(work, is_done)) or self._backup
            return
        store = self._store
        assert store
        change = self._verified if self._options.verify else self._applied
        try:
            with self._guard.enforced(store):
                store.execute("BEGIN EXCLUSIVE")
                change(store, work)
                room.require_for_commit(store)
            with self._saving(work, lambda: not store.connection.in_transaction):
                store.execute("COMMIT")
        finally:
            if store.connection.in_transaction:
                store.connection.rollback()
            store.release_journal()

    @contextmanager
    def _saving(self, work: Work, is_done: Callable[[], bool]) -> Iterator[None]:
        tell = self._options.on_event if work.is_change else None
        if work.is_change:
            self._progress("Committing", 0, 0)
            self._guard.check(now=True)
        if tell:
            tell(Event.COMMITTING)
        failed = False
        try:
            yield
        except sqlite3.Error as error:
            failed = True
            if work.is_change and primary_code(error) != sqlite3.SQLITE_FULL:
                self._saved = self._saved or None  # it may be committed all the same
            raise
        finally:
            if not failed and is_done():
                self._saved = work.is_change or self._saved
                work.done()
                if tell:
                    tell(Event.SAVED)

    def _applied(self, store: Store, work: Work) -> None:
        try:
            work.apply(self._backup)
        except sqlite3.Error as error:
            if not is_drift(error):
                raise
            store.connection.rollback()  # SQLite does not say which index it was, so check them as they were
            raise search_drifted(self._path, sorted(search.failing_indexes(store))) from error

    def _verified(self, store: Store, work: Work) -> None:
        failed_before = search.failing_indexes(store)
        self._applied(store, work)
        self._progress("Verifying", 0, 0)
        health.require_no_worse(store, failed_before)
        self._notes += [] if failed_before else [VERIFIED]
        self._warnings += (
            f"The search index {name} was already out of step, or was written by another version of SQLite."
            for name in sorted(failed_before)
        )

    def _vacuum(self, store: Store, work: Work, size_before: int) -> None:
        """The change is saved by now, so a failure is only a warning."""
        try:
            with self._guard.enforced(store):
                self._progress("Vacuuming", 0, 0)
                vacuum.compact(store)
            self._file_bytes = Change(before=size_before, after=store.size())
            work.shrunk(max(size_before - store.size(), 0))
        except (DedupError, KeyboardInterrupt) as error:
            cause = error.cause if isinstance(error, DedupError) else "It was interrupted."
            self._warnings.append(
                f"The changes are saved, but the vacuum failed. {cause} `hermes-dedup reclaim` can do it."
            )
            if isinstance(error, KeyboardInterrupt):
                raise

    def _restart(self) -> tuple[Holder, ...]:
        """The Hermes that appeared, unless we let go in time."""
        lookout = self._guard.lookout
        return lookout.seen if lookout and (lookout.too_late or not self._guard.gave_way) else ()

    def _finish(self, *, prune: bool) -> Receipt:
        restart, pruned = self._restart(), []
        try:
            if prune and (keep := self._options.keep_backups):
                with explained(self._path):
                    lineage = read_store(self._path, retention.lineage, patience=GLANCE)
                    found = retention.listing(self._path, lineage, [self._options.backup_folder(self._path)])
                    spare = [*self._spare, *filter(None, [self._backup])]
                    for entry in retention.prune(found, lineage, keep, spare=spare):
                        pruned.append(entry.path)
        except DedupError as error:
            self._warnings.append(f"An older backup could not be deleted. {error.cause}")
        return Receipt(
            path=self._path,
            saved=bool(self._saved),
            backup=self._backup,
            file_bytes=self._file_bytes,
            restart=restart,
            notes=tuple(dict.fromkeys(self._notes)),
            warnings=tuple(self._warnings),
            pruned=tuple(pruned),
        )
