"""What the commands return. `--json` prints these as they are, and docs/json.md explains each field."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import NamedTuple, Self

from hermes_dedup.doubts import Doubt, Grade

Progress = Callable[[str, int, int], None]  # what is being done, how much is done, how much there is

NEWEST_SCHEMA = 33  # of Hermes's, among those that we know
NEWER_SCHEMA = f"Its schema is newer than {NEWEST_SCHEMA}, the newest that we know. Update hermes-dedup."
PRIVATE = "private"  # in a field's metadata: it can name a chat, a profile, a path or a process
INTERNAL = "internal"  # likewise: JSON leaves it out


def no_progress(task: str, done: int, total: int) -> None:
    """The default `Progress`."""


def is_newer(schema_version: int | None) -> bool:
    return (schema_version or 0) > NEWEST_SCHEMA


class Event(Enum):
    """The point of no return. Between the two, a run that is killed may have saved its change."""

    COMMITTING = auto()
    SAVED = auto()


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


class RowState(StrEnum):
    """What has become of a row that a run removed. The journal stores these names."""

    MERGED = auto()
    STRANDED = auto()  # `undo` could not put it back when it last tried
    UNDONE = auto()
    PINNED = auto()  # put back by `undo --row`, and so for good
    UNPROVED = auto()  # put back, because newer rules do not prove it a copy
    REDONE = auto()  # undone, and then merged by a later run


class Starter(StrEnum):
    MANUAL = auto()
    INCREMENTAL = auto()  # some other start-up step
    PLUGIN = auto()


class Hindrance(StrEnum):
    TOKENIZER = auto()  # another version of SQLite indexed the row, and read it differently
    REFERENCED = auto()  # another table refers to the row
    TURN = auto()  # the rest of its turn cannot go


class Postponement(StrEnum):
    """Why a run has left a session."""

    TIME = auto()  # it did not fit in the time limit
    ROOM = auto()  # nor on the disk
    FAILED = auto()
    AT_RISK = auto()
    HELD = auto()


class PluginState(StrEnum):
    NOT_INSTALLED = auto()
    NOT_ENABLED = auto()
    OUTDATED = auto()
    BROKEN = auto()  # its files are damaged, or the executable that it runs is gone
    READY = auto()


class Problem(StrEnum):
    """What needs a person."""

    RESTART = auto()
    PLUGIN = auto()
    LAST_RUN = auto()
    PASSED_OVER = auto()
    STALLED = auto()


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
class _OfStore:
    path: Path
    holders: tuple[Holder, ...] = field(metadata={PRIVATE: True})
    in_use_by: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        self._derive(in_use_by=tuple(map(str, self.holders)))

    def _derive(self, **values: object) -> None:
        """For the documented names that repeat another field."""
        vars(self).update(values)


@dataclass(frozen=True, kw_only=True)
class _WithSchema(_OfStore):
    schema_version: int | None
    newer_schema: bool = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._derive(newer_schema=is_newer(self.schema_version))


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
    unproved: int = 0  # rows that an earlier release merged, and that come back
    likely: int = 0  # of the doubtful rows, those that are likely copies
    likely_tokens: int = 0
    likely_deferred: int = 0  # further ones, whose merge would put the session at risk
    doubts: dict[str, int] = field(default_factory=dict)  # the doubtful rows by `Doubt`

    @property
    def duplicates(self) -> int:
        return self.rows - self.messages


class RowName(NamedTuple):
    """A live row, named so that it can be found again after Hermes has given it another id."""

    id: int
    digest: str  # of what it says
    time: str
    place: int  # how many earlier rows say the same


@dataclass(frozen=True, kw_only=True)
class Question(Chat):
    """Are these rows copies? They are all the doubtful rows of one kind in one chat."""

    id: str  # it changes when they do
    doubt: Doubt
    grade: Grade
    rows: tuple[int, ...]
    tokens: int  # that they add to each request; an estimate
    for_copy: str
    against: str
    excerpt: str = field(repr=False, metadata={INTERNAL: True})  # of the first row's text
    names: tuple[RowName, ...] = field(repr=False, metadata={INTERNAL: True})


class Answer(NamedTuple):
    session_id: str
    merge: bool  # or else the rows are real
    rows: tuple[RowName, ...]


@dataclass(frozen=True, kw_only=True)
class QuestionList:
    path: Path
    questions: tuple[Question, ...]  # likely copies first, and among those the costliest
    skipped: tuple[Skipped, ...]


@dataclass(frozen=True, kw_only=True)
class Healing:
    """The rows that an earlier release has merged, and that today's rules do not prove to be copies."""

    put_back: int = 0  # they are real, or unclear
    tokens: int = 0  # that those add to each request, over all chats
    inactive: int = 0  # of those, the rows that return archived or taken back
    likely: int = 0  # they are likely copies, and stay merged
    likely_in: tuple[str, ...] = ()  # their sessions
    unchecked: int = 0  # their survivors are gone, so they can neither be judged nor come back
    backup: Path | None = None  # from before those were merged


