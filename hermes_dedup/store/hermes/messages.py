"""Reading messages, one session at a time and in short statements."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter

from hermes_dedup.detect.row import META, PAYLOAD, Row
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.results import Archive
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Layout, Store

# In rollback-journal mode Hermes cannot write while we read, so no statement reads more rows.
_BATCH = 2000

_as_row = partial(tuple.__new__, Row)


def session_sizes(store: Store) -> dict[str, int]:
    """Rows by session, archived ones included, whether or not the session has a row in `sessions`."""
    sizes = store.query("SELECT session_id, count(*) FROM messages GROUP BY session_id")
    return {session_id: rows for session_id, rows in sizes if isinstance(session_id, str)}


def row_count(store: Store) -> int:
    return int(store.value("SELECT count(*) FROM messages"))


def row_ids(store: Store, session_id: str, condition: str) -> list[int]:
    sql = f"SELECT json_group_array(id) FROM messages WHERE session_id = ? AND {condition}"
    return sorted(json.loads(store.value(sql, (session_id,))))


def fetch(store: Store, columns: str, ids: Sequence[int], *, decoded: bool = False) -> Iterator[Record]:
    """These columns of these rows, for sorted `ids` in id order."""
    sql = f"SELECT {columns} FROM messages WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
    query = store.query if decoded else store.query_bytes
    batches = (json.dumps(ids[start : start + _BATCH]) for start in range(0, len(ids), _BATCH))
    return chain.from_iterable(query(sql, (batch,)) for batch in batches)


def row_columns(layout: Layout) -> str:
    """The select list for a `Row`, in its order. Columns cost time, so the rare ones come as one."""
    rare = [name for name in PAYLOAD_COLUMNS[2:] if name in layout.columns]
    joined = " || ".join(f"ifnull(length(CAST({name} AS BLOB)) || ':' || {name}, '-')" for name in rare)
    details = f"iif(coalesce({', '.join(rare)}, NULL) IS NULL, NULL, {joined})" if rare else "NULL"
    plain = ("id", "timestamp", "finish_reason", "platform_message_id", "api_content", "display_metadata")
    keyed = "dedup_key IS NOT NULL" if layout.constraint else "0"
    return f"{layout.select('role', 'content', 'tool_calls')}, {details}, {layout.select(*plain)}, {keyed}"


def live_rows(store: Store, columns: str, session_id: str, size: int) -> list[Row]:
    """In id order. `columns` comes from `row_columns`, and `size` from `session_sizes`."""
    records: Iterable[Record]
    if size > _BATCH:
        records = fetch(store, columns, row_ids(store, session_id, store.layout.live))
    else:
        sql = f"SELECT {columns} FROM messages WHERE session_id = ? AND {store.layout.live}"
        records = store.query_bytes(sql, (session_id,))
    return sorted(map(_as_row, records), key=attrgetter("id"))


def is_open(store: Store, session_id: str) -> bool:
    if "ended_at" not in store.layout.session_columns:
        return True
    return store.value("SELECT ended_at FROM sessions WHERE id = ?", (session_id,)) is None


def measure_archive(store: Store, session_id: str, live: Sequence[Row]) -> Archive:
    """A copy is an archived row that stands again later, where compaction carried it forward."""
    layout = store.layout
    ids = row_ids(store, session_id, f"NOT {layout.live}")
    later = {hash(row[PAYLOAD]): row.time for row in live}
    archived = []  # only a hash of each row, since archives can fill gigabytes
    for *cells, compacted in fetch(store, f"{row_columns(layout)}, {layout.select('compacted')}", ids):
        row = _as_row(cells)
        if row.role != META:
            size = sum(len(as_bytes(cell)) for cell in (row.content, row.tool_calls, row.details) if cell)
            archived.append((hash(row[PAYLOAD]), row.time, compacted, size))
    copies = copy_bytes = 0
    for payload, time, compacted, size in reversed(archived):
        # A row that /undo archived is not compacted, and its text may really have been sent again.
        if payload in later and (compacted or later[payload] == time):
            copies += 1
            copy_bytes += size
        later[payload] = time
    return Archive(rows=len(ids), copies=copies, copy_bytes=copy_bytes)
