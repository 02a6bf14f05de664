"""The one place that commits: lock, check, back up, then change everything or nothing, and say which."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from hermes_dedup.errors import DedupError, ErrorCode, Interrupted
from hermes_dedup.results import (
    COMMITTING,
    SAVED,
    Change,
    Holder,
    Progress,
    ReclaimResult,
    RepairResult,
    WriteResult,
)
from hermes_dedup.store.access import backup, health, retention, room
from hermes_dedup.store.access.guard import Guard, Lookout
from hermes_dedup.store.access.lock import LockedStore, in_use_by, lock_store
from hermes_dedup.store.access.readonly import GLANCE, read_store
from hermes_dedup.store.file.failures import explained, is_drift, primary_code, search_drifted
from hermes_dedup.store.file.locate import StrPath, expand, store_at
from hermes_dedup.store.hermes import search, tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal

R = TypeVar("R", bound=WriteResult)

VERIFIED = "Verified: the file and its search indexes are sound."
PARTIAL_CHECK = (
    "The in-use check was partial, since not every process is visible from here. "
    "If a Hermes was running after all, restart it."
)
RESTART = (
    "Restart Hermes now, with `hermes gateway restart`. It started while the store was locked, "
    "and may store no messages until it is restarted."
)


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    backup: bool = True
    backup_dir: StrPath | None = None  # by default `backups`, beside the store
    wait: float = 0.0  # seconds to wait for a store in use
    vacuum: bool = False
    verify: bool = False
    time_limit: float | None = None  # seconds, the wait included
    keep_backups: int | None = None  # after a successful run, delete our older backups beyond so many

    def __post_init__(self) -> None:
        if self.keep_backups is not None and self.keep_backups < 1:
            raise ValueError("keep_backups is at least 1")

    def backup_folder(self, path: Path) -> Path:
        return backup.default_folder(path) if self.backup_dir is None else expand(self.backup_dir)


@dataclass(frozen=True)
class Work(Generic[R]):
    """A planned change, not yet made."""

    result: R  # as it will be
    apply: Callable[[Path | None], R]  # takes the backup, if there is one, and returns the result as it is
    room: int  # bytes that the transaction needs beside the store
    drastic: bool  # it removes or restores rows, or changes Hermes's tables
    freed: int = 0  # bytes by which a vacuum will then shrink the store
    vacuum: bool = False  # whatever the options say


def run(
    path: StrPath,
    plan: Callable[[Store, Progress], Work[R]],
    *,
    dry_run: bool,
    options: WriteOptions | None,
    progress: Progress,
) -> R:
    """One transaction. A dry run makes the same plan, on a read-only connection, and stops there."""

    def preview(store: Store) -> R:
        tokenizer.load_cjk(store)
        work = plan(store, progress)
        size = Change(before=store.size(), after=store.size() - work.freed) if work.vacuum else None
        return replace(work.result, file_bytes=size)

    def write(hold: Hold[R]) -> None:
        store = hold.lock()
        with hold.guard.enforced(store):
            store.inspect()
            tokenizer.load_cjk(store)
            size, work = store.size(), plan(store, hold.progress)
            vacuum = hold.options.vacuum or work.vacuum
            if vacuum:  # by then the transaction's journal is gone
                hold.require_room(room.to_vacuum(store, work.freed), with_backup=work.drastic)
            hold.require_room([(hold.path.resolve().parent, work.room)], with_backup=work.drastic)
            if work.drastic or hold.options.verify or vacuum:
                hold.progress("Checking the file", 0, 0)
                health.require_sound(store, thorough=hold.options.verify)
            if work.drastic:
                hold.back_up()

        def apply() -> R:
            result = work.apply(hold.backup)
            journal.purge(store)
            return result

        hold.transact(apply)
        if vacuum:
            hold.vacuum(size)

    path = store_at(path)
    if dry_run:
        backup.require_no_backup(path)
        return replace(read_store(path, preview), in_use_by=in_use_by(path))
    return Hold[R](path, options or WriteOptions(), progress).run(write)


class Hold(Generic[R]):
    """One run's hold on one store. It knows at every moment whether the change is saved."""

    store: LockedStore
    result: R  # of what is saved

    def __init__(self, path: Path, options: WriteOptions, progress: Progress) -> None:
        self.path, self.options = path, options
        self.guard = Guard(path, options.time_limit)
        self.progress = self.guard.watching(progress)
        self.backup: Path | None = None
        self.spare: list[Path] = []  # other backups that must not be pruned
        self.saved: bool | None = False
        self._announce = progress
        self._held = ExitStack()
        self._notes: list[str] = []
        self._warnings: list[str] = []

    def run(self, work: Callable[["Hold[R]"], None]) -> R:
        backup.require_no_backup(self.path)
        try:
            with explained(self.path), self._held:
                work(self)
            restart = self._restart()
            return self._concluded(restart, self._prune())
        except DedupError as error:
            raise self._explained(error) from error.__cause__
        except KeyboardInterrupt:
            stop = self._explained(DedupError(ErrorCode.INTERRUPTED, self.path, "Interrupted.", ""))
            raise Interrupted(stop, self._concluded(stop.restart) if self.saved else None) from None
        finally:
            # Only now, without the lock. A step that fails at every start must not fill the disk.
            if self.saved is False and self.backup:
                self.backup.unlink(missing_ok=True)

    def lock(self) -> LockedStore:
        self.store = store = lock_store(self.path, min(self.options.wait, self.guard.left))
        with ExitStack() as unwatched:
            unwatched.enter_context(closing(store))
            self.guard.lookout = Lookout(store)
            self._held.enter_context(self.guard.lookout.posted())  # it ends after the store is closed
            self._held.enter_context(unwatched.pop_all())
        backup.clear_partials(self.path, self.options.backup_folder(self.path))
        return store

    def require_room(self, needs: list[tuple[Path, int]], *, with_backup: bool) -> None:
        copy = (self.options.backup_folder(self.path), self.store.size())
        room.require(self.path, [*needs, copy] if with_backup and self.options.backup else needs)

    def note_unseen_hermes(self) -> None:
        """For a run that removes or restores rows, which such a Hermes could write back."""
        self._notes += [PARTIAL_CHECK] if self.store.unseen_hermes else []

    def back_up(self, ending: str = "") -> None:
        self.note_unseen_hermes()
        if self.options.backup:
            folder = self.options.backup_folder(self.path)
            self.backup = backup.take_backup(self.store, folder, self.progress, ending)

    def transact(self, apply: Callable[[], R], *, is_change: bool = True) -> None:
        """What only keeps our own books is no change that the user must know to be saved."""
        store = self.store
        try:
            with self.guard.enforced(store):
                store.execute("BEGIN EXCLUSIVE")
                result = self._verified(apply) if self.options.verify else self._applied(apply)
            saving = self.saving(result, lambda: not store.connection.in_transaction)
            with saving if is_change else nullcontext():
                store.execute("COMMIT")
            self.result = result
        finally:
            store.connection.rollback()

    @contextmanager
    def saving(self, result: R, is_done: Callable[[], bool]) -> Iterator[None]:
        """Around the step that makes the change last. `is_done` tells afterwards whether it got that far."""
        self.progress(COMMITTING, 0, 0)
        self.guard.check(now=True)
        failed = False
        try:
            yield
        except sqlite3.Error as error:
            failed = True
            if primary_code(error) != sqlite3.SQLITE_FULL:  # any other failure may have left it committed
                self.saved = self.saved or None
            raise
        finally:
            if not failed and is_done():
                self.result, self.saved = result, True
                self._announce(SAVED, 0, 0)

    def _applied(self, apply: Callable[[], R]) -> R:
        try:
            return apply()
        except sqlite3.Error as error:
            if not is_drift(error):
                raise
            # SQLite does not say which index it was, so check them as they were.
            self.store.connection.rollback()
            raise search_drifted(self.path, sorted(search.failing_indexes(self.store))) from error

    def _verified(self, apply: Callable[[], R]) -> R:
        failed_before = search.failing_indexes(self.store)
        result = self._applied(apply)
        self.progress("Verifying", 0, 0)
        health.require_no_worse(self.store, failed_before)
        self._notes += [] if failed_before else [VERIFIED]
        self._warnings += (
            f"The search index {name} was already out of step, or was written by another version of SQLite."
            for name in sorted(failed_before)
        )
        return result

    def vacuum(self, size_before: int) -> None:
        """The change is saved by now, so a failure is only a warning."""
        store = self.store
        try:
            with self.guard.enforced(store):
                self.progress("Vacuuming", 0, 0)
                store.release_journal()
                search.compact_indexes(store)
                store.release_journal()
                store.execute("VACUUM")
            self.result = replace(self.result, file_bytes=Change(before=size_before, after=store.size()))
            if isinstance(self.result, RepairResult | ReclaimResult) and self.result.run_id:
                journal.cap_bytes(store, self.result.run_id, max(size_before - store.size(), 0))
        except (DedupError, KeyboardInterrupt) as error:
            cause = error.cause if isinstance(error, DedupError) else "It was interrupted."
            self._warnings.append(
                f"The changes are saved, but the vacuum failed. {cause} `hermes-dedup reclaim` can do it."
            )
            if isinstance(error, KeyboardInterrupt):
                raise

    def _restart(self) -> tuple[Holder, ...]:
        """The Hermes that appeared, unless we let go in time."""
        lookout = self.guard.lookout
        return lookout.seen if lookout and (lookout.too_late or not self.guard.gave_way) else ()

    def _explained(self, error: DedupError) -> DedupError:
        error.saved, error.restart = self.saved, self._restart()
        if error.restart:
            error.cause = f"{RESTART} {error.cause}"
        return error

    def _prune(self) -> tuple[Path, ...]:
        if not (keep := self.options.keep_backups):
            return ()
        pruned = []
        try:
            with explained(self.path):
                runs, sessions = read_store(self.path, retention.lineage, patience=GLANCE)
                found = retention.listing(self.path, runs, [self.options.backup_folder(self.path)])
                spare = [*self.spare, *filter(None, [self.backup])]
                for entry in retention.prune(found, sessions, keep, spare=spare):
                    pruned.append(entry.path)
        except DedupError as error:
            self._warnings.append(f"An older backup could not be deleted. {error.cause}")
        return tuple(pruned)

    def _concluded(self, restart: tuple[Holder, ...], pruned: tuple[Path, ...] = ()) -> R:
        first, result = [RESTART] if restart else [], self.result
        return replace(
            result,
            backup=self.backup,
            backup_bytes=self.backup.stat().st_size if self.backup and self.backup.is_file() else None,
            notes=tuple(dict.fromkeys([*first, *self._notes, *result.notes, *self._warnings])),
            warnings=(*first, *self._warnings),
            pruned=pruned,
            restart=restart,
        )
