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

    def packing(first: int, stop: int | None, otherwise: str) -> str:
        cells = ", ".join(list(values.values())[first:stop])
        return f"iif(coalesce({cells}, NULL) IS NULL, {otherwise}, {' || '.join(parts[:stop])})"

    common = packing(0, 2, "NULL")  # a tool's result fills the first two, and most other rows none
    return packing(2, None, common) if len(parts) > 2 else common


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


def origins(store: Store) -> dict[str, Origin]:
    """By session. `calls` is Hermes's count, also where some of the answers are archived."""
    cell = store.layout.of_session
    config, calls = cell("model_config"), cell("api_call_count")
    # 0.17.0 and a fresh branch record no runtime. Telegram gives whole seconds, and the CLI is no gateway.
    unseen = f"{store.layout.is_after_0_16:d} AND ifnull({cell('source')}, '') NOT IN ('telegram', 'cli')"
    sql = f"""SELECT id, iif(typeof({calls}) = 'integer', {calls}, 0),
        instr({cell("origin_json")}, '"imported_from"'), {cell("parent_session_id")} != '',
        instr({config}, '"gateway_runtime"'), {unseen}, instr({config}, '"codex_app_server"'),
        {store.layout.loses_messages:d} AND {cell("ended_at")} NOT NULL FROM sessions"""
    return {
        name: Origin(count, bool(imported), bool(forked), bool(newer), bool(may_be), bool(codex), bool(ended))
        for name, count, imported, forked, newer, may_be, codex, ended in store.query(sql)
    }
