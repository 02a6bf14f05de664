"""The rows of `messages` that other tables refer to, with a foreign key or without."""

import re
from collections import defaultdict
from collections.abc import Iterator

from hermes_dedup.sqltext import quote
from hermes_dedup.store.hermes import search
from hermes_dedup.store.hermes.layout import Store

_ROW_ID = re.compile(r"(?:^|_)row_?id$", re.IGNORECASE)
# Platforms number their messages too, so such a name counts only together with the row's session.
_MESSAGE_ID = re.compile(r"^(?!.*platform)(?:.*_)?(?:message|msg)_?id$", re.IGNORECASE)
_JSON = re.compile(r"_json$", re.IGNORECASE)


def referenced(store: Store) -> dict[int, str]:
    """Each with the name of a column that refers to it."""
    return {
        row_id: name
        for name, sql in (*_by_name(store), *_by_foreign_key(store))
        for row_id in store.column(sql)
    }


def _by_foreign_key(store: Store) -> Iterator[tuple[str, str]]:
    keys = defaultdict(list)
    for table, number, own, parent in store.query(
        """SELECT t.name, k.id, k."from", k."to" FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k
        WHERE t.type = 'table' AND t.rootpage AND lower(k."table") = 'messages'"""
    ):
        keys[table, number].append((own, parent or "id"))
    for (table, _), columns in keys.items():
        match = " AND ".join(f"m.{quote(parent)} = r.{quote(own)}" for own, parent in columns)
        yield f"{table}.{', '.join(own for own, _ in columns)}", _joined(table, match)


def _by_name(store: Store) -> Iterator[tuple[str, str]]:
    """Columns whose name says that they hold a row's id, and receipts in JSON that hold one."""
    skipped = ("hermes_dedup_", "sqlite_", *(f"{index.name}_" for index in search.indexes(store)))
    for table in store.column("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"):
        columns = [] if table.startswith(skipped) else store.columns(table)
        session = "id" if table == "sessions" else "session_id" if "session_id" in columns else None
        for column in columns:
            cell, name = f"r.{quote(column)}", f"{table}.{column}"
            if _ROW_ID.search(column):
                yield name, _joined(table, f"m.id = {cell}")
            elif session and _MESSAGE_ID.search(column):
                yield name, _joined(table, f"m.id = {cell} AND m.session_id = r.{session}")
            elif session and table != "sessions" and _JSON.search(column):
                valid = f"iif(json_valid(CAST({cell} AS TEXT)), CAST({cell} AS TEXT), NULL)"
                held = ", ".join(
                    f"json_extract({valid}, '$.{key}')" for key in ("row_id", "message_id", "id")
                )
                yield name, _joined(table, f"m.id = coalesce({held}) AND m.session_id = r.{session}")


def _joined(table: str, match: str) -> str:
    return f"SELECT DISTINCT m.id FROM {quote(table)} AS r JOIN messages AS m ON {match}"
