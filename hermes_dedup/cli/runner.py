"""Running one command over many stores, within one time limit."""

import gc
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import cast

from hermes_dedup.cli import json_output, selection, text_output
from hermes_dedup.cli.outcome import Exit, Outcome, failed, internal, interrupted, succeeded, worst
from hermes_dedup.cli.record import Record
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.errors import DedupError, Interrupted
from hermes_dedup.results import Progress, Result
from hermes_dedup.store.access.write import WriteOptions
from hermes_dedup.store.file.database import READ_PATIENCE
from hermes_dedup.store.file.locate import find_stores

# A command: takes a path and `progress`; `sessions` if some were named; `dry_run` and `options` if it writes.
Call = Callable[..., Result]
_GC_THRESHOLD = 100_000  # rows form no cycles, so looking for them every 700 objects is wasted time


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
    done: dict[Path, Outcome] = field(default_factory=dict)

    def run(self, call: Call, find: selection.Finder = find_stores) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it, too, rolls back and tidies up
        gc.set_threshold(_GC_THRESHOLD)
        stores: list[Path] = []
        error = None
        try:
            stores = find(selection.places(self.paths, self.profiles))
            self._run_all(call, stores)
        except DedupError as failure:
            error = failure
        except KeyboardInterrupt:
            error = interrupted(list(self.done.values()), stores)
        except Exception as failure:
            error = internal(None, failure)
        outcomes = [self.done[path] for path in stores if path in self.done]
        code = Exit.FAILED if error else worst(outcome.exit_code for outcome in outcomes)
        if self.as_json:
            json_output.print_json(self.command, code, outcomes, error)
        else:
            text_output.print_text(self.command, outcomes, error, quiet=self.quiet, writes=self._writes)
        return code

    @property
    def _writes(self) -> bool:
        return bool(self.options) and not self.dry_run

    def _run_all(self, call: Call, stores: Sequence[Path]) -> None:
        wanted = self._find_sessions(stores) if self.sessions else dict.fromkeys(stores, ())
        # Smallest first, and none but the last with all the time, so that no store starves the others.
        queue = list(wanted) if self._time_left() == inf else sorted(wanted, key=_size)
        for path in queue:
            arguments: dict[str, object] = {"sessions": wanted[path]} if wanted[path] else {}
            if self.options:
                share = self._time_left() / (1 if path == queue[-1] else 2)
                arguments |= {"dry_run": self.dry_run, "options": replace(self.options, time_limit=share)}
            with progress_bar(Terminal(stderr=True)) as progress:
                self._attempt(path, partial(call, path, **arguments), progress)

    def _find_sessions(self, stores: Sequence[Path]) -> Mapping[Path, Sequence[str]]:
        readable = {}
        for path in stores:
            try:
                readable[path] = selection.list_sessions(path, min(READ_PATIENCE, self._time_left() / 2))
            except DedupError as error:
                self.done[path] = failed(path, error, missing_ok=self.missing_ok)
                if self._writes:
                    Record(self.command, path).close(self.done[path])
        return selection.resolve(readable, self.sessions) if readable else {}

    def _attempt(self, path: Path, work: Call, progress: Progress) -> None:
        record = Record(self.command, path) if self._writes else None
        try:
            result = work(progress=record.following(progress) if record else progress)
            self.done[path] = succeeded(path, result, check=self.check)
        except DedupError as error:
            self.done[path] = failed(path, error, missing_ok=self.missing_ok)
        except Interrupted as stop:
            saved = cast(Result | None, stop.result)
            self.done[path] = succeeded(path, saved) if saved else failed(path, stop.error)
            raise
        except (Exception, KeyboardInterrupt) as error:  # the library has not said how far it had come
            cause = internal(path, error) if isinstance(error, Exception) else interrupted([], [])
            self.done[path] = replace(failed(path, cause), saved=record.saved if record else False)
            if not isinstance(error, Exception):
                raise
        finally:
            if record and path in self.done:
                record.close(self.done[path])

    def _time_left(self) -> float:
        if self.dry_run or not self.options or self.options.time_limit is None:
            return inf
        return max(self.started + self.options.time_limit - time.monotonic(), 0)


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
