"""One SQLite connection, set up for files that may hold anything."""

import sqlite3
import stat
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.sqltext import decode
from hermes_dedup.store.file.failures import CHECK_PATH, primary_code
from hermes_dedup.store.file.mistakes import mistaken_for_a_store

MIN_SQLITE = (3, 35, 0)  # for DROP COLUMN
# A reader waits as long for a lock as Hermes does, in short steps, since a step cannot be interrupted.
READ_PATIENCE = 20.0
_BUSY_STEP = 0.1

Record = tuple[Any, ...]


def require_file(path: Path) -> None:
    if mistake := mistaken_for_a_store(path):
        raise mistake
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        raise StoreMissing(ErrorCode.MISSING, path, "There is no such file.", CHECK_PATH) from None
    if not stat.S_ISREG(mode):
        raise DedupError(ErrorCode.NOT_SQLITE, path, "This is not a regular file.", CHECK_PATH)
    if sqlite3.sqlite_version_info < MIN_SQLITE:
        cause = f"This Python has SQLite {sqlite3.sqlite_version}."
        raise DedupError(ErrorCode.UNSUPPORTED, path, cause, "Use a Python with SQLite 3.35 or later.")


def beside(path: Path, suffix: str) -> Path:
    """SQLite's `-wal`, `-shm` or `-journal` file, which lies next to the target of a symlink."""
    return Path(f"{path.resolve()}{suffix}")


class Database:
    """Opens an existing file and never creates one. Transactions are explicit."""

    def __init__(self, path: Path, options: str, patience: float = READ_PATIENCE) -> None:
        self.path, self.writable = path, options == "mode=rw"
        self._patience = patience
        location = path.resolve().as_uri()
        if not location.startswith("file:///"):  # SQLite takes a Windows share as part of the path
            location = location.replace("file://", "file:////", 1)
        uri = f"{location}?{options}"
        self.connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_BUSY_STEP)
        self.connection.text_factory = decode

    def close(self) -> None:
        self.connection.close()

    def query(
        self, sql: str, parameters: Sequence[object] = (), each: Callable[[Record], Any] | None = None
    ) -> list[Any]:
        """Fetches everything at once: an open cursor would keep a running Hermes from writing.

        `each` turns a record into what is kept of it, before the next is read.
        """
        deadline = time.monotonic() + self._patience
        while True:
            try:
                cursor = self.connection.execute(sql, parameters)
                return list(map(each, cursor)) if each else cursor.fetchall()
            except sqlite3.OperationalError as error:
                if primary_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise

    def query_bytes(
        self, sql: str, parameters: Sequence[object] = (), each: Callable[[Record], Any] | None = None
    ) -> list[Any]:
        """Like `query`, with text left undecoded, which is much faster."""
        self.connection.text_factory = bytes
        try:
            return self.query(sql, parameters, each)
        finally:
            self.connection.text_factory = decode

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return [record[0] for record in self.query(sql, parameters)]

    def value(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        return next(iter(self.column(sql, parameters)), None)

    def columns(self, table: str) -> list[str]:
        """Empty if there is no such table."""
        return self.column("SELECT name FROM pragma_table_info(?)", (table,))

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def end_statements(self) -> None:
        """FTS5 can leave a statement active, which stands in the way of later ones and of SQLAlchemy."""
        self.execute("SAVEPOINT hermes_dedup")
        self.execute("RELEASE hermes_dedup")

    def page_size(self) -> int:
        return int(self.value("PRAGMA page_size"))

    def size(self) -> int:
        return int(self.value("PRAGMA page_count")) * self.page_size()

    def used(self) -> int:
        """The size without the free pages."""
        return self.size() - int(self.value("PRAGMA freelist_count")) * self.page_size()

    def content_size(self) -> int:
        """That, without the one page that every table and index has even when it is empty."""
        trees = self.value("SELECT count(*) FROM sqlite_master WHERE rootpage")
        return self.used() - int(trees) * self.page_size()

    def in_wal_mode(self) -> bool:
        return bool(self.value("PRAGMA journal_mode") == "wal")

    def release_journal(self) -> None:
        """Give the disk back what the WAL holds. For a connection that has the file to itself."""
        self.query("PRAGMA wal_checkpoint(TRUNCATE)")
