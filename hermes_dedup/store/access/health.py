"""Checks that a store is sound."""

import re

from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import check_failed, damaged
from hermes_dedup.store.hermes import search
from hermes_dedup.store.hermes.layout import Store

# SQLite also reports odd values and search drift, which Hermes lives with and which are not damage.
_HARMLESS = re.compile(r"ok$|(NULL|NUMERIC|TEXT|non-\w+) value in |CHECK constraint|.*(FTS5|fts5:)")
_COUNT_STEP = 20_000


def require_sound(store: Store, *, thorough: bool) -> None:
    """Every page of every table, and that the indexes through which we read `messages` are true."""
    checks = ["integrity_check"]
    if not thorough:
        others = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name != 'messages'"
        checks = [
            "integrity_check(messages)",
            *(f"quick_check({quote(name)})" for name in store.column(others)),
        ]
    for check in checks:
        _require(store, check)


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
    """A glance, for the step that runs at every start. What a tear keeps from an index is the newest rows."""
    for newest in store.query_bytes("SELECT id, session_id FROM messages ORDER BY id DESC LIMIT 1"):
        for index in _indexes(store):
            sql = f"SELECT 1 FROM messages INDEXED BY {index} WHERE +id = ? AND session_id IS CAST(? AS TEXT)"
            if not store.query(sql, newest):
                _require(store, "integrity_check(messages)")


def _indexes(store: Store) -> list[str]:
    return list(map(quote, store.column("SELECT name FROM pragma_index_list('messages') WHERE NOT partial")))


def _require(store: Store, check: str) -> None:
    for finding in store.column(f"PRAGMA {check}"):
        if not _HARMLESS.match(finding):
            raise damaged(store.path, finding.splitlines()[-1])
