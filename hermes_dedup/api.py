"""The whole public API, which `hermes_dedup` exports. It needs only the standard library to load."""

from hermes_dedup.append import append_message as append_message, next_turn_seq as next_turn_seq
from hermes_dedup.commands.backups import backups as backups
from hermes_dedup.commands.downgrade import downgrade as downgrade
from hermes_dedup.commands.repair import reclaim as reclaim, repair as repair, upgrade as upgrade
from hermes_dedup.commands.restore import restore as restore
from hermes_dedup.commands.review import answer as answer, questions as questions
from hermes_dedup.commands.scan import scan as scan
from hermes_dedup.commands.show import show as show, show_run as show_run
from hermes_dedup.commands.status import status as status
from hermes_dedup.commands.undo import last_command as last_command, list_runs as list_runs, undo as undo
from hermes_dedup.doubts import Doubt as Doubt, Grade as Grade
from hermes_dedup.errors import (
    DedupError as DedupError,
    ErrorCode as ErrorCode,
    StoreInUse as StoreInUse,
    StoreMissing as StoreMissing,
)
from hermes_dedup.kinds import Kind as Kind
from hermes_dedup.results import (
    Archive as Archive,
    Attempt as Attempt,
    Backup as Backup,
    BackupList as BackupList,
    Change as Change,
    Chat as Chat,
    DowngradeResult as DowngradeResult,
    Healing as Healing,
    Held as Held,
    Hindrance as Hindrance,
    Holder as Holder,
    KindReport as KindReport,
    LargeSession as LargeSession,
    Merge as Merge,
    PastMerge as PastMerge,
    PluginState as PluginState,
    Problem as Problem,
    Question as Question,
    QuestionList as QuestionList,
    ReclaimedSession as ReclaimedSession,
    ReclaimResult as ReclaimResult,
    RemovedRow as RemovedRow,
    RepairResult as RepairResult,
    RestoreResult as RestoreResult,
    RowState as RowState,
    Run as Run,
    RunList as RunList,
    RunResult as RunResult,
    RunSession as RunSession,
    SavingChat as SavingChat,
    Savings as Savings,
    ScanResult as ScanResult,
    SessionReport as SessionReport,
    ShownRow as ShownRow,
    ShowResult as ShowResult,
    Skipped as Skipped,
    Status as Status,
    StatusResult as StatusResult,
    UndoResult as UndoResult,
    Verdict as Verdict,
)
from hermes_dedup.run.job import WriteOptions as WriteOptions
from hermes_dedup.store.file.locate import find_stores as find_stores
