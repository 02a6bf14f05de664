"""Reading a session's archived rows."""

from collections.abc import Sequence

from hermes_dedup.detect.row import META, PAYLOAD, Row
from hermes_dedup.results import Archive
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch, row_ids
from hermes_dedup.store.hermes.rows import _as_row, row_columns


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
