"""Reading messages, one session at a time and in short statements."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Store

# In rollback-journal mode Hermes cannot write while we read, so no statement reads more rows.
BATCH = 2000
IN_BATCH = "IN (SELECT value FROM json_each(?))"


class Extent(NamedTuple):
    """Of a session, archived rows included."""

    rows: int
    last_id: int


def extents(store: Store) -> dict[str, Extent]:
    """By session, whether or not it has a row in `sessions`."""
    found = store.query("SELECT session_id, count(*), max(id) FROM messages GROUP BY session_id")
    return {session_id: Extent(rows, last) for session_id, rows, last in found if isinstance(session_id, str)}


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


def referenced(store: Store) -> dict[int, str]:
    """The rows that a fork's foreign keys refer to, each with such a key's name."""
    keys = defaultdict(list)
    for table, number, own, parent in store.query(
        """SELECT t.name, k.id, k."from", k."to" FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k
        WHERE t.type = 'table' AND t.rootpage AND lower(k."table") = 'messages'"""
    ):
        keys[table, number].append((own, parent or "id"))
    found: dict[int, str] = {}
    for (table, _), columns in keys.items():
        match = " AND ".join(f"m.{quote(parent)} = r.{quote(own)}" for own, parent in columns)
        ids = store.column(f"SELECT DISTINCT m.id FROM {quote(table)} AS r JOIN messages AS m ON {match}")
        found |= dict.fromkeys(ids, f"{table}.{', '.join(own for own, _ in columns)}")
    return found
