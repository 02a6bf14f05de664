"""Running one command over many stores, within one time limit."""

import gc
import os
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

from hermes_dedup.cli import json_output, selection, text_output
from hermes_dedup.cli.outcome import Exit, Outcome, attempt, internal, interrupted, worst
from hermes_dedup.cli.record import recorded
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.commands import survey
from hermes_dedup.commands.find import list_sessions, resolve
from hermes_dedup.errors import DedupError
from hermes_dedup.store.access.write import WriteOptions
from hermes_dedup.store.file.database import READ_PATIENCE
from hermes_dedup.store.file.locate import find_stores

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
    started: float = field(default_factory=time.monotonic)

    def run(self, call: Call, find: selection.Finder = find_stores) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it, too, rolls back and tidies up
        gc.set_threshold(survey.GC_THRESHOLD)
        done: dict[Path, Outcome] = {}
        stores: list[Path] = []
        error = None
        try:
            stores = find(selection.places(self.paths, self.profiles))
            for outcome in self._outcomes(call, stores):
                done[outcome.path] = outcome
        except DedupError as failure:
            error = failure
        except KeyboardInterrupt:
            error = interrupted()
        except Exception as failure:
            error = internal(None, failure)
        outcomes = [done[path] for path in stores if path in done]
        code = Exit.FAILED if error else worst(outcome.exit_code for outcome in outcomes)
        if self.as_json:
            json_output.print_json(self.command, code, outcomes, error)
        else:
            text_output.print_text(self.command, outcomes, error, quiet=self.quiet)
        return code

    def _outcomes(self, call: Call, stores: Sequence[Path]) -> Iterator[Outcome]:
        wanted: Mapping[Path, Sequence[str]] = dict.fromkeys(stores, ())
        if self.sessions:
            readable = {}
            for path in stores:
                patience = min(READ_PATIENCE, self._time_left() / 2)
                listed = self._attempt(path, partial(list_sessions, path, patience))
                if listed.result is None:
                    yield self._on_record(path, partial(replace, listed))
                else:
                    readable[path] = listed.result
            wanted = resolve(readable, self.sessions) if readable else {}
        # Smallest first, and none but the last with all the time, so that no store starves the others.
        queue = list(wanted) if self._time_left() == inf else sorted(wanted, key=_size)
        for path in queue:
            arguments: dict[str, Any] = {"sessions": wanted[path]} if wanted[path] else {}
            if self.options:
                share = self._time_left() / (1 if path == queue[-1] else 2)
                arguments |= {"dry_run": self.dry_run, "options": replace(self.options, time_limit=share)}
            with progress_bar(Terminal(stderr=True)) as progress:
                work = partial(call, path, progress=progress, **arguments)
                outcome = self._on_record(path, partial(self._attempt, path, work))
            yield outcome

    def _time_left(self) -> float:
        if self.dry_run or not self.options or self.options.time_limit is None:
            return inf
        return max(self.started + self.options.time_limit - time.monotonic(), 0)

    def _attempt(self, path: Path, work: Callable[[], Any]) -> Outcome:
        return attempt(path, work, missing_ok=self.missing_ok, check=self.check)

    def _on_record(self, path: Path, work: Callable[[], Outcome]) -> Outcome:
        return recorded(self.command, path, work) if self.options and not self.dry_run else work()


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
