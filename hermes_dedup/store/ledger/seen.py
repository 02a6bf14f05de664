"""What runs have seen of each session, so that it need not be read again, and what they had to leave.

The first is a mere cache. An entry's key covers all that its verdict reads, but for two things: our trigger
drops the entry when Hermes edits a row, and a run does when it changes what the journal says of the session.
"""

import json
from collections.abc import Mapping, Sequence
from enum import IntEnum
from hashlib import sha256
from typing import NamedTuple

from hermes_dedup.detect.row import Origin
from hermes_dedup.doubts import Doubt, Grade
from hermes_dedup.store.hermes import messages, rows
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.hermes.space import Weight
from hermes_dedup.store.ledger.rules import RULES


class Rows(IntEnum):
    """The two parts of a session."""

    LIVE = 0
    ARCHIVED = 1


class Task(NamedTuple):
    session_id: str
    part: Rows


class Summary(NamedTuple):
    """All that a report needs of rows among which no copy is to go."""

    rows: int = 0
    text: int = 0  # bytes: of live rows those that the model is sent, of archived ones all
    roles: Mapping[str, int] = {}
    doubts: Mapping[str, Sequence[int]] = {}  # for each `Doubt`: its rows, and their bytes
    repeats: int = 0  # real ones among live rows; in an archive, the rows that are displayed again
    risky: bool = False  # without its likely copies, this Hermes could lose the session's later messages
    spared: bool = False  # copies stay that the user has put back. A `repair` would take them

    @property
    def weight(self) -> Weight:
        return Weight(self.rows, self.text)

    @property
    def doubtful(self) -> int:
        return sum(rows for rows, _ in self.doubts.values())

    @property
    def likely(self) -> Weight:
        return Weight.total(
            Weight(*own) for name, own in self.doubts.items() if Doubt(name).grade is Grade.LIKELY
        )


class Postponed(NamedTuple):
    reason: str  # a `Postponement`
    last_row_id: int  # of the session, at that time
    seconds: float = 0  # the most time that was not enough


class Seen:
    def __init__(self, store: Store) -> None:
        layout, sql = store.layout, "SELECT session_id, archived, key, summary FROM hermes_dedup_seen"
        entries = store.query(sql) if layout.has_triggers else []
        self._entries = {Task(name, part): (key, summary) for name, part, key, summary in entries}
        self._store, self._origins = store, rows.origins(store)
        self._shared = sha256(ascii((RULES, layout.columns, layout.schema_version)).encode()).hexdigest()

    def origin(self, session_id: str) -> Origin:
        """The one that is in the session's key. Hermes may lack the session's row."""
        return self._origins.get(session_id, Origin())

    def _key(self, task: Task, extent: Extent) -> str:
        facts = (self._shared, *extent, *self.origin(task.session_id))
        return sha256(repr(facts).encode()).hexdigest()[:16]

    def has(self, task: Task, extent: Extent) -> bool:
        return task in self._entries and self._entries[task][0] == self._key(task, extent)

    def get(self, task: Task, extent: Extent) -> Summary | None:
        return Summary(**json.loads(self._entries[task][1])) if self.has(task, extent) else None

    def note(self, task: Task, summary: Summary) -> None:
        """For the session as it is now."""
        key = self._key(task, messages.extent(self._store, task.session_id))
        self._store.execute(
            "INSERT INTO hermes_dedup_seen VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET (key, summary) = (excluded.key, excluded.summary)"
            " WHERE (key, summary) != (excluded.key, excluded.summary)",
            (*task, key, json.dumps(summary._asdict(), separators=(",", ":"))),
        )


def forget(store: Store, session_id: str) -> None:
    store.execute("DELETE FROM hermes_dedup_seen WHERE session_id = ?", (session_id,))


def postponed(store: Store) -> dict[Task, Postponed]:
    entries = store.query("SELECT * FROM hermes_dedup_postponed")
    return {Task(session_id, Rows(part)): Postponed(*rest) for session_id, part, *rest in entries}


def postpone(store: Store, tasks: Mapping[Task, Postponed | None]) -> None:
    """None says that nothing is left of that task."""
    own = "FROM hermes_dedup_postponed WHERE session_id = ? AND archived = ?"
    store.connection.executemany(f"DELETE {own}", (task for task, left in tasks.items() if not left))
    for task, left in tasks.items():
        if left and store.query(f"SELECT reason, last_row_id, seconds {own}", task) != [left]:
            store.execute("REPLACE INTO hermes_dedup_postponed VALUES (?, ?, ?, ?, ?)", (*task, *left))
