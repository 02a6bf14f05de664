"""A run's outcomes, as one JSON object (see docs/json.md), as a report, or as only what cron should mail."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from hermes_dedup.cli.outcome import Exit, Outcome, what_is_saved
from hermes_dedup.cli.reports import Context, View
from hermes_dedup.cli.reports.words import by_remark, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import INTERNAL, Status
from hermes_dedup.store import advice

JSON_VERSION = 1


def print_json(
    command: str | None, code: Exit, outcomes: Sequence[Outcome], error: DedupError | None, **more: object
) -> None:
    head = {"version": JSON_VERSION, "command": command, "exit_code": code, "error": error}
    parts = json.JSONEncoder(indent=2, default=_plain).iterencode({**head, "stores": outcomes, **more})
    Terminal().raw(chain(parts, "\n"))


def _plain(value: object) -> object:
    if isinstance(value, DedupError):
        return {"code": value.code, "cause": value.cause, "hint": value.hint}
    if is_dataclass(value):
        return {
            item.name: getattr(value, item.name) for item in fields(value) if INTERNAL not in item.metadata
        }
    return str(value)  # a Path


def print_text(view: View[Any], context: Context, outcomes: Sequence[Outcome], *, quiet: bool) -> None:
    out, err = Terminal(), Terminal(stderr=True)
    results = [outcome.result for outcome in outcomes if outcome.result]
    warnings = [(str(o.path), advice.restart(o.path)) for o in outcomes if o.restart and not o.result]
    warnings += (
        (str(result.path), warning) for result in results if view.writes for warning in result.warnings
    )
    for sentence in by_remark(warnings) if len(outcomes) > 1 else (warning for _, warning in warnings):
        (err if quiet else out).say(sentence, "bold red")
    if results and not quiet:
        view.text(out, results, context)
    for result in results if quiet else ():
        if line := view.brief(result):
            out.line(f"{result.path}: {line}")
    for path in (outcome.path for outcome in outcomes if outcome.status == Status.MISSING):
        if not (home := path.parent if path.suffix == ".db" else path).is_dir():
            err.line(f"Warning: there is no folder {home}. Is that the home that you meant?", "yellow")
        elif not quiet:
            out.line(f"{path}: There is no store here yet; nothing to do.")


def print_left_out(reasons: Mapping[Path, str]) -> None:
    names, _ = store_names(list(reasons))
    for sentence in by_remark((names[path], f"Left out. {reason}") for path, reason in reasons.items()):
        Terminal().say(sentence)


def print_errors(outcomes: Sequence[Outcome], overall: DedupError | None, *, writes: bool) -> None:
    """Advice that several stores share is given once. After a write, the last line says what is saved."""
    err = Terminal(stderr=True)
    errors = [o.error for o in outcomes if o.error and o.error.code != ErrorCode.INTERRUPTED]
    errors = list({str(error): error for error in (*errors, *filter(None, [overall]))}.values())
    for hint in dict.fromkeys(error.hint for error in errors):
        for error in (error for error in errors if error.hint == hint):
            err.line(f"Error: {error.path or error.cause}", "bold red")
            if error.path:
                err.say(error.cause)
        err.say(hint)
    if writes and errors and not (overall and overall.code == ErrorCode.INTERRUPTED):
        some = any(outcome.saved is not False for outcome in outcomes)
        err.say(what_is_saved(outcomes, [o.path for o in outcomes]) if some else "Nothing was changed.")
