"""Checks that a store is sound."""

import json
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import check_failed, damaged, primary_code
from hermes_dedup.store.hermes import search
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH

# SQLite also reports odd values, lost pages and search drift. Hermes lives with those.
_HARMLESS = re.compile(
    r"ok$|\*\*\* in|Page \d+(:| is) never used|(NULL|NUMERIC|TEXT|non-\w+) value in "
    r"|CHECK constraint|.*(FTS5|fts5:)"
)
_COUNT_STEP = 20_000
_TRIES = 30  # a new name comes first unless it shares its hash bucket


def require_sound(store: Store, *, thorough: bool) -> None:
    """Every page, and that the indexes through which we read `messages` are true."""
    if not store.connection.in_transaction:
        require_pages(store)
    _require(store, "integrity_check" if thorough else "integrity_check(messages)")


def require_pages(store: Store) -> None:
    """Only a check of the whole file finds a page that is both in use and free.

    From SQLite 3.44 that goes on to read all text again for the search indexes, unless it may not select.
    """
    with _checked_whole(store):
        _require_quickly(store)


@contextmanager
def _checked_whole(store: Store) -> Iterator[None]:
    """SQLite leaves out the free pages if a view or a virtual table happens to come first in its list.

    Then an empty table is put before it. That never leaves the memory, and a backup does without.
    """
    store.execute("PRAGMA cache_spill = OFF")
    store.execute("BEGIN")
    try:
        for number in range(_TRIES):
            steps = store.query(
                f"EXPLAIN PRAGMA main.quick_check({number + 1})"
            )  # a cached one would be stale
            [roots] = (step[5] for step in steps if step[1] == "IntegrityCk")
            if not (store.writable and roots.startswith("[0,")):
                break
            store.execute(f"CREATE TABLE hermes_dedup_first_{number} (x)")
        yield
    finally:
        if store.connection.in_transaction:
            store.execute("ROLLBACK")
        store.execute("PRAGMA cache_spill = ON")


def _require_quickly(store: Store) -> None:
    for index in search.indexes(store):
        with suppress(sqlite3.OperationalError):  # it needs an extension
            store.columns(index.name)  # which connects it, as it must be beforehand
    store.connection.set_authorizer(
        lambda action, *_: sqlite3.SQLITE_DENY * (action == sqlite3.SQLITE_SELECT)
    )
    try:
        _require(store, "quick_check(1)")  # the pages come first
    except sqlite3.Error as error:
        if primary_code(error) != sqlite3.SQLITE_AUTH:
            raise
    finally:
        store.connection.set_authorizer(None)


def require_listed(store: Store, session_ids: Collection[str]) -> None:
    """From these sessions' first row to their last, every index by session lists what the table holds."""
    own = f"SELECT min(+id), max(+id), count(*) FROM messages {{}} WHERE session_id {IN_BATCH}"
    wanted = (json.dumps(list(session_ids)),)
    by_session = (
        name for name in _indexes(store) if store.query(f"PRAGMA index_info({name})")[0][2] == "session_id"
    )
    listed = {store.query(own.format(f"INDEXED BY {index}"), wanted)[0] for index in by_session}
    for first, last, rows in listed:
        sql = own.format("NOT INDEXED") + " AND id BETWEEN ? AND ?"
        if len(listed) > 1 or store.query(sql, (*wanted, first, last))[0][2] != rows:
            raise damaged(store.path, "an index of `messages` does not match the table")


def require_no_worse(store: Store, failed_before: set[str]) -> None:
    """The slow, full checks. `failed_before` names the search indexes that failed them before."""
    require_sound(store, thorough=True)
    if broken := search.failing_indexes(store) - failed_before:
        raise check_failed(store.path, f"the search index {min(broken)} would be out of step")


def require_whole(store: Store) -> None:
    """Sessions are read through indexes, and those of a torn file can lack rows of the table.

    It takes short statements, like every read. Only counts that differ, which a running Hermes can
    also cause, lead to SQLite's own check.
    """
    rows, last = 0, -(2**63)
    step = (
        "SELECT count(*), max(id) FROM (SELECT id FROM messages NOT INDEXED WHERE id > ? ORDER BY id LIMIT ?)"
    )
    while (found := store.query(step, (last, _COUNT_STEP))[0])[0]:
        rows, last = rows + found[0], found[1]
    for index in _indexes(store):
        if store.value(f"SELECT count(*) FROM messages INDEXED BY {index} WHERE +id <= ?", (last,)) != rows:
            _require(store, "integrity_check(messages)")
            return


def require_newest_indexed(store: Store) -> None:
    """A quick check, for each start. After a torn write, an index usually lacks the newest rows."""
    for newest in store.query_bytes("SELECT id, session_id FROM messages ORDER BY id DESC LIMIT 1"):
        for index in _indexes(store):
            sql = f"SELECT 1 FROM messages INDEXED BY {index} WHERE +id = ? AND session_id IS CAST(? AS TEXT)"
            if not store.query(sql, newest):
                _require(store, "integrity_check(messages)")


def _indexes(store: Store) -> list[str]:
    return list(map(quote, store.column("SELECT name FROM pragma_index_list('messages') WHERE NOT partial")))


def _require(store: Store, check: str) -> None:
    for finding in "\n".join(store.column(f"PRAGMA main.{check}")).splitlines():
        if not _HARMLESS.match(finding):
            raise damaged(store.path, finding)
