"""Find, explain and reversibly merge duplicate messages in Hermes Agent's state.db.

The names in `__all__` are the whole public API. They load on first use, so that `--help` stays
quick and `append_message` needs nothing but the standard library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_dedup.append import append_message, next_turn_seq
    from hermes_dedup.commands.backups import backups
    from hermes_dedup.commands.downgrade import downgrade
    from hermes_dedup.commands.reclaim import reclaim
    from hermes_dedup.commands.repair import repair
    from hermes_dedup.commands.restore import restore
    from hermes_dedup.commands.scan import scan
    from hermes_dedup.commands.show import show
    from hermes_dedup.commands.status import status
    from hermes_dedup.commands.undo import list_runs, undo
    from hermes_dedup.commands.upgrade import upgrade
    from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse, StoreMissing
    from hermes_dedup.kinds import Kind
    from hermes_dedup.results import (
        Archive,
        Attempt,
        Backup,
        BackupList,
        Change,
        Chat,
        DowngradeResult,
        Held,
        Hindrance,
        Holder,
        KindReport,
        LargeSession,
        Merge,
        PastMerge,
        PluginState,
        Problem,
        ReclaimedSession,
        ReclaimResult,
        RepairResult,
        RestoreResult,
        Run,
        RunList,
        Savings,
        ScanResult,
        SessionReport,
        ShownRow,
        ShowResult,
        Skipped,
        Status,
        StatusResult,
        UndoResult,
        Verdict,
    )
    from hermes_dedup.store.access.write import WriteOptions
    from hermes_dedup.store.file.locate import find_stores

__version__ = "0.3.0"

__all__ = [
    "Archive",
    "Attempt",
    "Backup",
    "BackupList",
    "Change",
    "Chat",
    "DedupError",
    "DowngradeResult",
    "ErrorCode",
    "Held",
    "Hindrance",
    "Holder",
    "Kind",
    "KindReport",
    "LargeSession",
    "Merge",
    "PastMerge",
    "PluginState",
    "Problem",
    "ReclaimResult",
    "ReclaimedSession",
    "RepairResult",
    "RestoreResult",
    "Run",
    "RunList",
    "Savings",
    "ScanResult",
    "SessionReport",
    "ShowResult",
    "ShownRow",
    "Skipped",
    "Status",
    "StatusResult",
    "StoreInUse",
    "StoreMissing",
    "UndoResult",
    "Verdict",
    "WriteOptions",
    "append_message",
    "backups",
    "downgrade",
    "find_stores",
    "list_runs",
    "next_turn_seq",
    "reclaim",
    "repair",
    "restore",
    "scan",
    "show",
    "status",
    "undo",
    "upgrade",
]

_HOMES = {
    "DedupError": "errors",
    "ErrorCode": "errors",
    "Kind": "kinds",
    "StoreInUse": "errors",
    "StoreMissing": "errors",
    "WriteOptions": "store.access.write",
    "append_message": "append",
    "backups": "commands.backups",
    "downgrade": "commands.downgrade",
    "find_stores": "store.file.locate",
    "list_runs": "commands.undo",
    "next_turn_seq": "append",
    "reclaim": "commands.reclaim",
    "repair": "commands.repair",
    "restore": "commands.restore",
    "scan": "commands.scan",
    "show": "commands.show",
    "status": "commands.status",
    "undo": "commands.undo",
    "upgrade": "commands.upgrade",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'results')}"), name)
