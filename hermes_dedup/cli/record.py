"""Putting a writing run on record, so that `status` knows of it however it ends."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports import Written, headline
from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import COMMITTING, SAVED, Attempt, Progress, RepairResult, Status
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.locate import STORE_NAME

_NO_STORE = (ErrorCode.NOT_SQLITE, ErrorCode.NOT_HERMES, ErrorCode.WRONG_BACKUP)


class Record:
    """In a home, lines are written on the way too, so that even a killed run shows whether it was saved."""

    def __init__(self, command: str, path: Path) -> None:
        self._path, self._in_a_home = path, path.name == STORE_NAME
        self._entry = Attempt(
            command=command, started_at=_now(), ended_at=_now(), status=Status.UNFINISHED, pid=os.getpid()
        )
        self._note(saved=False)

    @property
    def saved(self) -> bool | None:
        return self._entry.saved

    def following(self, progress: Progress) -> Progress:
        def follow(task: str, done: int, total: int) -> None:
            if task == SAVED and not self.saved:
                self._note(saved=True)
            progress(task, done, total)
            if task == COMMITTING and not self.saved:
                self._note(saved=None)

        return follow

    def close(self, outcome: Outcome) -> None:
        entry = replace(
            self._entry, ended_at=_now(), status=outcome.status, saved=outcome.saved, restart=outcome.restart
        )
        if isinstance(result := outcome.result, Written):
            entry = replace(
                entry, outcome=headline(result), backup=str(result.backup) if result.backup else None
            )
        if isinstance(result, RepairResult):
            entry = replace(entry, remaining=result.remaining)
        if error := outcome.error:
            entry = replace(entry, error=error.code, outcome=error.cause)
        if self._in_a_home or entry.error not in _NO_STORE:
            runlog.append(self._path, entry)

    def _note(self, *, saved: bool | None) -> None:
        self._entry = replace(self._entry, saved=saved)
        if self._in_a_home:
            runlog.append(self._path, self._entry)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
