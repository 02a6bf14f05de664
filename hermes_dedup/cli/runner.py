"""Running one command over many stores: failures, the summary, the JSON object and the exit code."""

import gc
import json
import signal
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

from hermes_dedup.cli import reports
from hermes_dedup.cli.terminal import Terminal, progress_bar
from hermes_dedup.commands.find import match_sessions, resolve_prefixes
from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse, StoreMissing
from hermes_dedup.results import RepairResult, ScanResult, Status, UndoResult
from hermes_dedup.store.file.locate import find_stores

JSON_VERSION = 1

Call = Callable[..., Any]  # a command: takes a path, `progress`, and `sessions` if some were named


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    DUPLICATES = 3
    IN_USE = 4


_WORST_FIRST = (Exit.FAILED, Exit.IN_USE, Exit.DUPLICATES, Exit.DONE)


@dataclass(frozen=True)
class Outcome:
    path: Path
    status: Status
    exit_code: Exit
    result: Any = None
    error: DedupError | None = None


@dataclass
class Runner:
    command: str
    paths: Sequence[str]
    as_json: bool = False
    missing_ok: bool = False
    check: bool = False
    out: Terminal = field(default_factory=Terminal)
    err: Terminal = field(default_factory=partial(Terminal, stderr=True))

    def run(self, call: Call, render: Callable[[Terminal, Any], None], prefixes: Sequence[str] = ()) -> int:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it, too, rolls back and tidies up
        gc.set_threshold(100_000)  # rows form no cycles, so looking for them every 700 objects is wasted time
        outcomes: list[Outcome] = []
        error = None
        try:
            for outcome in self._outcomes(call, prefixes):
                outcomes.append(outcome)
                if not self.as_json:
                    self._print(outcome, render, first=len(outcomes) == 1)
        except DedupError as failure:
            error = failure
        except KeyboardInterrupt:
            hint = "Each store is either as it was or wholly done; run the command again."
            error = DedupError(ErrorCode.INTERRUPTED, None, "Interrupted.", hint)
        codes = [Exit.FAILED if error else Exit.DONE, *(outcome.exit_code for outcome in outcomes)]
        code = min(codes, key=_WORST_FIRST.index)
        if self.as_json:
            _print_json(self.command, code, outcomes, error)
            return code
        if len(outcomes) > 1:
            self._summarise(outcomes)
        if error:
            self._complain(error)
        return code

    def _outcomes(self, call: Call, prefixes: Sequence[str]) -> Iterator[Outcome]:
        stores: Mapping[Path, Sequence[str] | None] = dict.fromkeys(find_stores(self.paths))
        if prefixes:
            matches = {path: self._attempt(path, partial(match_sessions, path, prefixes)) for path in stores}
            yield from (outcome for outcome in matches.values() if outcome.result is None)
            readable = {
                path: outcome.result for path, outcome in matches.items() if outcome.result is not None
            }
            stores = resolve_prefixes(readable, prefixes) if readable else {}
        for path, sessions in stores.items():
            on_store = partial(call, path, sessions=sessions) if sessions else partial(call, path)
            with progress_bar(self.err) as progress:
                outcome = self._attempt(path, partial(on_store, progress=progress))
            yield outcome

    def _attempt(self, path: Path, work: Callable[[], Any]) -> Outcome:
        try:
            result = work()
        except StoreInUse as error:
            return Outcome(path, Status.IN_USE, Exit.IN_USE, error=error)
        except DedupError as error:
            if self.missing_ok and isinstance(error, StoreMissing):
                return Outcome(path, Status.MISSING, Exit.DONE)
            return Outcome(path, Status.FAILED, Exit.FAILED, error=error)
        except Exception as error:  # a bug: its message could quote a conversation, so that is not shown
            cause = f"hermes-dedup failed unexpectedly ({type(error).__name__} at {_last_own_line(error)})."
            hint = "The store is either as it was or wholly done. Please report this."
            return Outcome(
                path, Status.FAILED, Exit.FAILED, error=DedupError(ErrorCode.INTERNAL, path, cause, hint)
            )
        if isinstance(result, ScanResult | RepairResult) and result.skipped:
            return Outcome(path, Status.PARTIAL, Exit.FAILED, result)
        if isinstance(result, UndoResult) and result.skipped:
            return Outcome(path, Status.PARTIAL, Exit.DONE, result)
        found = self.check and isinstance(result, ScanResult) and result.duplicates
        return Outcome(path, Status.OK, Exit.DUPLICATES if found else Exit.DONE, result)

    def _print(self, outcome: Outcome, render: Callable[[Terminal, Any], None], *, first: bool) -> None:
        if not first:
            self.out.line()
        if outcome.error:
            self._complain(outcome.error)
            return
        self.out.line(str(outcome.path), "bold")
        if outcome.result is None:
            self.out.say("There is no store here yet; nothing to do.")
        else:
            render(self.out, outcome.result)

    def _complain(self, error: DedupError) -> None:
        self.err.line(f"Error: {error.path or error.cause}", "bold red")
        self.err.say(f"{error.cause} {error.hint}" if error.path else error.hint)

    def _summarise(self, outcomes: Sequence[Outcome]) -> None:
        def detail(outcome: Outcome) -> str:
            if outcome.error:
                return (
                    "left as it was"
                    if outcome.status == Status.IN_USE
                    else outcome.error.code.replace("_", " ")
                )
            return reports.headline(outcome.result)

        self.out.line()
        self.out.line("Summary", "bold")
        rows = [
            (outcome.status.replace("_", " "), detail(outcome), str(outcome.path)) for outcome in outcomes
        ]
        self.out.table(("Status", "Outcome", "Store"), rows)


def _last_own_line(error: Exception) -> str:
    package = Path(__file__).parents[1]
    places = [
        (Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    file, line = [place for place in places if place[0].is_relative_to(package)][-1]
    return f"{file.relative_to(package.parent).as_posix()}:{line}"


def print_usage_error(command: str | None, message: str) -> None:
    _print_json(
        command, Exit.USAGE, [], DedupError(ErrorCode.USAGE, None, message, "See `hermes-dedup --help`.")
    )


def _print_json(
    command: str | None, code: Exit, outcomes: Sequence[Outcome], error: DedupError | None
) -> None:
    document = {
        "version": JSON_VERSION,
        "command": command,
        "exit_code": code,
        "error": error,
        "stores": outcomes,
    }
    Terminal().raw(json.dumps(document, indent=2, default=_plain))


def _plain(value: object) -> object:
    if isinstance(value, DedupError):
        return {"code": value.code, "cause": value.cause, "hint": value.hint}
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value)}
    return str(value)  # a Path
