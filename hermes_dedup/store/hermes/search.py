"""Hermes's full-text indexes. Its own triggers keep them right; this module stays out of their way."""

import os
import re
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import primary_code, search_drifted
from hermes_dedup.store.hermes.layout import Store

_ON_ANY_UPDATE = re.compile(r"\b(?:BEFORE|AFTER)\s+UPDATE\s+ON\b", re.IGNORECASE)
_CONTENT_SOURCE = re.compile(r"""\bcontent\s*=\s*['"]?(\w+)""", re.IGNORECASE)


def _indexes(store: Store) -> dict[str, str]:
    return dict(
        store.query("SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%USING fts5%'")
    )


def _triggers(store: Store) -> dict[str, str]:
    sql = (
        "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'messages' ORDER BY rowid"
    )
    return dict(store.query(sql))


@contextmanager
def update_triggers_suspended(store: Store) -> Iterator[None]:
    """For updates of columns that no index covers, which these triggers would reindex anyway.

    Use it inside a transaction: on failure it is the rollback that restores the triggers.
    """
    suspended = {name: sql for name, sql in _triggers(store).items() if _ON_ANY_UPDATE.search(sql)}
    for name in suspended:
        store.execute(f"DROP TRIGGER {quote(name)}")
    yield
    for sql in suspended.values():
        store.execute(sql)


def load_tokenizer(store: Store) -> None:
    """Load the extension that the optional CJK index needs. Without it, SQLite refuses the write."""
    if "messages_fts_cjk" not in _indexes(store) or not hasattr(store.connection, "load_extension"):
        return
    library = Path(os.environ.get("HERMES_FTS5_CJK_SO") or store.path.parent / "lib" / "libfts5_cjk.so")
    with suppress(OSError, sqlite3.OperationalError):
        # Root must not run code from a folder that Hermes's user can write to.
        if sys.platform != "win32" and not all(
            place.stat().st_uid in (0, os.geteuid()) for place in (library, *library.resolve().parents)
        ):
            return
        store.connection.enable_load_extension(True)
        try:
            store.connection.load_extension(str(library.resolve()))
        finally:
            store.connection.enable_load_extension(False)


def require_indexed(store: Store, ids_sql: str) -> None:
    """Telling an external-content index to forget a row that it never had would corrupt it."""
    tables = set(store.column("SELECT name FROM sqlite_master"))
    if "state_meta" in tables and store.value("SELECT 1 FROM state_meta WHERE key LIKE 'fts%high_water'"):
        return  # Hermes is rebuilding the index, and its triggers know which rows are in it
    triggers = " ".join(_triggers(store).values())
    for name, sql in _indexes(store).items():
        source = _CONTENT_SOURCE.search(sql)
        if source and f"{name}_docsize" in tables and re.search(rf"\b{re.escape(name)}\b", triggers):
            indexed = f"SELECT id FROM {quote(f'{name}_docsize')}"
            if store.value(
                f"SELECT 1 FROM {source[1]} WHERE id IN ({ids_sql}) AND id NOT IN ({indexed}) LIMIT 1"
            ):
                raise search_drifted(store.path, name)


def failing_indexes(store: Store) -> set[str]:
    """Slow: it reads all text again. Some stores that work well fail it, so compare before and after."""
    failing = set()
    for name, sql in _indexes(store).items():
        index = quote(name)
        try:
            store.execute(f"INSERT INTO {index}({index}, rank) VALUES ('integrity-check', 1)")
        except sqlite3.DatabaseError as error:
            if primary_code(error) != sqlite3.SQLITE_CORRUPT:
                raise
            failing.add(name)
        # An index with its own copy of the text can be sound in itself and still differ from `messages`.
        if name.startswith("messages_fts") and not _CONTENT_SOURCE.search(sql):
            for a, b in ((index, "messages"), ("messages", index)):
                if store.query(f"SELECT rowid FROM {a} EXCEPT SELECT rowid FROM {b} LIMIT 1"):
                    failing.add(name)
    return failing


def compact_indexes(store: Store) -> None:
    """FTS5 keeps the entries of deleted rows until its segments are merged."""
    for index in map(quote, _indexes(store)):
        store.execute(f"INSERT INTO {index}({index}) VALUES ('optimize')")
