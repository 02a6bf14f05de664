"""Reading a session's archived rows, one at a time, and keeping only what the rules need of each."""

import marshal
import re
from hashlib import sha256
from math import nan

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.row import USER
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import PER_COPY_COLUMNS, Store
from hermes_dedup.store.hermes.messages import fetch, row_ids

_CALL_NAMES = re.compile(rb'"(?:id|name)":\s*"([^"]*)"')
_QUOTED = re.compile(rb'"([^"]+)"')
_MODEL_ONLY = re.compile(rb'"model_only":\s*true')
# Compaction can join its summary to a prompt, which is then between the first two marks, or after the last.
_PRIOR, _END_OF_PRIOR = b"not a new message]", b"[END OF PRIOR CONTEXT"
_END_OF_SUMMARY = b"not the summary above ---"
LEADING = ("role", "content", "tool_calls", "tool_call_id", "display_metadata")
_PLAIN_MARSHAL = 2  # the last format in which equal values give equal bytes

# The fields of `Archived` from `digest` to `has_nul`.
_Traits = tuple[bytes, int, object, tuple[bytes, ...], int | None, int, int, bool]


def _compared(store: Store) -> str:
    others = (
        name for name in store.layout.columns if name not in {*PER_COPY_COLUMNS, *LEADING, "session_id"}
    )
    return ", ".join([store.layout.select(*LEADING), *map(quote, others)])


def archived_rows(store: Store, session_id: str, *, live: bool = False) -> list[Archived]:
    """In id order, without `session_meta` rows. Or else the `live` ones, in the same form."""
    shared: dict[bytes, _Traits] = {}  # so that equal rows cost no more than a pointer

    def reduce(record: Record) -> Archived:
        row_id, time, compacted, uid, absorbed = record[:5]
        cells = record[5:]
        digest = sha256(marshal.dumps(cells, _PLAIN_MARSHAL)).digest()[:16]
        if digest not in shared:
            shared[digest] = traits(digest, cells)
        seconds = time if isinstance(time, int | float) else nan
        return Archived(row_id, seconds, compacted == 1, *shared[digest], uid, _uids(absorbed))

    layout = store.layout
    ids = row_ids(store, session_id, f"{layout.live} = {live:d} AND role != 'session_meta'")
    own = layout.select("id", "timestamp", "compacted", "message_uid", "absorbed_message_uids")
    return list(fetch(store, f"{own}, {_compared(store)}", ids, reduce))


def _uids(cell: object) -> tuple[bytes, ...]:
    """Of a JSON list."""
    return tuple(_QUOTED.findall(as_bytes(cell))) if cell else ()


def traits(digest: bytes, cells: Record) -> _Traits:
    """What equal rows share. The cells begin with those of `LEADING`."""
    role = cells[0]
    text, tool_calls, call_id, metadata = (as_bytes(cell or b"") for cell in cells[1 : len(LEADING)])
    calls = (call_id,) if call_id else tuple(_CALL_NAMES.findall(tool_calls))
    gist = hash((role, calls or text.strip()))
    # The display knows a call by its ids alone, and any other row by its text too.
    words = b"" if calls and not call_id else _without_summary(text) if role == USER else text
    face = None if _MODEL_ONLY.search(metadata) else hash((role, calls, words))
    look = hash((role, text, tool_calls, call_id))
    texts = [cell for cell in cells[1:] if isinstance(cell, bytes)]
    return digest, gist, role, calls, face, look, sum(map(len, texts)), any(0 in text for text in texts)


def _without_summary(text: bytes) -> bytes:
    before, joined, _ = text.partition(_END_OF_PRIOR)
    prompt = before.split(_PRIOR, 1)[-1] if joined else text.partition(_END_OF_SUMMARY)[2]
    return prompt.strip() or text