@dataclass(frozen=True, kw_only=True)
class Archive:
    """Rows that Hermes archived on purpose. The model does not see them."""

    rows: int = 0
    copies: int = 0  # what `reclaim` would remove
    copy_bytes: int = 0  # an estimate of what they fill, with their share of the search indexes
    displayed: int = 0  # prompts and answers that stand among them again under another time


@dataclass(frozen=True, kw_only=True)
class KindReport:
    kind: str
    rows: int
    newest: str | None  # when its newest copy was written; ISO 8601
    fixed_in: str | None  # the Hermes version
    merged_at: str | None = None  # for copies that are gone: when the last of them went


@dataclass(frozen=True, kw_only=True)
class LargeSession(Chat):
    size_bytes: int  # an estimate, with its share of the search indexes


@dataclass(frozen=True, kw_only=True)
class ScanResult(_WithSchema):
    constraint: bool
    session_count: int
    rows: int
    live_rows: int
    kinds: tuple[KindReport, ...]
    duplicates: int = field(init=False)
    by_kind: dict[str, int] = field(init=False)
    merged: tuple[KindReport, ...]  # what earlier runs have removed
    doubtful: int
    likely: int  # of those, the likely copies
    likely_tokens: int
    undone: int
    unproved: int
    healing: Healing = field(metadata={PRIVATE: True})
    repeats: int  # live prompts and answers that equal an earlier one, and are no copies
    archive: Archive
    sessions: tuple[SessionReport, ...] = field(metadata={PRIVATE: True})  # worst first
    deferred: tuple[SessionReport, ...] = field(metadata={PRIVATE: True})  # at risk, so their copies stay
    skipped: tuple[Skipped, ...] = field(metadata={PRIVATE: True})
    held: tuple[Held, ...] = field(metadata={PRIVATE: True})
    size_bytes: int
    is_backup: bool
    space: dict[str, int]  # the bytes of each part of the file
    tool_bytes: int  # of tool output, with its share of the search indexes
    reclaimable_bytes: int  # what `repair --reclaim` would give back
    orphan_bytes: int  # of the rows whose session no longer exists, likewise
    other_tables: dict[str, int] = field(metadata={PRIVATE: True})  # the bytes of the largest among "other"
    optimizable_bytes: int  # of the search indexes' own copy of the text, if Hermes has a command to drop it
    can_optimize_storage: bool = field(init=False)
    replicated: bool  # by Litestream, so that only `vacuum` compacts it
    largest: tuple[LargeSession, ...] = field(metadata={PRIVATE: True})
    by_source: dict[str, int] = field(metadata={PRIVATE: True})  # bytes, as in `largest`

    def __post_init__(self) -> None:
        super().__post_init__()
        by_kind = {kind.kind: kind.rows for kind in self.kinds}
        optimizable = self.optimizable_bytes > 0
        self._derive(by_kind=by_kind, duplicates=sum(by_kind.values()), can_optimize_storage=optimizable)


