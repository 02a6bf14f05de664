"""What runs have seen of each session, so that it need not be read again, and what they had to leave.

The first is a mere cache. An entry holds only for these rules, and until Hermes changes the session: a new
or deleted row changes its extent, and our trigger drops the entry when a row is edited.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from hermes_dedup.detect.plan import RULES
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent


class Task(NamedTuple):
    """A session's live rows, or its archive."""

    session_id: str
    archived: bool


class Summary(NamedTuple):
    """All that a report needs of rows among which no copy is to go."""

    rows: int = 0
    text: int = 0  # bytes: of live rows those that the model is sent, of archived ones all
    roles: Mapping[str, int] = {}
    doubtful: int = 0
    repeats: int = 0  # real ones among live rows; in an archive, the rows that are displayed again
    spared: bool = False  # copies stay that the user has put back, so that only unattended runs are done


class Postponed(NamedTuple):
    reason: str  # a `Postponement`
    last_row_id: int  # of the session, at that time
    seconds: float = 0  # the most time that was not enough


class Seen:
    def __init__(self, store: Store) -> None:
        columns = "session_id, archived, rows, last_row_id, calls, summary"
        sql = f"SELECT {columns} FROM hermes_dedup_seen WHERE rules = ?"
        entries = store.query(sql, (RULES,)) if store.layout.notes_changes else []
        self._entries = {(name, bool(archived)): rest for name, archived, *rest in entries}
        self._store, self._calls = store, sessions.calls(store)

    def has(self, task: Task, extent: Extent) -> bool:
        return bool(self._entries.get(task, [])[:3] == [*extent, self._calls.get(task.session_id, 0)])

    def get(self, task: Task, extent: Extent) -> Summary | None:
        return Summary(*json.loads(self._entries[task][3])) if self.has(task, extent) else None

    def note(self, task: Task, summary: Summary) -> None:
        """For the session as it is now."""
        extent = messages.extent(self._store, task.session_id)
        figures = json.dumps(summary, separators=(",", ":"))
        self._store.execute(
            "INSERT INTO hermes_dedup_seen VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE"
            " SET (rules, rows, last_row_id, calls, summary) = (?3, ?4, ?5, ?6, ?7)"
            " WHERE (rules, rows, last_row_id, calls, summary) != (?3, ?4, ?5, ?6, ?7)",
            (*task, RULES, *extent, self._calls.get(task.session_id, 0), figures),
        )


def archive_shrank(store: Store, session_id: str, former: Extent) -> None:
    """That changes nothing about the live rows."""
    store.execute(
        "UPDATE hermes_dedup_seen SET (rows, last_row_id) = (?, ?)"
        " WHERE (session_id, archived, rows, last_row_id) = (?, 0, ?, ?)",
        (*messages.extent(store, session_id), session_id, *former),
    )


def forget(store: Store, session_id: str) -> None:
    store.execute("DELETE FROM hermes_dedup_seen WHERE session_id = ?", (session_id,))


def postponed(store: Store) -> dict[Task, Postponed]:
    rows = store.query("SELECT * FROM hermes_dedup_postponed")
    return {Task(session_id, bool(archived)): Postponed(*rest) for session_id, archived, *rest in rows}


def postpone(store: Store, tasks: Mapping[Task, Postponed | None]) -> None:
    """None says that nothing is left of that task."""
    own = "FROM hermes_dedup_postponed WHERE session_id = ? AND archived = ?"
    store.connection.executemany(f"DELETE {own}", (task for task, left in tasks.items() if not left))
    for task, left in tasks.items():
        if left and store.query(f"SELECT reason, last_row_id, seconds {own}", task) != [left]:
            store.execute("REPLACE INTO hermes_dedup_postponed VALUES (?, ?, ?, ?, ?)", (*task, *left))
