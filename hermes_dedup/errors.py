"""Failures that a user can act on. None of them ever holds message text."""

from enum import StrEnum, auto
from os import PathLike


class ErrorCode(StrEnum):
    """Stable words for programs; docs/json.md explains each."""

    USAGE = auto()
    INTERRUPTED = auto()
    TIME_LIMIT = auto()
    UNKNOWN_SESSION = auto()
    AMBIGUOUS_SESSION = auto()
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

    `code` is an `ErrorCode`, which compares equal to its word.
    """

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
