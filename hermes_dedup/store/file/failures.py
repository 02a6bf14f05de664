"""Turning SQLite's and the system's errors into ones that name the cause and the next step."""

import errno
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse

CHECK_PATH = "Name Hermes's state.db, or the folder that holds it."
AS_OWNER = "Run as the store's owner, on a writable file system."
FREE_SPACE = "Free some space, and run again."


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if primary_code(error) == sqlite3.SQLITE_INTERRUPT:  # a signal arrived during a statement
            raise KeyboardInterrupt from None
        raise _from_sqlite(path, error) from error
    except UnicodeDecodeError as error:  # SQLite quoted garbage from a broken schema
        raise damaged(path, "its schema is unreadable") from error
    except MemoryError:
        raise _out_of_memory(path) from None
    except OSError as error:
        cause = f"Cannot use {error.filename or 'the file'}: {error.strerror}."
        if error.errno == errno.ENOMEM:
            raise _out_of_memory(path) from None
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DedupError(ErrorCode.DISK_FULL, path, cause, FREE_SPACE) from error
        raise DedupError(ErrorCode.NO_ACCESS, path, cause, "Check the path and its permissions.") from error


def primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def damaged(path: Path, detail: str) -> DedupError:
    hint = "Restore a backup: `hermes-dedup backups` lists them."
    return DedupError(ErrorCode.DAMAGED, path, f"The database is damaged: {detail}.", hint)


def search_drifted(path: Path, indexes: Sequence[str]) -> DedupError:
    which = f"The search index {' and '.join(indexes)}" if indexes else "A search index"
    sql = "; ".join(f"INSERT INTO {name}({name}) VALUES('rebuild')" for name in indexes or ["NAME"])
    hint = f"Stop Hermes, run `{sql}` with the sqlite3 module of its own Python, try again, and start it."
    return DedupError(ErrorCode.SEARCH_DRIFTED, path, f"{which} is out of step with the messages.", hint)


def is_drift(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "") == "SQLITE_CORRUPT_VTAB"


def check_failed(path: Path, detail: str) -> DedupError:
    cause = f"A safety check failed, so nothing was changed: {detail}."
    return DedupError(ErrorCode.CHECK_FAILED, path, cause, "Please report this, with your Hermes version.")


def _out_of_memory(path: Path) -> DedupError:
    hint = "Sessions are read one at a time. Allow more memory, or pick smaller ones with --session."
    return DedupError(ErrorCode.OUT_OF_MEMORY, path, "There is not enough memory.", hint)


def in_use(path: Path, cause: str) -> StoreInUse:
    hint = "Stop Hermes and close any CLI, TUI or dashboard, or let the other run finish. Then try again."
    return StoreInUse(ErrorCode.IN_USE, path, cause, hint)


def _from_sqlite(path: Path, error: sqlite3.Error) -> DedupError:
    name = getattr(error, "sqlite_errorname", "")
    if name == "SQLITE_READONLY_ROLLBACK":
        cause = "A writer crashed and left a hot journal, which a read-only command cannot roll back."
        return DedupError(
            ErrorCode.HOT_JOURNAL, path, cause, "Start Hermes once, or run `hermes-dedup repair`."
        )
    if is_drift(error):
        return search_drifted(path, [])
    if "no such tokenizer" in str(error):
        cause = f"A search index needs an SQLite extension that could not be loaded ({error})."
        hint = (
            "Point HERMES_FTS5_CJK_SO at Hermes's libfts5_cjk.so, and run as that file's owner "
            "with a Python that can load SQLite extensions."
        )
        return DedupError(ErrorCode.TOKENIZER_MISSING, path, cause, hint)
    match primary_code(error):
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return in_use(path, "Another connection holds a lock on it.")
        case sqlite3.SQLITE_NOTADB:
            return DedupError(ErrorCode.NOT_SQLITE, path, "This is not an SQLite database.", CHECK_PATH)
        case sqlite3.SQLITE_CORRUPT:
            return damaged(path, str(error))
        case sqlite3.SQLITE_NOMEM:
            return _out_of_memory(path)
        case sqlite3.SQLITE_FULL:
            return DedupError(ErrorCode.DISK_FULL, path, "The disk is full.", FREE_SPACE)
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return DedupError(ErrorCode.NO_ACCESS, path, f"SQLite has no access to it ({error}).", AS_OWNER)
        case sqlite3.SQLITE_IOERR:
            hint = "Check the disk, its free space and any quota, and run again."
            return DedupError(ErrorCode.IO_ERROR, path, f"Reading or writing failed ({name}).", hint)
    hint = "Run again. If it persists, report it, with your Hermes version."
    return DedupError(ErrorCode.SQLITE_ERROR, path, f"SQLite failed: {error}.", hint)
