"""Results as text. A report says what is wrong or what was done, what it costs, and what to run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar, assert_never

from hermes_dedup.cli.outcome import Outcome
from hermes_dedup.cli.reports import changes, conversation, diagnosis, history, remarks, status
from hermes_dedup.cli.reports.words import by_remark, command, count, listed, size, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import (
    BackupList,
    DowngradeResult,
    PluginResult,
    ReclaimResult,
    RepairResult,
    RestoreResult,
    RunList,
    ScanResult,
    ShowResult,
    StatusResult,
    UndoResult,
)
from hermes_dedup.store.access.write import RESTART
from hermes_dedup.store.file.locate import profile_name

T = TypeVar("T")
Written = RepairResult | ReclaimResult | UndoResult | RestoreResult | DowngradeResult


@dataclass(frozen=True)
class Request:
    """What the user asked for, as far as a report must know."""

    command: str
    selection: Sequence[str] = ()  # the words that name the stores and sessions
    keep: int | None = None
    by_profile: bool = False  # a profile's name is enough to find its store again


def report(out: Terminal, request: Request, outcomes: Sequence[Outcome]) -> None:
    """The results are all of one type."""
    results = [outcome.result for outcome in outcomes if outcome.result]

    def every(kind: type[T]) -> list[T]:
        return [result for result in results if isinstance(result, kind)]

    if not results:
        return
    match first := results[0]:
        case ScanResult():
            diagnosis.report(out, every(ScanResult), request.selection, sum(bool(o.error) for o in outcomes))
        case ShowResult():
            for shown in every(ShowResult):
                conversation.show(out, shown)
        case StatusResult():
            status.report(out, every(StatusResult), request.selection)
        case PluginResult():
            status.plugin(out, every(PluginResult))
        case RunList():
            history.runs(out, every(RunList))
        case BackupList():
            history.backups(out, every(BackupList), request.selection, keep=request.keep)
        case RepairResult() | ReclaimResult() | UndoResult() | RestoreResult() | DowngradeResult():
            written = [result for result in results if isinstance(result, Written)]
            _one(out, first) if len(outcomes) == 1 else _many(out, written)
            _closing(out, request, written)
        case _:
            assert_never(first)


def _one(out: Terminal, result: Written) -> None:
    out.line(str(result.path), "dim")
    match result:
        case RepairResult() | ReclaimResult():
            changes.report(out, result)
        case UndoResult():
            history.undo(out, result)
        case RestoreResult():
            history.restore(out, result)
        case DowngradeResult():
            history.downgrade(out, result)
        case _:
            assert_never(result)
    if result.file_bytes and not isinstance(result, changes.Removal):
        out.say(f"The file went from {size(result.file_bytes.before)} to {size(result.file_bytes.after)}.")


def _many(out: Terminal, results: Sequence[Written]) -> None:
    names, home = store_names([result.path for result in results])
    changed = list(filter(is_change, results))
    if removals := [result for result in results if isinstance(result, changes.Removal)]:
        out.say(f"{changes.verdict(removals)} in {count(len(results), 'store')}.", "bold")
    if home:
        out.line(str(home), "dim")
    for result in changed:
        saving = ""
        if isinstance(result, RepairResult) and result.tokens.before != result.tokens.after:
            saving = f"; its chats from {result.tokens.before:,} to {result.tokens.after:,} tokens"
        out.say(f"{names[result.path]}: {headline(result)}{saving}", indent=2, hang=2)
    if same := [names[result.path] for result in results if result not in changed]:
        out.say(f"Unchanged: {listed(same, 8)}.", indent=2)
    if any(isinstance(result, DowngradeResult) for result in changed):
        out.say(history.FORGETS)
    out.line()


def _closing(out: Terminal, request: Request, results: Sequence[Written]) -> None:
    """What was left, who is in the way, and how to go back."""
    names, _ = store_names([result.path for result in results])
    if repairs := [result for result in results if isinstance(result, RepairResult)]:
        changes.left(out, repairs, upgrade=request.command == "upgrade")
    remarks.held(out, [entry for result in results for entry in result.held])
    remarks.skipped(
        out, [s for r in results if isinstance(r, changes.Removal | UndoResult) for s in r.skipped]
    )
    notes = [(names[r.path], note) for r in results for note in r.notes if note != RESTART]
    for sentence in by_remark(notes) if len(results) > 1 else (note for _, note in notes):
        out.say(sentence)
    if results[0].dry_run:
        remarks.running(out, [user for result in results for user in result.in_use_by])
        out.say(
            "This was a dry run: nothing was written. To do it, stop Hermes and leave out --dry-run.", "bold"
        )
    if pruned := sum(len(result.pruned) for result in results):
        out.say(f"Deleted {count(pruned, 'older backup')}.")
    if len(results) == 1 and results[0].backup:
        out.line(f"Backup: {results[0].backup}")
    if taken := [
        r.backup_bytes for r in results if r.backup_bytes and r.file_bytes and isinstance(r, changes.Removal)
    ]:
        still = "The backup still holds" if len(taken) == 1 else "The backups still hold"
        out.say(f"{still} the old size, {size(sum(taken))}. `undo` works without that.", "yellow")
        out.line(f"Once all is well, free it: {command('backups', '--keep', 0, *request.selection)}")
    elif len(results) > 1 and any(result.backup for result in results):
        out.say("Each changed store was backed up first. `hermes-dedup backups` lists the files.")
    for result in results:
        if isinstance(result, changes.Removal) and result.run_id:
            store = ("-p", profile_name(result.path.parent)) if request.by_profile else (result.path,)
            out.line(f"To reverse it: {command('undo', '--run', result.run_id, *store)}")


def headline(result: Written) -> str:
    """A few words, which name no chat."""
    would = "to be " if result.dry_run else ""
    parts: list[object]
    match result:
        case RepairResult():
            parts = [
                f"{result.removed:,} {would}removed",
                result.migrations and result.constraint and f"{would}migrated",
                result.deferred and "some deferred",
                result.remaining and f"{count(result.remaining, 'session')} to go",
            ]
        case ReclaimResult():
            parts = [f"{result.removed:,} {would}removed"]
        case UndoResult():
            of_run = f" of run {result.run.id}" if result.run else ""
            parts = [f"{sum(result.restored.values()):,} {would}restored{of_run}"]
        case RestoreResult():
            parts = [f"{would}restored from {result.source.name}"]
        case DowngradeResult():
            parts = [f"{would}downgraded" if result.migrations else "nothing to remove"]
        case _:
            assert_never(result)
    parts += [
        result.file_bytes and f"{size(result.file_bytes.before)} to {size(result.file_bytes.after)}",
        result.pruned and f"{count(len(result.pruned), 'older backup')} deleted",
        result.held and "some held back",
        isinstance(result, changes.Removal | UndoResult) and result.skipped and "some skipped",
    ]
    return ", ".join(str(part) for part in parts if part)


def is_change(result: Written) -> bool:
    """Rows or Hermes's tables changed, or would. New keys alone do not count: most starts write some."""
    if result.pruned or result.file_bytes:
        return True
    match result:
        case RepairResult():
            return bool(result.removed or (result.migrations and result.constraint))
        case ReclaimResult():
            return bool(result.removed)
        case UndoResult():
            return bool(result.restored)
        case DowngradeResult():
            return bool(result.migrations)
        case RestoreResult():
            return True
        case _:
            assert_never(result)
