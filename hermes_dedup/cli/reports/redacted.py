"""`scan --redact`: a report for a public issue. It is built from a list of what may be said, and no more."""

import platform
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import hermes_dedup
from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports.diagnosis import kinds, label
from hermes_dedup.cli.reports.words import size
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError
from hermes_dedup.results import ScanResult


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
        name = Path(f"store {number}")
        result = _result(name, outcome.result) if isinstance(outcome.result, ScanResult) else None
        found.append(Outcome(name, outcome.status, outcome.exit_code, result, error(outcome.error)))
    return found


def _result(name: Path, result: ScanResult) -> ScanResult:
    return ScanResult(
        path=name,
        schema_version=result.schema_version,
        constraint=result.constraint,
        session_count=result.session_count,
        rows=result.rows,
        live_rows=result.live_rows,
        duplicates=result.duplicates,
        by_kind=result.by_kind,
        doubtful=result.doubtful,
        undone=result.undone,
        archive=result.archive,
        sessions=(),
        skipped=(),
        size_bytes=result.size_bytes,
        kinds=result.kinds,
        space=result.space,
        reclaimable_bytes=result.reclaimable_bytes,
        can_optimize_storage=result.can_optimize_storage,
    )


def report(out: Terminal, redacted: Sequence[Outcome]) -> None:
    out.say(", ".join(f"{name.replace('_', '-')} {version}" for name, version in versions().items()))
    for outcome in redacted:
        out.line()
        if not isinstance(result := outcome.result, ScanResult):
            out.say(f"{outcome.path}: {outcome.error.code if outcome.error else outcome.status}", "bold")
            continue
        constraint = f"{'with' if result.constraint else 'without'} the constraint"
        out.say(
            f"{outcome.path}: schema {result.schema_version}, {size(result.size_bytes)}, {constraint}", "bold"
        )
        out.say(
            f"Chats: {result.session_count:,}. Rows: {result.rows:,}. Live: {result.live_rows:,}. "
            f"Duplicates: {result.duplicates:,}. Doubtful: {result.doubtful:,}. Undone: {result.undone:,}. "
            f"Archived copies: {result.archive.copies:,}."
        )
        for part, filled in result.space.items():
            out.say(f"{label(part)}: {size(filled)}", indent=2)
        if result.kinds:
            kinds(out, [(kind, "") for kind in result.kinds])
