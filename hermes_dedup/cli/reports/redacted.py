"""`scan --redact`: a report for a public issue, without the fields that results.py marks as private."""

import platform
import sqlite3
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

import hermes_dedup
from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports.diagnosis import kinds, label
from hermes_dedup.cli.reports.words import size
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError
from hermes_dedup.results import PRIVATE


def versions() -> dict[str, str]:
    return {
        "hermes_dedup": hermes_dedup.__version__,
        "python": platform.python_version(),
        "sqlite": sqlite3.sqlite_version,
        "system": f"{platform.system()} {platform.release().split('-')[0]} {platform.machine()}",
    }


def error(original: DedupError | None) -> DedupError | None:
    hint = "Run it without --redact to see the cause."
    return original and DedupError(
        original.code, None, f"It failed: {original.code.replace('_', ' ')}.", hint
    )


def outcomes(originals: Sequence[Outcome]) -> list[Outcome]:
    found = []
    for number, outcome in enumerate(originals, 1):
        name, result = Path(f"store {number}"), outcome.result
        if result:
            private = (item.name for item in fields(result) if item.metadata.get(PRIVATE))
            result = replace(result, path=name, **{item: type(getattr(result, item))() for item in private})
        found.append(Outcome(name, outcome.status, outcome.exit_code, result, error(outcome.error)))
    return found


def report(out: Terminal, redacted: Sequence[Outcome]) -> None:
    out.say(", ".join(f"{name.replace('_', '-')} {version}" for name, version in versions().items()))
    for outcome in redacted:
        out.line()
        if not (result := outcome.result):
            out.say(f"{outcome.path}: {outcome.error.code if outcome.error else outcome.status}", "bold")
            continue
        constraint = f"{'with' if result.constraint else 'without'} the constraint"
        out.say(
            f"{outcome.path}: schema {result.schema_version}, {size(result.size_bytes)}, {constraint}", "bold"
        )
        out.say(
            f"Chats: {result.session_count:,}. Rows: {result.rows:,}. Live: {result.live_rows:,}. "
            f"Duplicates: {result.duplicates:,}. Doubtful: {result.doubtful:,}. Likely: {result.likely:,}. "
            f"Undone: {result.undone:,}. "
            f"Archived copies: {result.archive.copies:,}.{' Replicated by Litestream.' * result.replicated}"
        )
        for part, filled in result.space.items():
            out.say(f"{label(part)}: {size(filled)}", indent=2)
        kinds(out, [result], {})
