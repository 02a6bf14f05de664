"""Reading messages, one session at a time and in short statements."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Store

# In rollback-journal mode Hermes cannot write while we read, so no statement reads more rows.
BATCH = 2000
IN_BATCH = "IN (SELECT value FROM json_each(?))"


def session_sizes(store: Store) -> dict[str, int]:
    """Rows by session, archived ones included, whether or not the session has a row in `sessions`."""
    sizes = store.query("SELECT session_id, count(*) FROM messages GROUP BY session_id")
    return {session_id: rows for session_id, rows in sizes if isinstance(session_id, str)}


def is_nameable(session_id: str) -> bool:
    """Python binds only valid UTF-8, so no statement can name a session whose id is not."""
    return session_id.encode(errors="replace") == as_bytes(session_id)


def last_row_id(store: Store, session_id: str) -> int:
    return int(store.value("SELECT coalesce(max(+id), -1) FROM messages WHERE session_id = ?", (session_id,)))


def delete_orphans(store: Store, index: str, *others: str) -> bool:
    """Delete from these tables the sessions that `index` lists and that have no messages. Were there any?"""
    gone = store.query(
        f"SELECT DISTINCT session_id FROM {index} AS s"
        " WHERE NOT EXISTS (SELECT 1 FROM messages WHERE session_id = s.session_id)"
    )
    for table in (index, *others):
        store.connection.executemany(f"DELETE FROM {table} WHERE session_id = ?", gone)
    return bool(gone)


def row_count(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM messages"))


def count_missing(store: Store, other: Store) -> int:
    """The messages that `other` lacks. An id is not enough, since a restore lets ids be used again."""
    sql = "SELECT id, session_id, timestamp FROM messages WHERE role != 'session_meta'"
    return len(set(store.query(sql, each=hash)).difference(other.query(sql, each=hash)))


def row_ids(store: Store, session_id: str, condition: str) -> list[int]:
    sql = f"SELECT json_group_array(id) FROM messages WHERE session_id = ? AND {condition}"
    return sorted(json.loads(store.value(sql, (session_id,))))


def all_ids(store: Store) -> list[int]:
    return sorted(json.loads(store.value("SELECT json_group_array(id) FROM messages")))


def batches(ids: Sequence[int]) -> Iterator[str]:
    """Each is the parameter of one statement that has `IN_BATCH`."""
    return (json.dumps(ids[start : start + BATCH]) for start in range(0, len(ids), BATCH))


def fetch(
    store: Store, columns: str, ids: Sequence[int], each: Callable[[Record], Any] = tuple
) -> Iterator[Any]:
    """These columns of these rows, with text as bytes, for sorted `ids` in id order."""
    sql = f"SELECT {columns} FROM messages WHERE id {IN_BATCH} ORDER BY id"
    return chain.from_iterable(store.query_bytes(sql, (batch,), each) for batch in batches(ids))
