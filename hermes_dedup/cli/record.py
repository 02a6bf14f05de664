"""Putting a writing run on record, however it ends."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports import headline
from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import Attempt, Status
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.locate import STORE_NAME


def recorded(command: str, path: Path, work: Callable[[], Outcome]) -> Outcome:
    """In a home, a first line is written beforehand, so that a run that is killed shows too."""
    entry = Attempt(command=command, started_at=_now(), ended_at=_now(), status=Status.UNFINISHED)
    in_a_home = path.name == STORE_NAME
    if in_a_home:
        runlog.append(path, entry)
    try:
        outcome = work()
    except KeyboardInterrupt:
        runlog.append(
            path, replace(entry, ended_at=_now(), status=Status.FAILED, error=ErrorCode.INTERRUPTED)
        )
        raise
    entry = replace(entry, ended_at=_now(), status=outcome.status)
    if not outcome.error:
        backup = getattr(outcome.result, "backup", None)
        runlog.append(path, replace(entry, outcome=headline(outcome.result), backup=backup and str(backup)))
    elif in_a_home or outcome.error.code not in (ErrorCode.NOT_SQLITE, ErrorCode.NOT_HERMES):
        runlog.append(path, replace(entry, error=outcome.error.code, outcome=outcome.error.cause))
    return outcome


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
