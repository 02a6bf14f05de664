"""`status`: one line for each store, and the next command."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from rich.filesize import decimal

from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports.words import by_remark, command, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import Attempt, Holder, Status, StatusResult
from hermes_dedup.store.access.write import RESTART

_HEADER = ("Size", "Schema", "Unique", "Held by", "Last run", "Undone", "Backups")
_NO_END = "The run is still at work, or was stopped."
_LEGEND = (
    "Unique: has the constraint. Last run: how it ended, and how long ago. "
    "Undone: copies that `undo` put back."
)
_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def report(out: Terminal, outcomes: Sequence[Outcome]) -> None:
    if not outcomes:
        return
    if any(isinstance(o.result, StatusResult) and o.result.restart for o in outcomes):
        out.say(RESTART, "bold red")
    names, where = store_names([outcome.path for outcome in outcomes])
    if where:
        out.line(str(where), "bold")
    rows = [
        (names[o.path], *(_cells(o.result) if isinstance(o.result, StatusResult) else _without_result(o)))
        for o in outcomes
    ]
    out.table(("Profile" if where else "Store", *_HEADER), rows, numbers=(1, 2, 6), tight=True)
    results: list[StatusResult] = [
        outcome.result for outcome in outcomes if isinstance(outcome.result, StatusResult)
    ]
    out.say(_LEGEND, "dim")
    troubled = [
        (result, result.last_run) for result in results if result.last_run and _failed(result.last_run)
    ]
    for sentence in by_remark((names[result.path], run.outcome or _NO_END) for result, run in troubled):
        out.say(sentence, "yellow")
    if step := _next_step(results, where):
        out.line(f"Next: {step}", "bold")


def _next_step(results: Sequence[StatusResult], home: Path | None) -> str | None:
    def on(verb: str, chosen: Sequence[StatusResult]) -> str:
        return command(
            verb, *([home] if home and len(chosen) == len(results) > 1 else [r.path for r in chosen])
        )

    failed = {r.path: r.last_run.command for r in results if r.last_run and _worth_another_try(r.last_run)}
    stop = "hermes gateway stop && " if any(r.in_use_by for r in results if r.path in failed) else ""
    if upgrades := [result for result in results if failed.get(result.path) == "upgrade"]:
        return stop + on("upgrade", upgrades)
    if failed:  # without its options, such as --session, the command could do more than was meant
        return f"{'stop Hermes, and ' if stop else ''}run your {next(iter(failed.values()))} command again."
    untried = [result for result in results if not result.last_run]
    return on("scan", untried) if untried else None


def _cells(result: StatusResult) -> tuple[str, ...]:
    backups = (
        result.backups and f"{len(result.backups)} ({decimal(sum(b.size_bytes for b in result.backups))})"
    )
    return (
        decimal(result.size_bytes),
        str(result.schema_version or "?"),
        {True: "yes", False: "no", None: "?"}[result.constraint],
        _holder(result.holders[0]) if result.holders else "-",
        _last_run(result.last_run) if result.last_run else "never",
        f"{result.undone:,}" if result.undone else "-",
        backups or "-",
    )


def _without_result(outcome: Outcome) -> tuple[str, ...]:
    return ("", "", "", "", outcome.error.code.replace("_", " ") if outcome.error else "no store yet", "", "")


def _holder(holder: Holder) -> str:
    return f"pid {holder.pid}" if holder.pid else "gateway" if holder.lock else "a program"


def _failed(run: Attempt) -> bool:
    return run.status in (Status.FAILED, Status.IN_USE, Status.UNFINISHED)


def _worth_another_try(run: Attempt) -> bool:
    passing = (None, ErrorCode.IN_USE, ErrorCode.TIME_LIMIT, ErrorCode.INTERRUPTED, ErrorCode.DISK_FULL)
    return _failed(run) and run.error in passing and run.saved is False


def _last_run(run: Attempt) -> str:
    ending = "timed out" if run.error == ErrorCode.TIME_LIMIT else run.status.replace("in_use", "refused")
    try:
        age = (datetime.now(UTC) - datetime.fromisoformat(run.ended_at)).total_seconds()
    except (ValueError, TypeError):
        return f"{run.command} {ending}"
    ago = next((f"{age // seconds:.0f}{unit}" for unit, seconds in _UNITS if age >= seconds), "0s")
    return f"{run.command} {ending} {ago}"
