"""Reading a session's archived rows, one at a time, and keeping only what the rules need of each."""

import marshal
import re
from hashlib import sha256
from math import nan

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.row import TOOL
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import PER_COPY_COLUMNS, Store
from hermes_dedup.store.hermes.messages import all_ids, fetch, row_ids

_CALL_NAMES = re.compile(rb'"(?:id|name)":\s*"([^"]*)"')
_LEADING = ("role", "content", "tool_calls", "tool_call_id")
_PLAIN_MARSHAL = 2  # the last format in which equal values give equal bytes
# What a row fills beside its text: its other columns, and its entries in the indexes.
ROW_OVERHEAD = 60
_SAMPLE = 4000


def _compared(store: Store) -> str:
    others = (
        name for name in store.layout.columns if name not in {*PER_COPY_COLUMNS, *_LEADING, "session_id"}
    )
    return ", ".join([store.layout.select(*_LEADING), *map(quote, others)])


def archived_rows(store: Store, session_id: str) -> list[Archived]:
    """In id order, without `session_meta` rows."""
    shared: dict[bytes, tuple[bytes, int, bool, int]] = {}  # so that equal rows cost no more than a pointer

    def reduce(record: Record) -> Archived:
        row_id, time, compacted, uid = record[:4]
        cells = record[4:]
        digest = sha256(marshal.dumps(cells, _PLAIN_MARSHAL)).digest()[:16]
        if digest not in shared:
            shared[digest] = (digest, _gist(*cells[:4]), cells[0] == TOOL, _size(cells))
        digest, gist, is_result, size = shared[digest]
        seconds = time if isinstance(time, int | float) else nan
        return Archived(row_id, seconds, compacted == 1, digest, gist, is_result, uid, size)

    layout = store.layout
    ids = row_ids(store, session_id, f"NOT {layout.live} AND role != 'session_meta'")
    columns = f"{layout.select('id', 'timestamp', 'compacted', 'message_uid')}, {_compared(store)}"
    return list(fetch(store, columns, ids, reduce))


def _gist(role: object, content: object, tool_calls: object, tool_call_id: object) -> int:
    calls = tool_call_id or (tool_calls and tuple(_CALL_NAMES.findall(as_bytes(tool_calls))))
    return hash((role, calls or as_bytes(content or b"").strip()))


def _size(cells: Record) -> int:
    return sum(len(cell) for cell in cells[1:] if isinstance(cell, bytes))


def live_times(store: Store, session_id: str) -> dict[object, int]:
    sql = f"SELECT timestamp, max(id) FROM messages WHERE session_id = ? AND {store.layout.live} GROUP BY 1"
    return dict(store.query(sql, (session_id,)))


def total_weight(store: Store) -> float:
    """The text and overhead of all rows, from an even sample of them."""
    ids = all_ids(store)
    sample = ids[:: -(-len(ids) // _SAMPLE)]
    return len(ids) * (ROW_OVERHEAD + sum(fetch(store, _compared(store), sample, _size)) / len(sample))
