"""What the commands return. `--json` prints these as they are, so they only ever gain fields."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from pathlib import Path

Progress = Callable[[str, int, int], None]  # what is being done, how much is done, how much there is

# Two of its tasks mark the point of no return. Between them, a run that is killed may have saved its change.
COMMITTING, SAVED = "Committing", "Saved"


def no_progress(task: str, done: int, total: int) -> None:
    """The default `Progress`."""


class Status(StrEnum):
    """How a command ended on one store."""

    OK = auto()
    PARTIAL = auto()
    MISSING = auto()
    IN_USE = auto()
    FAILED = auto()
    UNFINISHED = auto()  # only in the record of runs: it is still at work, or it was killed


class Verdict(StrEnum):
    STAYS = auto()
    GOES = auto()
    DOUBTFUL = auto()
    UNDONE = auto()
    HELD = auto()


class Hindrance(StrEnum):
    TOKENIZER = auto()  # another version of SQLite indexed the row, and read it differently
    REFERENCED = auto()  # a foreign key refers to the row


class Postponement(StrEnum):
    """Why an unattended run has left a session."""

    TIME = auto()  # it did not fit in the time limit
    FAILED = auto()
    AT_RISK = auto()
    HELD = auto()


class PluginState(StrEnum):
    NOT_INSTALLED = auto()
    NOT_ENABLED = auto()
    OUTDATED = auto()
    BROKEN = auto()  # the executable that it runs is gone
    READY = auto()


class Problem(StrEnum):
    """What needs a person."""

    RESTART = auto()
    PLUGIN = auto()
    LAST_RUN = auto()
    PASSED_OVER = auto()


@dataclass(frozen=True, kw_only=True)
class Held:
    """Rows that were left as they are, since changing them would damage the object `name`."""

    session_id: str
    rows: int
    reason: Hindrance
    name: str


@dataclass(frozen=True, kw_only=True)
class Holder:
    """Somebody who uses a store: a gateway that holds its `lock`, or a process that has it open."""

    pid: int | None = None
    name: str | None = None
    lock: str | None = None

    def __str__(self) -> str:
        if self.lock:
            return f"a Hermes gateway holds {self.lock}"
        if self.pid == os.getpid():
            return "this process has it open"
        return f"process {self.pid} ({self.name}) has it open" if self.pid else "another program has it open"


@dataclass(frozen=True, kw_only=True)
class Change:
    before: int
    after: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Merge:
    """Row `remove` goes, and row `keep` holds its message."""

    keep: int
    remove: int
    kind: str


@dataclass(frozen=True, kw_only=True)
class Skipped:
    session_id: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Chat:
    """A session, and how its user knows it. The title is untrusted text."""

    session_id: str
    title: str | None = None
    platform: str | None = None
    last_activity: str | None = None  # ISO 8601


@dataclass(frozen=True, kw_only=True)
class SessionReport(Chat):
    """A session with duplicates, or with doubtful, undone or held rows."""

    rows: int  # live rows, without session_meta
    messages: int  # of those, how many a merge leaves
    by_kind: dict[str, int]
    doubtful: int
    undone: int
    tokens_saved: int  # an estimate, per request
    transcript_messages: int | None
    at_risk: bool  # once merged, this Hermes can lose the session's later messages
    merges: tuple[Merge, ...] = ()  # only in a dry run
    held: int = 0
    tokens: int = 0  # an estimate of all its live rows

    @property
    def duplicates(self) -> int:
        return self.rows - self.messages


@dataclass(frozen=True, kw_only=True)
class Archive:
    """Rows that Hermes archived on purpose. The model does not see them."""

    rows: int = 0
    copies: int = 0  # what `reclaim` would remove
    copy_bytes: int = 0  # an estimate of what they fill, with their share of the search indexes


@dataclass(frozen=True, kw_only=True)
class KindReport:
    kind: str
    rows: int
    newest: str | None  # when its newest copy was written; ISO 8601
    fixed_in: str | None  # the Hermes version


@dataclass(frozen=True, kw_only=True)
class LargeSession(Chat):
    size_bytes: int  # an estimate, with its share of the search indexes


@dataclass(frozen=True, kw_only=True)
class ScanResult:
    path: Path
    schema_version: int | None
    constraint: bool
    session_count: int
    rows: int
    live_rows: int
    duplicates: int
    by_kind: dict[str, int]
    doubtful: int
    undone: int
    archive: Archive
    sessions: tuple[SessionReport, ...]  # worst first
    skipped: tuple[Skipped, ...]
    size_bytes: int = 0
    in_use_by: tuple[str, ...] = ()
    is_backup: bool = False
    held: tuple[Held, ...] = ()
    kinds: tuple[KindReport, ...] = ()
    space: dict[str, int] = field(default_factory=dict)  # the bytes of each part of the file
    reclaimable_bytes: int = 0  # an estimate of what `repair --reclaim` would give back
    can_optimize_storage: bool = False  # Hermes's `sessions optimize-storage` would shrink the indexes
    replicated: bool = False  # by Litestream, so that only `vacuum` compacts it
    largest: tuple[LargeSession, ...] = ()
    by_source: dict[str, int] = field(default_factory=dict)  # bytes, as in `largest`


@dataclass(frozen=True, kw_only=True)
class WriteResult:
    path: Path
    dry_run: bool
    backup: Path | None = None
    backup_bytes: int | None = None
    file_bytes: Change | None = None  # if the file is compacted; in a dry run, an estimate
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # those of the notes that say that something is wrong
    pruned: tuple[Path, ...] = ()  # the older backups that `keep_backups` deleted
    held: tuple[Held, ...] = ()
    in_use_by: tuple[str, ...] = ()  # only in a dry run: what would make the real run wait
    restart: tuple[Holder, ...] = ()  # a Hermes that met our lock, and stores nothing until it is restarted


@dataclass(frozen=True, kw_only=True)
class ReclaimedSession(Chat):
    rows: Change  # archived ones
    text_bytes: Change  # of those rows


@dataclass(frozen=True, kw_only=True)
class RepairResult(WriteResult):
    """The result of `repair` and of `upgrade`."""

    rows: Change
    by_role: dict[str, Change]
    removed: int
    by_kind: dict[str, int]
    sessions: tuple[SessionReport, ...]  # worst first
    deferred: tuple[SessionReport, ...]  # at risk, so an unattended run left their merges
    skipped: tuple[Skipped, ...]
    constraint: bool
    migrations: tuple[str, ...]
    keyed_sessions: int
    run_id: int | None = None  # for `undo`
    tokens: Change = Change(before=0, after=0)  # in the live rows of the sessions that were read
    reclaimed: tuple[ReclaimedSession, ...] = ()  # largest saving first
    freed_bytes: int = 0  # an estimate, with the search indexes
    remaining: int = 0  # sessions that the next incremental run will read
    passed_over: tuple[str, ...] = ()  # those of them that did not fit in the time


@dataclass(frozen=True, kw_only=True)
class ReclaimResult(WriteResult):
    rows: Change
    removed: int
    freed_bytes: int  # an estimate, with the search indexes
    sessions: tuple[ReclaimedSession, ...]  # largest saving first
    skipped: tuple[Skipped, ...]
    run_id: int | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    id: int
    command: str
    started_at: str
    sessions: int
    removed: int
    undone: bool
    sessions_skipped: int  # by its undo, so their merges stand
    sessions_undone: int = 0
    chats: tuple[Chat, ...] = ()  # most rows first
    by_kind: dict[str, int] = field(default_factory=dict)
    backup: Path | None = None


@dataclass(frozen=True, kw_only=True)
class RunList:
    path: Path
    runs: tuple[Run, ...]  # latest first


@dataclass(frozen=True, kw_only=True)
class UndoResult(WriteResult):
    run: Run | None
    rows: Change
    restored: dict[str, int]  # rows, by session
    skipped: tuple[Skipped, ...]


@dataclass(frozen=True, kw_only=True)
class DowngradeResult(WriteResult):
    migrations: tuple[str, ...]
    runs_forgotten: int


@dataclass(frozen=True, kw_only=True, slots=True)
class ShownRow:
    id: int
    role: str
    text: str
    platform_message_id: str | None
    verdict: Verdict
    survivor: bool  # other rows are merged into it
    copy_of: int | None
    kind: str | None
    evidence: str | None
    time: str | None = None  # ISO 8601


@dataclass(frozen=True, kw_only=True, slots=True)
class PastMerge:
    """Run `run` removed row `remove`, and row `keep` holds its message."""

    run: int
    keep: int
    remove: int
    kind: str
    evidence: str


@dataclass(frozen=True, kw_only=True)
class ShowResult:
    path: Path
    session: SessionReport
    rows: tuple[ShownRow, ...]
    archived: bool = False  # the rows and merges are those of the archive
    merged: tuple[PastMerge, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RestoreResult(WriteResult):
    source: Path
    rows: Change
    newer_messages: int | None  # written since `source`, and so gone; None if the store was unreadable


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """One writing run on one store, however it ended."""

    command: str
    started_at: str
    ended_at: str  # while it runs, when it started
    status: str  # a `Status`
    error: str | None = None  # an `ErrorCode`
    outcome: str = ""
    backup: str | None = None
    saved: bool | None = None  # whether its change is in the store; None if that is not known
    pid: int | None = None
    remaining: int = 0  # sessions that an incremental run has left
    restart: tuple[Holder, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Backup:
    path: Path
    size_bytes: int
    taken_at: str | None = None  # ISO 8601
    command: str | None = None  # that took it
    run: int | None = None
    before_restore: bool = False


@dataclass(frozen=True, kw_only=True)
class BackupList:
    path: Path
    backups: tuple[Backup, ...]  # those that stay, oldest first
    deleted: tuple[Backup, ...]
    dry_run: bool


@dataclass(frozen=True, kw_only=True)
class Savings:
    """What the runs that are in effect have removed. Tokens and bytes are estimates."""

    rows: int = 0
    tokens: int = 0
    bytes: int = 0


@dataclass(frozen=True, kw_only=True)
class StatusResult:
    path: Path
    profile: str
    size_bytes: int
    in_use_by: tuple[str, ...]
    last_run: Attempt | None
    schema_version: int | None = None
    constraint: bool | None = None
    undone: int | None = None  # rows
    backups: tuple[Backup, ...] = ()
    holders: tuple[Holder, ...] = ()  # `in_use_by`, for programs
    at_work: bool = False  # the last run has not ended
    restart: tuple[Holder, ...] = ()  # a Hermes that met a run's lock, and still runs
    failures: int = 0  # runs in a row that failed, were refused or were killed
    plugin: PluginState = PluginState.NOT_INSTALLED
    waiting: int | None = None  # sessions with rows that today's rules have not seen
    passed_over: tuple[Skipped, ...] = ()
    savings: Savings | None = None
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True, kw_only=True)
class PluginResult:
    path: Path  # the plugin's folder
    installed: bool
    changed: bool
    reclaim: bool = False


Result = (
    ScanResult
    | ShowResult
    | RepairResult
    | ReclaimResult
    | UndoResult
    | RunList
    | RestoreResult
    | DowngradeResult
    | StatusResult
    | BackupList
    | PluginResult
)
