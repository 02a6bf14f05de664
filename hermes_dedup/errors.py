"""Failures that a user can act on. None of them ever holds message text."""

from os import PathLike


class DedupError(Exception):
    """What went wrong (`cause`), with which file (`path`), and what to do next (`hint`).

    `code` is a stable word for programs; docs/json.md lists them.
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
