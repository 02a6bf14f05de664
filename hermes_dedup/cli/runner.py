"""Running one command over many stores: which, in what order, for how long, and with what record."""

import gc
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from hermes_dedup.cli import json_output, text_output
from hermes_dedup.cli.outcome import Exit, Outcome, attempt, interrupted, worst
from hermes_dedup.cli.reports import headline
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.commands import survey
from hermes_dedup.commands.find import list_sessions, resolve
from hermes_dedup.commands.restore import store_of
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Attempt, Status
from hermes_dedup.store.access.usage import schema_of
from hermes_dedup.store.access.write import WriteOptions
from hermes_dedup.store.file import locate, runlog
from hermes_dedup.store.hermes.gateway import would_serve

# A command: takes a path and `progress`; `sessions` if some were named; `dry_run` and `options` if it writes.
Call = Callable[..., Any]


@dataclass
class Runner:
    command: str
    paths: Sequence[str]
    profiles: Sequence[str]
    sessions: Sequence[str] = ()
    options: WriteOptions | None = None  # if the command writes
    dry_run: bool = False
    as_json: bool = False
    quiet: bool = False
    missing_ok: bool = False
    check: bool = False
    served: bool = False
    restoring: str | None = None

    def run(self, call: Call) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it, too, rolls back and tidies up
        gc.set_threshold(survey.GC_THRESHOLD)
        done: dict[Path, Outcome] = {}
        stores: list[Path] = []
        error = None
        try:
            stores = self._stores()
            for outcome in self._outcomes(call, stores):
                done[outcome.path] = outcome
        except DedupError as failure:
            error = failure
        except KeyboardInterrupt:
            error = interrupted()
        outcomes = [done[path] for path in stores if path in done]
        code = Exit.FAILED if error else worst(outcome.exit_code for outcome in outcomes)
        if self.as_json:
            json_output.print_json(self.command, code, outcomes, error)
        else:
            text_output.print_text(self.command, outcomes, error, quiet=self.quiet)
        return code

    def _stores(self) -> list[Path]:
        named: list[locate.StrPath] = [*self.paths]
        named += (locate.profile_home(name) / locate.STORE_NAME for name in self.profiles)
        if self.command == "plugin":
            return locate.find_homes(named)
        if self.restoring:
            return [locate.store_at(named[0]) if named else store_of(self.restoring)]
        if self.served:
            homes = [locate.store_at(place).parent for place in named] or [locate.hermes_home()]
            named = [store for home in homes for store in would_serve(home, schema_of)]
        return locate.find_stores(named)

    def _outcomes(self, call: Call, stores: Sequence[Path]) -> Iterator[Outcome]:
        limit = None if self.dry_run or not self.options else self.options.time_limit
        started = time.monotonic()
        wanted: Mapping[Path, Sequence[str]] = dict.fromkeys(stores, ())
        if self.sessions:
            listed = [self._attempt(path, partial(list_sessions, path)) for path in stores]
            yield from (outcome for outcome in listed if outcome.result is None)
            readable = {outcome.path: outcome.result for outcome in listed if outcome.result is not None}
            wanted = resolve(readable, self.sessions) if readable else {}
        # Smallest first, and none but the last with all the time, so that no store starves the others.
        queue = list(wanted) if limit is None else sorted(wanted, key=_size)
        for path in queue:
            arguments: dict[str, Any] = {"sessions": wanted[path]} if wanted[path] else {}
            if self.options:
                left = None if limit is None else max(limit - (time.monotonic() - started), 0)
                share = left / 2 if left and path != queue[-1] else left
                arguments |= {"dry_run": self.dry_run, "options": replace(self.options, time_limit=share)}
            with progress_bar(Terminal(stderr=True)) as progress:
                outcome = self._recorded(path, partial(call, path, progress=progress, **arguments))
            yield outcome

    def _attempt(self, path: Path, work: Callable[[], Any]) -> Outcome:
        return attempt(path, work, missing_ok=self.missing_ok, check=self.check)

    def _recorded(self, path: Path, work: Callable[[], Any]) -> Outcome:
        """A first line is written beforehand, so that a run that is killed shows too."""
        if self.dry_run or not self.options:
            return self._attempt(path, work)
        entry = Attempt(command=self.command, started_at=_now(), ended_at=_now(), status=Status.UNFINISHED)
        in_a_home = path.name == locate.STORE_NAME
        if in_a_home:
            runlog.append(path, entry)
        try:
            outcome = self._attempt(path, work)
        except KeyboardInterrupt:
            runlog.append(
                path, replace(entry, ended_at=_now(), status=Status.FAILED, error=ErrorCode.INTERRUPTED)
            )
            raise
        error, backup = outcome.error, getattr(outcome.result, "backup", None)
        if in_a_home or not (error and error.code in (ErrorCode.NOT_SQLITE, ErrorCode.NOT_HERMES)):
            ended = replace(
                entry, ended_at=_now(), status=outcome.status, error=error.code if error else None
            )
            words = error.cause if error else headline(outcome.result)
            runlog.append(path, replace(ended, outcome=words, backup=str(backup) if backup else None))
        return outcome


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
