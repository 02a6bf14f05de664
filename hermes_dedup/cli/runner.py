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

import click

from hermes_dedup.cli import output, selection
from hermes_dedup.cli.outcome import Exit, Outcome, failed, internal, interrupted, succeeded, worst
from hermes_dedup.cli.record import Record
from hermes_dedup.cli.reports import Request, redacted
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.errors import DedupError, Interrupted
from hermes_dedup.results import Progress, Result
from hermes_dedup.store.access.write import WriteOptions
from hermes_dedup.store.file.database import READ_PATIENCE
from hermes_dedup.store.file.locate import configured_path, find_stores, hermes_home

# A command: takes a path and `progress`; `sessions` if some were named; `dry_run` and `options` if it writes.
Call = Callable[..., Result]
Backlog = Callable[[Path], int]  # how much work a store has
_GC_THRESHOLD = 100_000  # rows form no cycles, so looking for them every 700 objects is wasted time


@dataclass
class Runner:
    command: str
    paths: Sequence[str] = ()
    profiles: Sequence[str] = ()
    sessions: Sequence[str] = ()
    options: WriteOptions | None = None  # if the command writes
    dry_run: bool = False
    as_json: bool = False
    quiet: bool = False
    redact: bool = False
    missing_ok: bool = False
    check: bool = False
    keep: int | None = None  # backups
    backup_dir: str | None = None  # the only folder in which to look for those
    confirm: Callable[[Mapping[Path, Sequence[str]]], None] | None = None  # is told the stores and sessions
    started: float = field(default_factory=time.monotonic)
    done: dict[Path, Outcome] = field(default_factory=dict)

    def run(self, call: Call, find: selection.Finder = find_stores, backlog: Backlog | None = None) -> int:
        """`backlog` is for a command that keeps what it has done when its time is up."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it, too, rolls back and tidies up
        gc.set_threshold(_GC_THRESHOLD)
        stores: list[Path] = []
        error = None
        try:
            stores = find(selection.places(self.paths, self.profiles))
            self._run_all(call, stores, backlog)
        except (click.UsageError, click.Abort):
            raise
        except DedupError as failure:
            error = failure
        except KeyboardInterrupt:
            error = interrupted(list(self.done.values()), stores)
        except Exception as failure:
            error = internal(None, failure)
        outcomes = [self.done[path] for path in stores if path in self.done]
        code = Exit.FAILED if error else worst(outcome.exit_code for outcome in outcomes)
        self._print(code, outcomes, error)
        return code

    def _print(self, code: Exit, outcomes: Sequence[Outcome], error: DedupError | None) -> None:
        if self.redact:
            outcomes, error = redacted.outcomes(outcomes), redacted.error(error)
        if self.as_json:
            more = {"versions": redacted.versions()} if self.redact else {}
            output.print_json(self.command, code, outcomes, error, **more)
            return
        if self.redact:
            redacted.report(Terminal(), outcomes)
        else:
            output.print_text(self._request(outcomes), outcomes, quiet=self.quiet)
        output.print_errors(outcomes, error, writes=self._writes)

    def _request(self, outcomes: Sequence[Outcome]) -> Request:
        """A printed command must mean the same stores even if $HERMES_HOME was set for this run alone."""
        usual_home = not self.paths and not configured_path("HERMES_HOME")
        if usual_home:
            named = [word for name in self.profiles for word in ("-p", name)]
        else:
            named = [*self.paths] or [str(o.path) for o in outcomes if self.profiles] or [str(hermes_home())]
        if self.command == "scan":
            named += (word for name in self.sessions for word in ("--session", name))
        named += ["--backup-dir", self.backup_dir] if self.backup_dir else []
        return Request(self.command, named, self.keep, by_profile=usual_home)

    @property
    def _writes(self) -> bool:
        return bool(self.options) and not self.dry_run

    def _run_all(self, call: Call, stores: Sequence[Path], backlog: Backlog | None) -> None:
        wanted = self._find_sessions(stores) if self.sessions else dict.fromkeys(stores, ())
        if self.confirm:
            self.confirm(wanted)
        for path, ways in self._shares(list(wanted), backlog):
            arguments: dict[str, object] = {"sessions": wanted[path]} if wanted[path] else {}
            if self.options:
                share = self._time_left() / ways
                arguments |= {"dry_run": self.dry_run, "options": replace(self.options, time_limit=share)}
            with progress_bar(Terminal(stderr=True)) as progress:
                self._attempt(path, partial(call, path, **arguments), progress)

    def _shares(self, stores: list[Path], backlog: Backlog | None) -> list[tuple[Path, int]]:
        """The stores in order, each with the number by which the time that is left is divided for it.

        The least work comes first, so that its spare time passes on, and no store starves another. A run
        that must finish or roll back gets half, and one that keeps its steps an equal share.
        """
        if self._time_left() == inf or len(stores) < 2:
            return [(path, 1) for path in stores]
        queue = sorted(stores, key=backlog or _size)
        return [(path, len(queue) - n if backlog else min(len(queue) - n, 2)) for n, path in enumerate(queue)]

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
