"""What ends a run early: its time limit, and a Hermes that wants the store.

Hermes 0.19 waits 2.2 s for a locked store and then runs without one, so a run must give way at once.
"""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from types import FrameType

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Holder, Progress
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained, in_use
from hermes_dedup.store.file.holders import hermes_finder
from hermes_dedup.store.hermes import gateway
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.readonly import shares_by_default, signature

_LOOK_EVERY = 0.15  # seconds
_HERMES_WAITS = 1.5  # seconds, with a margin
# Calling into Python this often also lets a signal interrupt a long statement.
_INSTRUCTIONS = 5000


class Lookout:
    """Watches for a Hermes while we hold a store, and remembers the first that it sees."""

    def __init__(self, store: Store) -> None:
        self.seen: tuple[Holder, ...] = ()
        self._store = store
        self._processes = hermes_finder(store.path)
        self._locks = [lock for lock, _ in gateway.locks(store.path)]
        self._locks_then = signature(*self._locks)
        self._clear_at = self._looked_at = time.monotonic()

    @contextmanager
    def posted(self) -> Iterator[None]:
        """A thread looks while SQLite keeps the run from doing so. One more look ends the watch."""
        over = threading.Event()

        def watch() -> None:
            with suppress(Exception):  # the run's own looks will meet it too
                while not over.wait(_LOOK_EVERY):
                    self.look()

        with suppress(RuntimeError):  # too little memory for a thread
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            over.set()
            self.look(now=True)

    def look(self, *, now: bool = False) -> tuple[Holder, ...]:
        started = time.monotonic()
        if not self.seen and (now or started > self._looked_at + _LOOK_EVERY):
            if found := tuple(self._processes() or self._gateways(now)):
                self.seen = self.seen or found
            elif not self.seen:
                self._clear_at = max(self._clear_at, started)
            self._looked_at = time.monotonic()
        return self.seen

    @property
    def too_late(self) -> bool:
        """The Hermes that was seen may have given up. A gateway takes its own lock only after trying ours."""
        return time.monotonic() > self._clear_at + _HERMES_WAITS or any(holder.lock for holder in self.seen)

    def _gateways(self, now: bool) -> list[Holder]:
        """Trying a lock could turn a starting gateway away, so wait until one has written its file."""
        before, self._locks_then = self._locks_then, signature(*self._locks)
        if not now and before == self._locks_then:
            return []
        lock = gateway.held_lock(self._store.path, self._shares_by_default)
        return [Holder(lock=str(lock))] if lock else []

    def _shares_by_default(self, path: Path) -> bool:
        """Opening our own store a second time would drop our lock."""
        if path.exists() and path.samefile(self._store.path):
            return hasattr(self._store, "layout") and self._store.layout.shares_gateway_by_default
        return shares_by_default(path)


class Guard:
    """Stops the work wherever it reports progress, inside SQLite's statements, and inside the rules."""

    def __init__(self, path: Path, seconds: float | None) -> None:
        self.lookout: Lookout | None = None
        self.gave_way = False
        self._path = path
        self._end = inf if seconds is None else time.monotonic() + seconds
        self._struck: DedupError | None = None

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    @contextmanager
    def within(self, seconds: float) -> Iterator[None]:
        """Another time limit, for a part of the run."""
        end, self._end = self._end, time.monotonic() + seconds
        try:
            yield
        finally:
            self._end = end

    def check(self, *, now: bool = False) -> None:
        if self._strikes(now=now):
            assert self._struck
            raise self._struck

    def watching(self, progress: Progress) -> Progress:
        def watched(task: str, done: int, total: int) -> None:
            progress(task, done, total)
            self.check()

        return watched

    @contextmanager
    def enforced(self, db: Database) -> Iterator[None]:
        """A commit or a rollback belongs outside, where nothing interrupts it."""
        self.check()
        db.connection.set_progress_handler(self._strikes, _INSTRUCTIONS)
        try:
            with explained(db.path), self._ticking():
                yield
        except (KeyboardInterrupt, DedupError):
            if self._struck:  # whatever the interrupted statement made of it
                raise self._struck from None
            raise
        finally:
            db.connection.set_progress_handler(None, 0)

    @contextmanager
    def _ticking(self) -> Iterator[None]:
        """The rules can take seconds over one session. They are pure, so a timer may stop them anywhere."""

        def tick(_: int, frame: FrameType | None) -> None:
            if frame and frame.f_globals.get("__name__", "").startswith("hermes_dedup.detect."):
                self.check()

        if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
            yield
            return
        handler = signal.signal(signal.SIGVTALRM, tick)
        timer = signal.setitimer(signal.ITIMER_VIRTUAL, _LOOK_EVERY / 3, _LOOK_EVERY / 3)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, *timer)
            signal.signal(signal.SIGVTALRM, handler or signal.SIG_DFL)

    def _strikes(self, *, now: bool = False) -> bool:
        self._struck = None
        if self.lookout and (seen := self.lookout.look(now=now)):
            self.gave_way = True
            self._struck = in_use(
                self._path, f"Hermes has started, or a program like it, so the run gave way: {seen[0]}."
            )
        elif self.left <= 0:
            hint = (
                "Run it once by hand, without --time-limit, while Hermes is stopped. Then start Hermes again."
            )
            self._struck = DedupError(ErrorCode.TIME_LIMIT, self._path, "The time limit ran out.", hint)
        return self._struck is not None


@contextmanager
def following(db: Database, task: str, progress: Progress) -> Iterator[None]:
    """Reports progress from inside the statements on another file, so that what ends a run ends those too."""
    stopped: list[BaseException] = []

    def report() -> bool:
        try:
            progress(task, 0, 0)
        except BaseException as stop:
            stopped.append(stop)
        return bool(stopped)

    db.connection.set_progress_handler(report, 100 * _INSTRUCTIONS)
    try:
        with explained(db.path):
            yield
    finally:
        db.connection.set_progress_handler(None, 0)
        if stopped:
            raise stopped[0]
