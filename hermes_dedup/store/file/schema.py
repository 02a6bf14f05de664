"""Asking SQLite what a schema would do, by compiling statements without running them."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import primary_code

_VERBS = {sqlite3.SQLITE_INSERT: "insert", sqlite3.SQLITE_UPDATE: "update", sqlite3.SQLITE_DELETE: "delete"}


class Write(NamedTuple):
    verb: str
    table: str
    column: str | None  # of an update


def definitions(db: Database, kind: str) -> dict[str, str]:
    """The SQL of every table, view, index or trigger, by name and oldest first."""
    sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND sql NOT NULL ORDER BY rowid"
    return dict(db.query(sql, (kind,)))


def triggers_on(db: Database, table: str) -> dict[str, str]:
    sql = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE"
    return dict(db.query(sql, (table,)))


def statement(db: Database, verb: str, table: str) -> str:
    """A statement that fires all of the table's triggers for this verb."""
    if verb == "update":
        changes = ", ".join(f"{quote(name)} = NULL" for name in db.columns(table))
        return f"UPDATE {quote(table)} SET {changes}"
    return f"INSERT INTO {quote(table)} DEFAULT VALUES" if verb == "insert" else f"DELETE FROM {quote(table)}"


def trigger_writes(db: Database, sql: str) -> dict[str, set[Write]]:
    """What each trigger that `sql` fires can write, triggers fired by triggers included."""
    writes: dict[str, set[Write]] = defaultdict(set)

    def note(action: int, table: str | None, column: str | None, _: str | None, trigger: str | None) -> int:
        if trigger and table and action in _VERBS:
            writes[trigger].add(Write(_VERBS[action], table, column))
        return sqlite3.SQLITE_OK

    db.connection.set_authorizer(note)  # this also makes SQLite compile a cached statement anew
    try:
        db.query(f"EXPLAIN {sql}")
    finally:
        db.connection.set_authorizer(None)
    return dict(writes)


def uncompilable(db: Database) -> dict[str, str]:
    """The statements that a view or a trigger makes fail, each with the view or table that it uses."""
    probes = {f"SELECT * FROM {quote(view)}": view for view in definitions(db, "view")}
    for table in db.column("SELECT DISTINCT tbl_name FROM sqlite_master WHERE type = 'trigger'"):
        with suppress(sqlite3.OperationalError):  # a broken view, which has a probe of its own
            probes |= {statement(db, verb, table): table for verb in _VERBS.values()}
    return {sql: name for sql, name in probes.items() if _fault(db, sql)}


def blame(db: Database, sql: str, table: str) -> str:
    """The object that makes `sql` fail, and why. It drops triggers to find out, so roll back afterwards."""
    fault = _fault(db, sql)
    for name in triggers_on(db, table):
        db.execute(f"DROP TRIGGER {quote(name)}")
        if _fault(db, sql) != fault:
            return f"trigger {name} ({fault})"
    return f"view {table} ({fault})"


def _fault(db: Database, sql: str) -> str | None:
    try:
        trigger_writes(db, sql)
    except sqlite3.OperationalError as error:
        if primary_code(error) != sqlite3.SQLITE_ERROR:
            raise
        return str(error)
    return None


@contextmanager
def empty_copy(db: Database) -> Iterator[Database]:
    """The schema alone, in memory, without the objects that need another program's extensions."""
    with closing(Database(db.path, "mode=memory")) as copy:
        tables = sorted(definitions(db, "table").values(), key=lambda sql: "CREATE VIRTUAL" not in sql)
        others = [sql for kind in ("index", "view", "trigger") for sql in definitions(db, kind).values()]
        for sql in tables + others:
            with suppress(sqlite3.OperationalError):  # also a table that SQLite has just made by itself
                copy.execute(sql)
        yield copy


@contextmanager
def triggers_suspended(db: Database, names: Collection[str]) -> Iterator[None]:
    """Use it inside a transaction: on failure it is the rollback that restores the triggers."""
    suspended = {name: sql for name, sql in definitions(db, "trigger").items() if name in names}
    for name in suspended:
        db.execute(f"DROP TRIGGER {quote(name)}")
    yield
    for sql in suspended.values():
        db.execute(sql)
