"""What a command hands to the sequence, and the receipt that it gets back."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Change, Event, Holder, WriteResult
from hermes_dedup.run import backup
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
    drastic: bool = False  # it removes or restores rows, or changes Hermes's tables
    backup: bool = True  # if it is drastic, the whole file is first checked and copied
    announce: bool = True  # the user must know whether it is saved. Our own books need not be
    vacuum: int | None = None  # if the file is then compacted: by about how many bytes it will shrink
    done: Callable[[], None] = _nothing  # is called once it is saved, or in a dry run at once
    shrunk: Callable[[int], None] = _nothing  # and this with the bytes that the vacuum gave back

    @property
    def guarded(self) -> bool:
        return self.drastic and self.backup


class Step(NamedTuple):
    plan: Callable[[], Work | None]
    seconds: float | None = None  # its own time limit, in place of the run's
    recover: Callable[[DedupError], bool] = lambda error: False  # true if the run can go on


@dataclass(frozen=True, kw_only=True)
class Receipt:
    path: Path
    dry_run: bool = False
    backup: Path | None = None
    file_bytes: Change | None = None
    holders: tuple[Holder, ...] = ()
    restart: tuple[Holder, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    pruned: tuple[Path, ...] = ()

    def fields(self, *notes: str) -> dict[str, Any]:
        """Those of every `WriteResult`, whose warnings and notes repeat that Hermes must be restarted."""
        first = [advice.restart(self.path)] if self.restart else []
        return {
            "path": self.path,
            "dry_run": self.dry_run,
            "backup": self.backup,
            "backup_bytes": self.backup.stat().st_size if self.backup and self.backup.is_file() else None,
            "file_bytes": self.file_bytes,
            "holders": self.holders,
            "restart": self.restart,
            "notes": (*first, *self.notes, *notes, *self.warnings),
            "warnings": (*first, *self.warnings),
            "pruned": self.pruned,
        }


class Job(Protocol[R_co]):
    def steps(self, left: Callable[[], float]) -> Iterator[Step]:
        """Each is one transaction. `left` gives the seconds that the run still has."""

    def result(self, receipt: Receipt) -> R_co:
        """Of the steps that are done. The store is closed by now."""


@dataclass(frozen=True)
class Once(Generic[R]):
    """A job that is planned already."""

    work: Work
    build: Callable[[Receipt], R]
    then: tuple[Step, ...] = ()

    def steps(self, left: Callable[[], float]) -> Iterator[Step]:
        return iter((Step(lambda: self.work), *self.then))

    def result(self, receipt: Receipt) -> R:
        return self.build(receipt)
