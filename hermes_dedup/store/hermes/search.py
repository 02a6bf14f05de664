"""Hermes's full-text indexes: which there are, and whether they are in step with the messages."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import primary_code, search_drifted
from hermes_dedup.store.file.schema import definitions, triggers_on
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH, batches

_FTS5 = re.compile(r"CREATE VIRTUAL TABLE .*?\bUSING\s+fts5\b", re.IGNORECASE | re.DOTALL)
_CONTENT_OPTION = re.compile(r"""\bcontent\s*=\s*['"]?(\w*)""", re.IGNORECASE)
_DEFAULTS = {"automerge": 4, "crisismerge": 16}  # FTS5's own
_SEGMENTS_PER_LEVEL = 256  # an index can hold 2,000 on all its levels


class Index(NamedTuple):
    name: str
    sql: str

    @property
    def inline(self) -> bool:
        """It holds its own copy of the text, as up to schema 22."""
        return not _CONTENT_OPTION.search(self.sql)

    @property
    def source(self) -> str:
        """The table or view from which an index that is not inline reads the text."""
        option = _CONTENT_OPTION.search(self.sql)
        return option[1] if option else ""

    def shadow(self, suffix: str) -> str:
        return quote(f"{self.name}_{suffix}")

    def command(self, word: str) -> str:
        return f"INSERT INTO {quote(self.name)} ({quote(self.name)}) VALUES ('{word}')"

    @property
    def setting(self) -> str:
        """SQL that takes a name and a value. Apple's SQLite refuses any other write to the settings."""
        return f"INSERT INTO {quote(self.name)} ({quote(self.name)}, rank) VALUES (?, ?)"


def indexes(store: Database) -> list[Index]:
    return [Index(name, sql) for name, sql in definitions(store, "table").items() if _FTS5.match(sql)]


def maintained(store: Store) -> dict[Index, str]:
    """The indexes that triggers on `messages` keep, and that list their rows, with those triggers' SQL."""
    triggers = triggers_on(store, "messages").values()
    found = {}
    for index in indexes(store):
        own = " ".join(sql for sql in triggers if re.search(rf"\b{re.escape(index.name)}\b", sql))
        if own and store.columns(f"{index.name}_docsize"):
            found[index] = own
    return found


def rebuild_markers(store: Store) -> list[str]:
    """Late Hermes rebuilds its indexes in the background, and notes in `state_meta` how far it has come."""
    if "key" not in store.columns("state_meta"):
        return []
    return store.column("SELECT key FROM state_meta WHERE key GLOB 'fts*_rebuild_*'")


def require_indexed(store: Store, ids: Sequence[int]) -> None:
    """Telling an external-content index to forget a row that it never had would corrupt it."""
    markers = rebuild_markers(store)
    for index, triggers in maintained(store).items():
        # During a rebuild, triggers that consult its markers know which rows are in the index.
        if index.source and not any(marker in triggers for marker in markers):
            sql = f"""SELECT 1 FROM {index.source} AS s WHERE id {IN_BATCH}
                AND NOT EXISTS (SELECT 1 FROM {index.shadow("docsize")} WHERE id = s.id) LIMIT 1"""
            if any(store.value(sql, (batch,)) for batch in batches(ids)):
                raise search_drifted(store.path, [index.name])


def failing_indexes(store: Store) -> set[str]:
    """Slow: it reads all text again. Some stores that work well fail it, so compare before and after."""
    return {
        index.name for index in indexes(store) if not _passes_own_check(store, index) or _lags(store, index)
    }


def _passes_own_check(store: Store, index: Index) -> bool:
    name = quote(index.name)
    try:
        store.execute(f"INSERT INTO {name} ({name}, rank) VALUES ('integrity-check', 1)")
    except sqlite3.DatabaseError as error:
        if primary_code(error) != sqlite3.SQLITE_CORRUPT:
            raise
        return False
    finally:
        store.end_statements()
    return True


def _lags(store: Store, index: Index) -> bool:
    """An index with its own copy of the text can be sound in itself and still differ from `messages`."""
    name = quote(index.name)
    return (index.inline and index.name.startswith("messages_fts")) and any(
        store.query(f"SELECT rowid FROM {a} EXCEPT SELECT rowid FROM {b} LIMIT 1")
        for a, b in ((name, "messages"), ("messages", name))
    )


def merging_paused(store: Store, some: Iterable[Index]) -> AbstractContextManager[None]:
    """FTS5 merges segments as it goes, and so writes each entry of a bulk change several times.

    It still merges a level that gets 16 segments.
    """
    return _configured(store, some, "automerge", 0)


def merging_put_off(store: Store) -> AbstractContextManager[None]:
    """For a change that a vacuum follows, which merges all segments at once anyway."""
    return _configured(store, maintained(store), "crisismerge", _SEGMENTS_PER_LEVEL)


@contextmanager
def _configured(store: Store, some: Iterable[Index], name: str, value: int) -> Iterator[None]:
    """On failure it is the rollback that restores the setting."""
    before = {i: store.value(f"SELECT v FROM {i.shadow('config')} WHERE k = ?", (name,)) for i in some}
    for index in before:
        store.execute(index.setting, (name, value))
    yield
    for index, former in before.items():
        store.execute(index.setting, (name, _DEFAULTS[name] if former is None else former))
        if former is None:
            try:
                store.execute(f"DELETE FROM {index.shadow('config')} WHERE k = ?", (name,))
            except sqlite3.OperationalError as error:  # under Apple's SQLite, the default stays spelled out
                if primary_code(error) != sqlite3.SQLITE_ERROR:
                    raise