@dataclass(frozen=True, kw_only=True)
class WriteResult(_OfStore):
    """It has `holders` only in a dry run: those who would make the real run wait."""

    dry_run: bool
    saved: bool  # it has changed the store. Our notes of what it has seen do not count
    backup: Path | None
    backup_bytes: int | None
    file_bytes: Change | None  # if the file is compacted; in a dry run, an estimate
    notes: tuple[str, ...]
    warnings: tuple[str, ...]  # those of the notes that say that something is wrong
    pruned: tuple[Path, ...]  # the older backups that `keep_backups` deleted
    restart: tuple[Holder, ...]  # a Hermes that met our lock, and stores nothing until it is restarted
    held: tuple[Held, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ReclaimedSession(Chat):
    rows: Change  # archived ones
    text_bytes: Change  # of those rows


@dataclass(frozen=True, kw_only=True)
class _Removal(WriteResult):
    rows: Change
    removed: int
    skipped: tuple[Skipped, ...]
    run_id: int | None  # for `undo`
    freed_bytes: int  # an estimate, with the search indexes
    merged_again: int  # of the removed rows, those that `undo` had put back
    put_back: dict[str, int]  # by session
    healing: Healing


@dataclass(frozen=True, kw_only=True)
class RepairResult(_Removal):
    """The result of `repair` and of `upgrade`."""

    by_role: dict[str, Change]
    by_kind: dict[str, int]
    sessions: tuple[SessionReport, ...]  # worst first
    deferred: tuple[SessionReport, ...]  # at risk, so their merges were left
    constraint: bool
    migrations: tuple[str, ...]
    keyed_sessions: int
    tokens: Change  # in the live rows of the sessions that were read
    reclaimed: tuple[ReclaimedSession, ...]  # largest saving first
    kept_real: int  # doubtful rows that the user has called real
    unanswered: tuple[str, ...]  # sessions that have changed, so that an answer no longer fits its rows
    remaining: int  # sessions that the next incremental run will read
    passed_over: tuple[str, ...]  # those of them that did not fit in the time
    stalled: bool  # its time ran out before it had finished a step, and no session is to blame


@dataclass(frozen=True, kw_only=True)
class ReclaimResult(_Removal):
    """A `RepairResult`, under the names that `reclaim` gives it."""

    sessions: tuple[ReclaimedSession, ...]  # largest saving first

    @classmethod
    def of(cls, result: RepairResult) -> Self:
        shared = {item.name: getattr(result, item.name) for item in fields(_Removal) if item.init}
        return cls(**shared, sessions=result.reclaimed)


@dataclass(frozen=True, kw_only=True)
class Run:
    id: int
    command: str
    started_at: str
    invoked_at: str  # the same for all the runs of one command line
    started_by: str | None  # a `Starter`; None if an earlier release did not record it
    backup: Path | None
    sessions: int
    removed: int
    standing: int  # of those rows, the ones that are still removed
    undone: bool  # `undo` has been through all of it
    sessions_skipped: int  # by its undo, so their merges stand
    sessions_undone: int
    by_kind: dict[str, int]
    put_back: int  # rows that an earlier release had merged
    kept_real: int  # doubtful rows that the user called real in it
    chats: tuple[Chat, ...] = ()  # most rows first
    restorable: int | None = None  # of the standing rows, those whose survivor is still in the file


@dataclass(frozen=True, kw_only=True)
class RunList:
    path: Path
    runs: tuple[Run, ...]  # latest first


@dataclass(frozen=True, kw_only=True)
class UndoResult(WriteResult):
    run: Run | None
    row: int | None  # the first that was asked for
    asked: tuple[int, ...]  # and all of them
    inactive: int  # of the restored rows that were live, those that return archived or taken back
    reopened: int  # rows that the user had called real, and that are doubtful again
    rows: Change
    restored: dict[str, int]  # rows, by session
    skipped: tuple[Skipped, ...]


@dataclass(frozen=True, kw_only=True)
class DowngradeResult(WriteResult):
    migrations: tuple[str, ...]
    runs_forgotten: int
    healing: Healing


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
    real_because: str | None = None  # if it stays although it equals an earlier row
    doubt: Doubt | None = None
    grade: Grade | None = None
    topic: str = field(default="", repr=False, metadata={INTERNAL: True})  # the evidence without its times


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


@dataclass(frozen=True, kw_only=True, slots=True)
class RemovedRow:
    """Its role, time and text are None once its survivor is gone: the journal holds only differences."""

    id: int
    role: str | None
    time: str | None
    text: str | None
    survivor: int | None  # the row that holds its message now
    kind: str
    mark: str | None  # None if the user asked for the merge, or an earlier release made it
    evidence: str
    state: str  # a `RowState`
    topic: str = field(default="", repr=False, metadata={INTERNAL: True})  # the evidence without its times


@dataclass(frozen=True, kw_only=True)
class RunSession(Chat):
    rows: tuple[RemovedRow, ...]


@dataclass(frozen=True, kw_only=True)
class RunResult:
    path: Path
    run: Run
    sessions: tuple[RunSession, ...]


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
    stalled: bool = False  # its time ran out before it had finished any
    started_by: str | None = None  # a `Starter`
    run: int | None = None  # its number in the journal
    clean: bool = False  # it read every session, and found no copy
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
class SavingChat(Chat):
    tokens_saved: int  # an estimate, per request


@dataclass(frozen=True, kw_only=True)
class StatusResult(_WithSchema):
    """What only the store itself can tell is None while a writer has it locked."""

    profile: str
    size_bytes: int
    last_run: Attempt | None
    at_work: bool  # the last run has not ended
    restart: tuple[Holder, ...]  # a Hermes that met a run's lock, and still runs
    failures: int  # runs in a row that failed or were killed, or that were refused at a start
    plugin: PluginState
    plugin_reclaims: bool
    problems: tuple[Problem, ...]
    backups: tuple[Backup, ...]
    constraint: bool | None
    undone: int | None  # rows
    put_back: int | None  # rows that an earlier release had merged without proof
    unchecked: int | None  # and those that could not come back
    unchecked_backup: Path | None
    waiting: int | None  # sessions with rows that today's rules have not seen
    passed_over: tuple[Skipped, ...]
    savings: Savings | None
    most_saved: SavingChat | None  # among the recent chats


@dataclass(frozen=True, kw_only=True)
class PluginResult:
    path: Path  # the plugin's folder
    installed: bool
    changed: bool
    reclaim: bool = False
