"""Whole rows, and carrying their cells through the journal and back without changing a byte or a type."""

import json
from collections.abc import Mapping, Sequence

from hermes_dedup.keys import PAYLOAD_COLUMNS, content_hash
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch

Cells = dict[str, object]

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def whole_rows(store: Store, ids: Sequence[int]) -> dict[int, Cells]:
    columns = store.layout.columns
    records = fetch(store, ", ".join(map(quote, columns)), sorted(ids), decoded=True)
    at = columns.index("id")
    return {record[at]: dict(zip(columns, record, strict=True)) for record in records}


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
    if name == "content" and isinstance(value, str) and isinstance(shared, str) and value.endswith(shared):
        return {"prefix": value.removesuffix(shared)}
    return value


def _unpack_cell(value: object, shared: object) -> object:
    if not isinstance(value, dict):
        return value
    return bytes.fromhex(value["hex"]) if "hex" in value else f"{value['prefix']}{shared}"


def insert_row(store: Store, cells: Cells) -> None:
    marks, values = _bind(cells)
    store.execute(
        f"INSERT INTO messages ({', '.join(map(quote, cells))}) VALUES ({', '.join(marks)})", values
    )


def update_row(store: Store, row_id: int, cells: Cells) -> None:
    marks, values = _bind(cells)
    changes = ", ".join(f"{quote(name)} = {mark}" for name, mark in zip(cells, marks, strict=True))
    store.execute(f"UPDATE messages SET {changes} WHERE id = ?", [*values, row_id])


def _bind(cells: Cells) -> tuple[list[str], list[object]]:
    """Text goes as bytes and is cast back, since Python will not bind text that is not UTF-8."""
    marks = ["CAST(? AS TEXT)" if isinstance(value, str) else "?" for value in cells.values()]
    return marks, [as_bytes(value) if isinstance(value, str) else value for value in cells.values()]
