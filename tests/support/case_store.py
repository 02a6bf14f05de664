"""One real store that has a session for each case in tests/cases/."""

from tests.cases import CASES
from tests.support import stores


def store_of_cases(folder, layout):
    """The store, and for each case the ids of its rows by mark."""
    store = stores.create(folder, layout)
    add_columns(store)
    marked = {name: stores.write(store, text, name) for name, (_, text) in CASES.items()}
    calls = "SELECT total(json_array_length(tool_calls)) FROM messages WHERE session_id = sessions.id"
    stores.sql(store, f"UPDATE sessions SET tool_call_count = ({calls})")
    return store, marked


def add_columns(store):
    present = {name for (name,) in stores.sql(store, "SELECT name FROM pragma_table_info('messages')")}
    for column in sorted({"observed", "display_kind", "attachment", "message_uid"} - present):
        stores.sql(store, f"ALTER TABLE messages ADD {column}")


def by_session(store):
    found = {name: [] for name in CASES}
    for row in stores.rows(store).values():
        found[row["session_id"]].append(row["id"])
    return found
