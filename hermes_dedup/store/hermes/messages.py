"""Reading messages, one session at a time and in short statements."""

import json
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Store

# In rollback-journal mode Hermes cannot write while we read, so no statement reads more rows.
BATCH = 2000
IN_BATCH = "IN (SELECT value FROM json_each(?))"


class Extent(NamedTuple):
    """Of a session, archived rows included."""

    rows: int
    last_id: int


def extents(store: Store, *, latest_first: bool = False) -> dict[str, Extent]:
    """By session, whether or not it has a row in `sessions`."""
    order = "ORDER BY max(timestamp) DESC, 3 DESC" if latest_first else ""
    found = store.query(f"SELECT session_id, count(*), max(id) FROM messages GROUP BY session_id {order}")
    return {session_id: Extent(rows, last) for session_id, rows, last in found if isinstance(session_id, str)}


def extent(store: Store, session_id: str) -> Extent:
    sql = "SELECT count(*), coalesce(max(+id), -1) FROM messages WHERE session_id = ?"
    return Extent(*store.query(sql, (session_id,))[0])


def is_nameable(session_id: str) -> bool:
    """Python binds only valid UTF-8, so no statement can name a session whose id is not."""
    return session_id.encode(errors="replace") == as_bytes(session_id)


def delete_orphans(store: Store, index: str, *others: str) -> None:
    """Delete from these tables the sessions that `index` lists and that have no messages."""
    gone = store.query(
        f"SELECT DISTINCT session_id FROM {index} AS s"
        " WHERE NOT EXISTS (SELECT 1 FROM messages WHERE session_id = s.session_id)"
    )
    for table in (index, *others):
        store.connection.executemany(f"DELETE FROM {table} WHERE session_id = ?", gone)


def row_count(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM messages"))


def count_missing(store: Store, other: Store) -> int:
    """The messages that `other` lacks. An id is not enough, since a restore lets ids be used again."""
    sql = "SELECT id, session_id, timestamp FROM messages WHERE role != 'session_meta'"
    return len(set(store.query(sql, each=hash)).difference(other.query(sql, each=hash)))


def row_ids(store: Store, session_id: str, condition: str) -> list[int]:
    sql = f"SELECT json_group_array(id) FROM messages WHERE session_id = ? AND {condition}"
    return sorted(json.loads(store.value(sql, (session_id,))))


def inactive_after(store: Store, session_id: str, row_id: int) -> list[int]:
    return row_ids(store, session_id, f"NOT {store.layout.live} AND +id > {row_id:d}")


def other_ids(store: Store, ids: Sequence[int]) -> list[int]:
    """Of the rows that are not among the sorted `ids`. A set of all ids would be a write's largest object."""
    every = store.execute("SELECT id FROM messages")
    return sorted(i for (i,) in every if (at := bisect_left(ids, i)) == len(ids) or ids[at] != i)


def batches(ids: Sequence[int]) -> Iterator[str]:
    """Each is the parameter of one statement that has `IN_BATCH`."""
    return (json.dumps(ids[start : start + BATCH]) for start in range(0, len(ids), BATCH))


def fetch(
    store: Store, columns: str, ids: Sequence[int], each: Callable[[Record], Any] = tuple
) -> Iterator[Any]:
    """These columns of these rows, with text as bytes, for sorted `ids` in id order."""
    sql = f"SELECT {columns} FROM messages WHERE id {IN_BATCH} ORDER BY id"
    return chain.from_iterable(store.query_bytes(sql, (batch,), each) for batch in batches(ids))
