"""Whole rows, and carrying their cells through the journal and back without changing a byte or a type."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext

from hermes_dedup.keys import PAYLOAD_COLUMNS, content_hash
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.schema import triggers_suspended
from hermes_dedup.store.hermes.layout import IDENTITY, Store
from hermes_dedup.store.hermes.messages import batches
from hermes_dedup.store.hermes.triggers import display_triggers

Cells = dict[str, object]

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def whole_rows(store: Store, ids: Sequence[int]) -> Iterator[Cells]:
    """One at a time, in the order of `ids`."""
    columns = store.layout.columns
    listed = ", ".join(f"m.{quote(name)}" for name in columns)
    sql = f"SELECT {listed} FROM json_each(?) AS wanted CROSS JOIN messages AS m ON m.id = wanted.value"
    for batch in batches(ids):
        for record in store.execute(sql, (batch,)):
            yield dict(zip(columns, record, strict=True))


def payload_hash(row: Cells) -> str:
    return content_hash(map(row.get, PAYLOAD_COLUMNS))


def pack(cells: Mapping[str, object], survivor: Mapping[str, object]) -> str:
    if not cells:
        return "{}"
    return _to_json({name: _pack_cell(name, value, survivor) for name, value in cells.items()})


def unpack(text: str, survivor: Mapping[str, object]) -> Cells:
    return {name: _unpack_cell(value, survivor.get(name)) for name, value in json.loads(text).items()}


def _pack_cell(name: str, value: object, survivor: Mapping[str, object]) -> object:
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    # Only for content, which undo verifies: the journal should not hold the text that both rows share.
    shared = survivor.get("content")
    if name != "content" or not isinstance(value, str) or not isinstance(shared, str):
        return value
    if value.endswith(shared):
        return {"prefix": value.removesuffix(shared)}
    if core := shared.strip():
        prefix, found, suffix = value.partition(core)
        if found:
            start = shared.index(core)
            return {"prefix": prefix, "slice": [start, start + len(core)], "suffix": suffix}
    return value


def _unpack_cell(value: object, shared: object) -> object:
    if not isinstance(value, dict):
        return value
    if "hex" in value:
        return bytes.fromhex(value["hex"])
    return value["prefix"] + str(shared)[slice(*value.get("slice", [None]))] + value.get("suffix", "")


def insert_row(store: Database, cells: Cells) -> None:
    marks, values = _bind(cells)
    store.execute(
        f"INSERT INTO messages ({', '.join(map(quote, cells))}) VALUES ({', '.join(marks)})", values
    )


def update_row(store: Store, row_id: int, cells: Cells) -> None:
    marks, values = _bind(cells)
    changes = ", ".join(f"{quote(name)} = {mark}" for name, mark in zip(cells, marks, strict=True))
    placed = IDENTITY in cells  # Hermes's trigger would clear the row's place in the display
    with triggers_suspended(store, display_triggers(store, "update")) if placed else nullcontext():
        store.execute(f"UPDATE messages SET {changes} WHERE id = ?", [*values, row_id])


def _bind(cells: Cells) -> tuple[list[str], list[object]]:
    """Text goes as bytes and is cast back, since Python will not bind text that is not UTF-8."""
    marks = ["CAST(? AS TEXT)" if isinstance(value, str) else "?" for value in cells.values()]
    return marks, [as_bytes(value) if isinstance(value, str) else value for value in cells.values()]
