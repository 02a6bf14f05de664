"""The sessions that an incremental run has yet to read, and those that runs have had to leave."""

from collections.abc import Mapping
from typing import NamedTuple

from hermes_dedup import revisions
from hermes_dedup.detect.memory import RULES
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import judged


class Task(NamedTuple):
    """A session's live rows, or its archive."""

    session_id: str
    archived: bool


class Postponed(NamedTuple):
    reason: str  # a `Postponement`
    last_row_id: int  # of the session, at that time
    seconds: float = 0  # the most time that was not enough


def unseen(store: Store, *, archived: bool) -> dict[Task, Extent]:
    """What has rows beyond its mark: live rows first, and the latest chats. It reads only an index."""
    marks = {Task(session_id, False): seen.get(RULES, -1) for session_id, seen in judged.marks(store).items()}
    if archived and _exists(store):
        marks |= {Task(s, True): last for s, last in store.query("SELECT * FROM hermes_dedup_swept")}
    found = store.query(
        "SELECT session_id, count(*), max(id) FROM messages GROUP BY session_id"
        " ORDER BY max(timestamp) DESC, 3 DESC"
    )
    return {
        Task(session_id, sort): Extent(rows, last)
        for sort in (False, True)[: 1 + archived]
        for session_id, rows, last in found
        if isinstance(session_id, str) and last > marks.get(Task(session_id, sort), -1)
    }


def postponed(store: Store) -> dict[Task, Postponed]:
    rows = store.query("SELECT * FROM hermes_dedup_postponed") if _exists(store) else []
    return {Task(session_id, bool(archived)): Postponed(*rest) for session_id, archived, *rest in rows}


def note(store: Store, tasks: Mapping[Task, Postponed | None]) -> None:
    """None says that nothing is left of that task."""
    if not _exists(store):
        return
    own = "FROM hermes_dedup_postponed WHERE session_id = ? AND archived = ?"
    store.connection.executemany(f"DELETE {own}", (task for task, left in tasks.items() if not left))
    for task, left in tasks.items():
        if left and store.query(f"SELECT reason, last_row_id, seconds {own}", task) != [left]:
            store.execute("REPLACE INTO hermes_dedup_postponed VALUES (?, ?, ?, ?, ?)", (*task, *left))


def note_swept(store: Store, last_row_ids: Mapping[str, int]) -> None:
    """Up to these rows, the sessions' archives have no copy left."""
    if not _exists(store):
        return
    store.connection.executemany(
        "INSERT INTO hermes_dedup_swept VALUES (?, ?) ON CONFLICT DO UPDATE"
        " SET last_row_id = excluded.last_row_id WHERE last_row_id != excluded.last_row_id",
        last_row_ids.items(),
    )


def _exists(store: Store) -> bool:
    return revisions.BACKLOG in store.layout.revisions
