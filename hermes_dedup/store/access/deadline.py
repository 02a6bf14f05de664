"""A time limit, noticed wherever a run reports progress and inside SQLite's long statements."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Progress
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained

# Calling into Python this often also lets a signal interrupt a long statement.
_INSTRUCTIONS = 5000


class Deadline:
    def __init__(self, path: Path, seconds: float | None) -> None:
        self._path = path
        self._end = inf if seconds is None else time.monotonic() + seconds
        self._struck = False

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def check(self) -> None:
        if self.left <= 0:
            raise self._error()

    def watching(self, progress: Progress) -> Progress:
        def watched(task: str, done: int, total: int) -> None:
            self.check()
            progress(task, done, total)

        return watched

    @contextmanager
    def enforced(self, db: Database) -> Iterator[None]:
        """A commit or a rollback belongs outside, where nothing interrupts it."""
        self.check()
        db.connection.set_progress_handler(self._strikes, _INSTRUCTIONS)
        try:
            with explained(db.path):
                yield
        except (KeyboardInterrupt, DedupError):
            if self._struck:  # whatever the interrupted statement made of it
                raise self._error() from None
            raise
        finally:
            db.connection.set_progress_handler(None, 0)

    def _strikes(self) -> bool:
        self._struck = self.left <= 0
        return self._struck

    def _error(self) -> DedupError:
        hint = "Stop Hermes, and run the command once by hand, without --time-limit."
        return DedupError(
            ErrorCode.TIME_LIMIT, self._path, "The time limit ran out, so it was rolled back.", hint
        )
