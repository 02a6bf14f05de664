"""The sessions that an incremental run has yet to read, and those that runs have had to leave."""

from collections.abc import Mapping
from typing import NamedTuple

from hermes_dedup import revisions
from hermes_dedup.detect.memory import RULES
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import judged


class Postponed(NamedTuple):
    reason: str  # a `Postponement`
    last_row_id: int  # of the session, at that time
    seconds: float = 0  # the most time that was not enough


def unseen(store: Store, *, archived: bool) -> dict[str, Extent]:
    """The sessions with rows beyond their mark, the most recently active first. It reads only an index."""
    marks = {session_id: seen.get(RULES, -1) for session_id, seen in judged.marks(store).items()}
    if archived:
        swept = dict(store.query("SELECT * FROM hermes_dedup_swept")) if _exists(store) else {}
        marks = {session_id: min(last, swept.get(session_id, -1)) for session_id, last in marks.items()}
    found = store.query(
        "SELECT session_id, count(*), max(id) FROM messages GROUP BY session_id"
        " ORDER BY max(timestamp) DESC, 3 DESC"
    )
    return {
        s: Extent(rows, last) for s, rows, last in found if isinstance(s, str) and last > marks.get(s, -1)
    }


def postponed(store: Store) -> dict[str, Postponed]:
    rows = store.query("SELECT * FROM hermes_dedup_postponed") if _exists(store) else []
    return {session_id: Postponed(*rest) for session_id, *rest in rows}


def note(store: Store, sessions: Mapping[str, Postponed | None]) -> None:
    """None says that nothing is left in that session."""
    if not _exists(store):
        return
    before = postponed(store)
    for session_id, left in sessions.items():
        if left and left != before.get(session_id):
            store.execute("REPLACE INTO hermes_dedup_postponed VALUES (?, ?, ?, ?)", (session_id, *left))
        elif not left and session_id in before:
            store.execute("DELETE FROM hermes_dedup_postponed WHERE session_id = ?", (session_id,))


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
