"""Results as text: in full, in a few words, and whether they are worth either."""

from rich.filesize import decimal

from hermes_dedup.cli.reports import archive, conversation, history, merges
from hermes_dedup.cli.reports.words import count
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import (
    DowngradeResult,
    ReclaimResult,
    RepairResult,
    RestoreResult,
    RunList,
    ScanResult,
    ShowResult,
    UndoResult,
    WriteResult,
)


def report(out: Terminal, command: str, result: object) -> None:
    match result:
        case ScanResult():
            merges.scan(out, result)
        case ShowResult():
            conversation.show(out, result)
        case RepairResult():
            (merges.upgrade if command == "upgrade" else merges.repair)(out, result)
        case ReclaimResult():
            archive.reclaim(out, result)
        case UndoResult():
            history.undo(out, result)
        case RunList():
            history.runs(out, result)
        case RestoreResult():
            history.restore(out, result)
        case DowngradeResult():
            history.downgrade(out, result)


def headline(result: object) -> str:
    """A few words, which name no chat."""
    would = "to be " if isinstance(result, WriteResult) and result.dry_run else ""
    parts: list[object] = []
    match result:
        case ScanResult():
            parts = [
                count(result.duplicates, "duplicate"),
                result.doubtful and f"{result.doubtful:,} doubtful",
                result.undone and f"{result.undone:,} undone",
                archive.worth_it(result) and f"{decimal(result.archive.copy_bytes)} to reclaim",
                result.in_use_by and "in use",
            ]
        case RepairResult():
            migrated = result.migrations and result.constraint and f"{would}migrated"
            parts = [f"{result.removed:,} {would}removed", migrated, result.deferred and "some deferred"]
        case ReclaimResult():
            size = result.file_bytes
            parts = [
                f"{result.removed:,} {would}removed",
                size and f"{decimal(size.before)} to {decimal(size.after)}",
            ]
        case UndoResult():
            parts = [f"{sum(result.restored.values()):,} {would}restored"]
        case RestoreResult():
            parts = [f"{would}restored from {result.source.name}"]
        case DowngradeResult():
            parts = [f"{would}downgraded" if result.migrations else "nothing to remove"]
        case RunList():
            parts = [count(len(result.runs), "run")]
    parts += [
        (pruned := getattr(result, "pruned", ())) and f"{count(len(pruned), 'older backup')} deleted",
        getattr(result, "held", ()) and "some held back",
        getattr(result, "skipped", ()) and "some skipped",
    ]
    return ", ".join(str(part) for part in parts if part)


def is_change(result: object) -> bool:
    """Rows or the schema changed, or would. New keys alone do not count: most starts write some."""
    match result:
        case WriteResult() if result.pruned:
            return True
        case ScanResult():
            return bool(result.duplicates)
        case RepairResult():
            return bool(result.removed or result.migrations)
        case ReclaimResult():
            return bool(result.removed or result.file_bytes)
        case UndoResult():
            return bool(result.restored)
        case DowngradeResult():
            return bool(result.migrations)
    return isinstance(result, RestoreResult)


def is_notable(result: object) -> bool:
    """The headline does not say all that there is to say."""
    if isinstance(result, ScanResult) and archive.worth_it(result):
        return True
    if isinstance(result, RepairResult) and not result.removed:  # the summary says that it was migrated
        return bool(result.deferred or result.held or result.skipped or result.warnings)
    return is_change(result) or any(
        getattr(result, name, ()) for name in ("held", "skipped", "warnings", "runs")
    )
