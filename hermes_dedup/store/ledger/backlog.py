"""The sessions that an incremental run has yet to read, and those that runs have had to leave."""

from collections.abc import Mapping
from typing import NamedTuple

from hermes_dedup import revisions
from hermes_dedup.detect.memory import RULES
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent


class Task(NamedTuple):
    """A session's live rows, or its archive."""

    session_id: str
    archived: bool


class Postponed(NamedTuple):
    reason: str  # a `Postponement`
    last_row_id: int  # of the session, at that time
    seconds: float = 0  # the most time that was not enough


def unseen(store: Store, *, archived: bool) -> dict[Task, Extent]:
    """What has rows beyond its mark: live rows first, and the latest chats. It reads only indexes."""
    judged = f"(SELECT * FROM hermes_dedup_judged WHERE rules = {RULES})"
    marks = {False: judged if revisions.JUDGED in store.layout.revisions else None}
    if archived:
        marks[True] = "hermes_dedup_swept" if _exists(store) else None
    return {
        Task(session_id, sort): Extent(rows, last)
        for sort, table in marks.items()
        for session_id, rows, last in store.query(
            f"SELECT session_id, count(*), max(id) FROM messages {_with_news(table) if table else ''}"
            " GROUP BY session_id ORDER BY max(timestamp) DESC, 3 DESC"
        )
        if isinstance(session_id, str)
    }


def _with_news(marks: str) -> str:
    """Every session, but those that end at their mark. It hops between their ids, as grouping is slow."""
    return f"""WHERE session_id IN (
        WITH RECURSIVE hop(name) AS (
            SELECT min(session_id) FROM messages UNION ALL
            SELECT (SELECT min(session_id) FROM messages WHERE session_id > hop.name) FROM hop
            WHERE hop.name NOT NULL
        ) SELECT name FROM hop EXCEPT SELECT session_id FROM {marks} AS m
        WHERE NOT EXISTS (SELECT 1 FROM messages WHERE session_id = m.session_id AND +id > m.last_row_id))"""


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
