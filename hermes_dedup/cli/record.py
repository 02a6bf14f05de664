"""Putting a writing run on record, so that `status` knows of it however it ends."""

import os
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import Attempt, Event, Starter, Status
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.locate import STORE_NAME

_NO_STORE = (ErrorCode.NOT_SQLITE, ErrorCode.NOT_HERMES, ErrorCode.WRONG_BACKUP)


class Record:
    """In a home, lines are written on the way too, so that even a killed run shows whether it was saved."""

    def __init__(self, command: str, started_by: Starter, path: Path) -> None:
        self._path, self._in_a_home = path, path.name == STORE_NAME
        self._entry = Attempt(
            command=command,
            started_by=started_by,
            started_at=_now(),
            ended_at=_now(),
            status=Status.UNFINISHED,
            pid=os.getpid(),
        )
        self._note(saved=False)

    @property
    def saved(self) -> bool | None:
        return self._entry.saved

    def follow(self, event: Event) -> None:
        if not self.saved:
            self._note(saved=event is Event.SAVED or None)

    def close(self, outcome: Outcome, fields: Mapping[str, Any]) -> None:
        if error := outcome.error:
            fields = {"error": error.code, "outcome": error.cause}
        entry = replace(
            self._entry,
            ended_at=_now(),
            status=outcome.status,
            saved=outcome.saved,
            restart=outcome.restart,
            **fields,
        )
        if self._in_a_home or entry.error not in _NO_STORE:
            runlog.append(self._path, entry)

    def _note(self, *, saved: bool | None) -> None:
        self._entry = replace(self._entry, saved=saved)
        if self._in_a_home:
            runlog.append(self._path, self._entry)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
