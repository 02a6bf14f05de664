"""The one object that `--json` prints. See docs/json.md."""

import json
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from itertools import chain

from hermes_dedup.cli.outcome import Exit, Outcome
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError, ErrorCode

VERSION = 1


def print_json(
    command: str | None, code: Exit, outcomes: Sequence[Outcome], error: DedupError | None
) -> None:
    document = {"version": VERSION, "command": command, "exit_code": code, "error": error, "stores": outcomes}
    Terminal().raw(chain(json.JSONEncoder(indent=2, default=_plain).iterencode(document), "\n"))


def print_usage_error(command: str | None, message: str) -> None:
    print_json(
        command, Exit.USAGE, [], DedupError(ErrorCode.USAGE, None, message, "See `hermes-dedup --help`.")
    )


def _plain(value: object) -> object:
    if isinstance(value, DedupError):
        return {"code": value.code, "cause": value.cause, "hint": value.hint}
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value)}
    return str(value)  # a Path
