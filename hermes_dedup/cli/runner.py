"""Running one command over many stores, within one time limit."""

import gc
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from math import inf
from pathlib import Path
from typing import Any

import click

from hermes_dedup.cli import output, selection
from hermes_dedup.cli.outcome import Exit, Outcome, failed, internal, interrupted, worst
from hermes_dedup.cli.record import Record
from hermes_dedup.cli.reports import Context, View, redacted
from hermes_dedup.cli.reports.words import store_names
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.errors import DedupError, Interrupted
from hermes_dedup.results import Starter, Status
from hermes_dedup.run.job import WriteOptions
from hermes_dedup.store.file.database import READ_PATIENCE
from hermes_dedup.store.file.locate import StrPath, configured_path, find_stores, hermes_home, root_home

# A command: takes a path and `progress`; `sessions` if some were named; `dry_run` and `options` if it writes.
Call = Callable[..., object]
Backlog = Callable[[Path], int]  # how much work a store has
_GC_THRESHOLD = 100_000  # rows form no cycles, so looking for them every 700 objects is wasted time


@dataclass
class Runner:
    command: str
    view: View[Any]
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
    started_by: Starter = Starter.MANUAL
    narrow: Callable[[selection.Wanted], selection.Wanted] | None = None  # the last word on the stores
    invoked_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))
    started: float = field(default_factory=time.monotonic)
    done: dict[Path, Outcome] = field(default_factory=dict)
    left_out: dict[Path, str] | None = None  # by --served, each with the reason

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
        if not error and all(outcome.exit_code == Exit.DONE for outcome in outcomes):
            error = self.view.failure([outcome.result for outcome in outcomes if outcome.result])
        code = Exit.FAILED if error else worst(outcome.exit_code for outcome in outcomes)
        self._print(code, outcomes, error)
        return code

    def find_served(self, named: Sequence[StrPath]) -> list[Path]:
        stores, self.left_out = selection.served(named)
        return stores

    def _print(self, code: Exit, outcomes: Sequence[Outcome], error: DedupError | None) -> None:
        if self.redact:
            outcomes, error = redacted.outcomes(outcomes), redacted.error(error)
        if self.as_json:
            more: dict[str, object] = {"versions": redacted.versions()} if self.redact else {}
            if self.left_out is not None:
                more["left_out"] = [{"path": path, "reason": why} for path, why in self.left_out.items()]
            plain = [replace(o, result=o.result and self.view.plain(o.result)) for o in outcomes]
            output.print_json(self.command, code, plain, error, **more)
            return
        if self.redact:
            redacted.report(Terminal(), outcomes)
        else:
            output.print_text(self.view, self._context(outcomes), outcomes, quiet=self.quiet)
        if self.left_out and not self.quiet:
            output.print_left_out(self.left_out)
        output.print_errors(outcomes, error, writes=self._writes)

    def _context(self, outcomes: Sequence[Outcome]) -> Context:
        """A printed command must mean the same stores even if $HERMES_HOME was set for this run alone."""
        usual_home = not self.paths and not configured_path("HERMES_HOME")
        if usual_home:
            named = [word for name in self.profiles for word in ("-p", name)]
        else:
            named = [*self.paths] or [str(o.path) for o in outcomes if self.profiles] or [str(hermes_home())]
        return Context(
            command=self.command,
            selection=named,
            sessions=[word for name in self.sessions for word in ("--session", name)],
            by_profile=usual_home and all(root_home(o.path.parent) == hermes_home() for o in outcomes),
            stores=len(outcomes),
            unread=sum(bool(outcome.error) for outcome in outcomes),
        )

    @property
    def _writes(self) -> bool:
        return bool(self.options) and not self.dry_run

    def _run_all(self, call: Call, stores: Sequence[Path], backlog: Backlog | None) -> None:
        wanted = self._find_sessions(stores) if self.sessions else dict.fromkeys(stores, ())
        if self.narrow:
            wanted = self.narrow(wanted)
            self.started = time.monotonic()  # the time limit is not for the user's answers
        names, _ = store_names(stores)
        for path, ways in self._shares(list(wanted), backlog):
            arguments = {"sessions": wanted[path]} if wanted[path] else {}
            with progress_bar(Terminal(stderr=True), "store" if self.redact else names[path]) as progress:
                self._attempt(
                    path, partial(call, path, progress=progress, **arguments), self._time_left() / ways
                )

    def _shares(self, stores: list[Path], backlog: Backlog | None) -> list[tuple[Path, int]]:
        """The stores in order, each with the number by which the time that is left is divided for it.

        The least work comes first, so that its spare time passes on, and no store starves another. A run
        that must finish or roll back gets half, and one that keeps its steps an equal share.
        """
        if self._time_left() == inf or len(stores) < 2:
            return [(path, 1) for path in stores]
        queue = sorted(stores, key=backlog or _size)
        return [(path, len(queue) - n if backlog else min(len(queue) - n, 2)) for n, path in enumerate(queue)]

    def _find_sessions(self, stores: Sequence[Path]) -> selection.Wanted:
        readable = {}
        for path in stores:
            try:
                readable[path] = selection.list_sessions(path, min(READ_PATIENCE, self._time_left() / 2))
            except DedupError as error:
                self.done[path] = failed(path, error, missing_ok=self.missing_ok)
                if self._writes:
                    Record(self.command, self.started_by, path).close(self.done[path], {})
        return selection.resolve(readable, self.sessions) if readable else {}

    def _attempt(self, path: Path, work: Call, seconds: float) -> None:
        record = Record(self.command, self.started_by, path) if self._writes else None
        if self.options:
            on_event = record.follow if record else None
            options = replace(self.options, time_limit=seconds, invoked_at=self.invoked_at, on_event=on_event)
            work = partial(work, dry_run=self.dry_run, options=options)
        try:
            self.done[path] = self._succeeded(path, work())
        except DedupError as error:
            self.done[path] = failed(path, error, missing_ok=self.missing_ok)
        except Interrupted as stop:
            self.done[path] = self._succeeded(path, stop.result) if stop.result else failed(path, stop.error)
            raise
        except (Exception, KeyboardInterrupt) as error:  # the library has not said how far it had come
            cause = internal(path, error) if isinstance(error, Exception) else interrupted([], [])
            self.done[path] = replace(failed(path, cause), saved=record.saved if record else False)
            if not isinstance(error, Exception):
                raise
        finally:
            if record and (outcome := self.done.get(path)):
                fields = self.view.recorded(outcome.result) if outcome.result else {}
                record.close(outcome, {**fields, "clean": False} if self.sessions or self.narrow else fields)

    def _succeeded(self, path: Path, result: Any) -> Outcome:
        status, code = Status.OK, Exit.FOUND if self.check and self.view.found(result) else Exit.DONE
        if self.view.skipped(result):
            status, code = Status.PARTIAL, Exit.FAILED if self.view.skipping_fails else Exit.DONE
        if not self._writes:
            return Outcome(path, status, code, result)
        return Outcome(path, status, code, result, saved=result.saved, restart=result.restart)

    def _time_left(self) -> float:
        if self.dry_run or not self.options or self.options.time_limit is None:
            return inf
        return max(self.started + self.options.time_limit - time.monotonic(), 0)


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
