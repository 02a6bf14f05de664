"""Failures that a user can act on. None of them ever holds message text."""

from enum import StrEnum, auto
from os import PathLike

from hermes_dedup.results import Holder, WriteResult


class ErrorCode(StrEnum):
    """Stable words for programs; docs/json.md explains each."""

    USAGE = auto()
    INTERRUPTED = auto()
    TIME_LIMIT = auto()
    UNKNOWN_SESSION = auto()
    AMBIGUOUS_SESSION = auto()
    UNKNOWN_RUN = auto()
    NOT_RESTORABLE = auto()
    NOT_DOUBTFUL = auto()
    MISSING = auto()
    IN_USE = auto()
    NO_ACCESS = auto()
    NOT_SQLITE = auto()
    NOT_HERMES = auto()
    DAMAGED = auto()
    UNSUPPORTED = auto()
    HOT_JOURNAL = auto()
    NEWER_REVISION = auto()
    COLUMN_TAKEN = auto()
    FOREIGN_SCHEMA = auto()
    SEARCH_DRIFTED = auto()
    TOKENIZER_MISSING = auto()
    WRONG_BACKUP = auto()
    DISK_FULL = auto()
    OUT_OF_MEMORY = auto()
    IO_ERROR = auto()
    CHECK_FAILED = auto()
    SQLITE_ERROR = auto()
    INTERNAL = auto()
    NOT_UPGRADED = auto()
    POSITION_TAKEN = auto()


class DedupError(Exception):
    """What went wrong (`cause`), with which file (`path`), and what to do next (`hint`).

    `code` is an `ErrorCode`, which compares equal to its word. After a write, `saved` says whether a change
    is in the store all the same, or is None if that is not known. `restart` is as in a result.
    """

    saved: bool | None = False
    restart: tuple[Holder, ...] = ()

    def __init__(self, code: str, path: str | PathLike[str] | None, cause: str, hint: str) -> None:
        super().__init__(code, path, cause, hint)
        self.code = code
        self.path = None if path is None else str(path)
        self.cause = cause
        self.hint = hint

    def __str__(self) -> str:
        where = f"{self.path}: " if self.path else ""
        return f"{where}{self.cause} {self.hint}"


class StoreMissing(DedupError):
    """There is no file at the path."""


class StoreInUse(DedupError):
    """Another process has the store open or locked. Trying again later can succeed."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a write, with how far the run had come. It has a `result` if its change is saved."""

    def __init__(self, error: DedupError, result: WriteResult | None) -> None:
        super().__init__()
        self.error, self.result = error, result
