"""Session counters. What they count differs between Hermes versions, so we only subtract and add back."""

import json

from hermes_dedup.store.hermes.layout import Store


def subtract(store: Store, session_id: str, *, rows: int, tool_calls: int, rows_left: int) -> str:
    """Returns what was really taken off, for `add_back`."""
    taken = {}
    # Hermes deletes a session whose message_count is not positive.
    for column, amount, least in (("message_count", rows, rows_left), ("tool_call_count", tool_calls, 0)):
        if amount and column in store.layout.session_columns:
            old = store.value(f"SELECT {column} FROM sessions WHERE id = ?", (session_id,))
            if isinstance(old, int):
                new = old - amount if old > amount else least
                store.execute(f"UPDATE sessions SET {column} = ? WHERE id = ?", (new, session_id))
                taken[column] = old - new
    return json.dumps(taken)


def add_back(store: Store, session_id: str, taken: str) -> None:
    amounts = json.loads(taken)
    for column in ("message_count", "tool_call_count"):
        if column in amounts:
            sql = f"UPDATE sessions SET {column} = {column} + ? WHERE id = ?"
            store.execute(sql, (amounts[column], session_id))
