"""Reading a session's live messages as the rules see them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat
from operator import itemgetter

from hermes_dedup.detect.row import PAYLOAD, Origin, Row, by_column
from hermes_dedup.keys import KEY_COLUMNS, PAYLOAD_COLUMNS
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import DERIVED_COLUMNS, Layout, Store
from hermes_dedup.store.hermes.messages import BATCH, fetch, row_ids

HIDDEN = "hidden"  # the `display_kind` of a row that no client shows

_ID = itemgetter(Row._fields.index("id"))

# The columns in which true copies are known to differ, or which the rules read by name.
_UNDERSTOOD = {
    *("id", "session_id", "role", "timestamp", "finish_reason", "platform_message_id", "observed"),
    *("active", "compacted", "_compressed_summary", "token_count", "effect_disposition"),
    *("message_uid", "absorbed_message_uids", "tool_call_uid", "tool_call_uids"),
    *PAYLOAD_COLUMNS,
    *DERIVED_COLUMNS,
    *KEY_COLUMNS,
}
_ORIGIN_COLUMNS = ("id", "source", "api_call_count", "origin_json", "model_config", "parent_session_id")
# These values say no more than NULL does.
_BLANK = {"observed": "0", "display_kind": f"'{HIDDEN}'"}


def row_columns(layout: Layout) -> str:
    """The select list for a `Row`, in its order. Columns cost time, so the rare ones come packed."""
    details = [name for name in (*PAYLOAD_COLUMNS[2:], "observed") if name in layout.columns]
    extras = [name for name in layout.columns if name not in _UNDERSTOOD]
    return ", ".join(
        (
            layout.select("role", "content", "tool_calls"),
            _packed({name: _value(name) for name in details}),
            layout.select("id", "timestamp", "finish_reason", "platform_message_id"),
            _packed({name: f"nullif({_value(name)}, '')" for name in extras}),
            layout.select("message_uid"),
        )
    )


def _value(name: str) -> str:
    return f"nullif({quote(name)}, {_BLANK[name]})" if name in _BLANK else quote(name)


def _packed(values: Mapping[str, str]) -> str:
    """SQL for what `detect.row.by_column` reads, or NULL if no column is filled."""
    if not values:
        return "NULL"
    parts = []
    for name, value in values.items():
        label = f"{len(as_bytes(name))}:{name}".replace("'", "''")
        parts.append(
            f"iif({value} IS NULL, '', '{label}' || length(CAST({value} AS BLOB)) || ':' || {value})"
        )
    return f"iif(coalesce({', '.join(values.values())}, NULL) IS NULL, NULL, {' || '.join(parts)})"


def with_extras(extras: bytes | None, cells: Mapping[str, object]) -> bytes | None:
    """A row's `extras`, had it these cells."""
    if _UNDERSTOOD.issuperset(cells):
        return extras
    values = by_column(extras)
    for name in cells.keys() - _UNDERSTOOD:
        values[as_bytes(name)] = b"" if cells[name] in (None, HIDDEN) else as_bytes(cells[name])
    return (
        b"".join(b"%d:%b" % (len(part), part) for item in values.items() if item[1] for part in item) or None
    )


def live_rows(store: Store, columns: str, session_id: str, size: int) -> list[Row]:
    """In id order. `columns` comes from `row_columns`, and `size` counts all the session's rows."""
    records: Iterable[Record]
    if size > BATCH:
        records = fetch(store, columns, row_ids(store, session_id, store.layout.live), _sharing())
    else:
        sql = f"SELECT {columns} FROM messages WHERE session_id = ? AND {store.layout.live}"
        records = sorted(store.query_bytes(sql, (session_id,)), key=_ID)
    return list(map(tuple.__new__, repeat(Row), records))


def some_rows(store: Store, ids: Sequence[int]) -> list[Row]:
    """Live or not."""
    return list(map(Row._make, fetch(store, row_columns(store.layout), ids, _sharing())))


def _sharing() -> Callable[[Record], Record]:
    """A long session can be mostly copies, so its rows hold each text once between them."""
    held: dict[object, object] = {}
    return lambda record: (*map(held.setdefault, record[PAYLOAD], record[PAYLOAD]), *record[PAYLOAD.stop :])


def origin(store: Store, session_id: str) -> Origin:
    """Hermes may lack any of these columns, or the session's row."""
    names = [name for name in _ORIGIN_COLUMNS if name in store.layout.session_columns]
    records = store.query(f"SELECT {', '.join(names)} FROM sessions WHERE id = ?", (session_id,))
    own = dict(zip(names, records[0], strict=True)) if records else {}
    calls, config = own.get("api_call_count"), str(own.get("model_config"))
    archived = f"SELECT 1 FROM messages WHERE session_id = ? AND NOT {store.layout.live} LIMIT 1"
    return Origin(
        calls=calls if isinstance(calls, int) and not store.query(archived, (session_id,)) else 0,
        imported='"imported_from"' in str(own.get("origin_json")),
        forked=bool(own.get("parent_session_id")),
        newer_gateway='"gateway_runtime"' in config,
        # 0.17.0 and a fresh branch record no runtime. Telegram gives whole seconds; the CLI is no gateway.
        newer_unseen=(store.layout.schema_version or 0) >= 16
        and own.get("source") not in ("telegram", "cli"),
        codex='"codex_app_server"' in config,  # the billing columns can come from two providers
    )
