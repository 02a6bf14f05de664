"""What a command hands to the sequence, and the receipt that it gets back."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypedDict, TypeVar

from hermes_dedup.results import Change, Event, Holder, WriteResult
from hermes_dedup.run import backup
from hermes_dedup.run.guard import Guard
from hermes_dedup.store import advice
from hermes_dedup.store.file.locate import StrPath, expand

R = TypeVar("R", bound=WriteResult)
R_co = TypeVar("R_co", bound=WriteResult, covariant=True)

# Goes around the step that makes a change last. Its argument tells afterwards whether that got so far.
Saving = Callable[[Callable[[], bool]], AbstractContextManager[None]]


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    backup: bool = True
    backup_dir: StrPath | None = None  # by default `backups`, beside the store
    wait: float = 0.0  # seconds to wait for a store in use
    vacuum: bool = False
    verify: bool = False
    time_limit: float | None = None  # seconds, the wait included
    keep_backups: int | None = None  # after a successful run, delete our older backups beyond so many
    invoked_at: str | None = None  # ISO 8601. Runs that share it are one command to `last_command`
    on_event: Callable[[Event], None] | None = None

    def __post_init__(self) -> None:
        if self.keep_backups is not None and self.keep_backups < 1:
            raise ValueError("keep_backups is at least 1")

    def backup_folder(self, path: Path) -> Path:
        return backup.default_folder(path) if self.backup_dir is None else expand(self.backup_dir)


def _nothing(*_: object) -> None:
    pass


@dataclass(frozen=True, kw_only=True)
class Work:
    """A planned change, not yet made."""

    apply: Callable[[Path | None], None] = _nothing  # inside our transaction; it is told the backup
    # Or else it has a transaction of its own, and may return what stands for the run's backup.
    replace: Callable[[Saving], Path | None] | None = None
    room: int = 0  # bytes that it needs beside the store
    is_change: bool = True  # or else it writes at most our own notes, and does not count as saved
    edits_messages: bool = False  # it removes or restores rows, or changes their columns
    backup: bool = True  # before it does that, the whole file is checked and copied
    vacuum: int | None = None  # if the file is then compacted: by about how many bytes it will shrink
    done: Callable[[], None] = _nothing  # is called once it is saved, or in a dry run at once
    shrunk: Callable[[int], None] = _nothing  # and this with the bytes that the vacuum gave back

    @property
    def needs_backup(self) -> bool:
        return self.edits_messages and self.backup


class WriteFields(TypedDict):
    """Those of every `WriteResult`."""

    path: Path
    dry_run: bool
    saved: bool
    backup: Path | None
    backup_bytes: int | None
    file_bytes: Change | None
    holders: tuple[Holder, ...]
    restart: tuple[Holder, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    pruned: tuple[Path, ...]


@dataclass(frozen=True, kw_only=True)
class Receipt:
    path: Path
    dry_run: bool = False
    saved: bool = False
    backup: Path | None = None
    file_bytes: Change | None = None
    holders: tuple[Holder, ...] = ()
    restart: tuple[Holder, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    pruned: tuple[Path, ...] = ()

    def fields(self, *notes: str) -> WriteFields:
        """The warnings and the notes repeat that Hermes must be restarted."""
        first = [advice.restart(self.path)] if self.restart else []
        return WriteFields(
            path=self.path,
            dry_run=self.dry_run,
            saved=self.saved,
            backup=self.backup,
            backup_bytes=self.backup.stat().st_size if self.backup and self.backup.is_file() else None,
            file_bytes=self.file_bytes,
            holders=self.holders,
            restart=self.restart,
            notes=(*first, *self.notes, *notes, *self.warnings),
            warnings=(*first, *self.warnings),
            pruned=self.pruned,
        )


Steps = Generator[Work, None, None]


class Job(Protocol[R_co]):
    def steps(self, guard: Guard) -> Steps:
        """Each is one transaction. If it fails, its error is raised where the step was yielded."""

    def result(self, receipt: Receipt) -> R_co:
        """Of the steps that are done. The store is closed by now."""


@dataclass(frozen=True)
class Once(Generic[R]):
    """A job that is planned already."""

    work: Work
    build: Callable[[Receipt], R]

    def steps(self, guard: Guard) -> Steps:
        yield self.work

    def result(self, receipt: Receipt) -> R:
        return self.build(receipt)
