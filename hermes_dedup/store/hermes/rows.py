"""Reading a session's live messages as the rules see them."""

from collections.abc import Iterable
from functools import partial
from operator import attrgetter

from hermes_dedup.detect.row import Row
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Layout, Store
from hermes_dedup.store.hermes.messages import BATCH, fetch, row_ids

_as_row = partial(tuple.__new__, Row)


def row_columns(layout: Layout) -> str:
    """The select list for a `Row`, in its order. Columns cost time, so the rare ones come as one."""
    rare = [name for name in PAYLOAD_COLUMNS[2:] if name in layout.columns]
    joined = " || ".join(f"ifnull(length(CAST({name} AS BLOB)) || ':' || {name}, '-')" for name in rare)
    details = f"iif(coalesce({', '.join(rare)}, NULL) IS NULL, NULL, {joined})" if rare else "NULL"
    plain = ("id", "timestamp", "finish_reason", "platform_message_id", "api_content", "display_metadata")
    return f"{layout.select('role', 'content', 'tool_calls')}, {details}, {layout.select(*plain)}"


def live_rows(store: Store, columns: str, session_id: str, size: int) -> list[Row]:
    """In id order. `columns` comes from `row_columns`, and `size` from `session_sizes`."""
    records: Iterable[Record]
    if size > BATCH:
        records = fetch(store, columns, row_ids(store, session_id, store.layout.live))
    else:
        sql = f"SELECT {columns} FROM messages WHERE session_id = ? AND {store.layout.live}"
        records = store.query_bytes(sql, (session_id,))
    return sorted(map(_as_row, records), key=attrgetter("id"))
