"""Giving live messages their keys, and telling ours from those of a writer."""

from collections.abc import Callable, Collection

from hermes_dedup.detect.row import META
from hermes_dedup.keys import CLEAR_KEYS, content_hash, dedup_key
from hermes_dedup.results import Progress
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import extent, fetch, row_ids
from hermes_dedup.store.hermes.triggers import update_triggers_suspended

_UNKEYED = (None, None, None)
_KEYED = 0  # the `rules` of our mark in hermes_dedup_judged


def stale_sessions(store: Store) -> set[str]:
    """Those that lack keys, or have gaps in their positions, or a writer's that we have not noted."""
    unkeyed = "SELECT id FROM messages WHERE turn_seq IS NULL AND role != 'session_meta'"
    archived = f"SELECT id FROM messages WHERE NOT {store.layout.live}"
    stale = set(store.column(f"SELECT session_id FROM messages WHERE id IN ({unkeyed} EXCEPT {archived})"))
    keyed = keyed_through(store)
    for session_id, with_keys, last_position, last_row_id in store.query(
        "SELECT session_id, count(turn_seq), coalesce(max(CAST(turn_seq AS INTEGER)), -1), max(id)"
        " FROM messages GROUP BY session_id"
    ):
        if with_keys != last_position + 1 or last_row_id > keyed(session_id):
            stale.add(session_id)
    return stale


def keyed_through(store: Store) -> Callable[[str], int]:
    """For each session, the last row id to which we have given keys. A key alone does not say whose it is."""
    marks = dict(
        store.query(f"SELECT session_id, last_row_id FROM hermes_dedup_judged WHERE rules = {_KEYED}")
    )
    if (
        not store.layout.constraint
        or (checkpoint := store.value("SELECT last_row_id FROM hermes_dedup_checkpoint")) is None
    ):
        return lambda session_id: int(marks.get(session_id, -1))
    # The first release had one mark for all sessions, and also keyed each session that it merged.
    first = """SELECT session_id, max(last_row_id) FROM hermes_dedup_sessions
        WHERE run_id IN (SELECT id FROM hermes_dedup_runs WHERE rules IS NULL) GROUP BY 1"""
    merged = dict(store.query(first))
    return lambda session_id: int(max(checkpoint, marks.get(session_id, -1), merged.get(session_id, -1)))


def numbered(store: Store, session_id: str, keyed: int) -> frozenset[int]:
    """The ids of the rows that their writer numbered. `keyed` comes from `keyed_through`."""
    noted = store.column("SELECT id FROM hermes_dedup_numbered WHERE session_id = ?", (session_id,))
    return frozenset(noted + _newly_numbered(store, session_id, keyed))


def _newly_numbered(store: Store, session_id: str, keyed: int) -> list[int]:
    # The `+` keeps SQLite on our unique index, which answers this without reading a message.
    return (
        row_ids(store, session_id, f"turn_seq NOT NULL AND +id > {keyed:d}") if store.layout.has_keys else []
    )


def _note_numbered(store: Store, session_ids: Collection[str]) -> None:
    """Which keys are the writers' own, while they can still be told from ours."""
    keyed = keyed_through(store)
    for session_id in session_ids:
        ids = _newly_numbered(store, session_id, keyed(session_id))
        sql = "INSERT OR IGNORE INTO hermes_dedup_numbered VALUES (?, ?)"
        store.connection.executemany(sql, ((session_id, row_id) for row_id in ids))
        store.execute(
            "INSERT INTO hermes_dedup_judged VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
            " SET last_row_id = excluded.last_row_id WHERE last_row_id < excluded.last_row_id",
            (session_id, _KEYED, extent(store, session_id).last_id),
        )


def clear_collisions(store: Store) -> None:
    """While the unique index was missing, Hermes may have cloned a row with its keys."""
    first = "SELECT min(id) FROM messages GROUP BY session_id, role, content_hash, turn_seq"
    with update_triggers_suspended(store):
        store.execute(f"{CLEAR_KEYS} WHERE turn_seq NOT NULL AND id NOT IN ({first})")


def key_sessions(store: Store, session_ids: Collection[str], progress: Progress) -> None:
    if not session_ids:
        return
    _note_numbered(store, session_ids)
    with update_triggers_suspended(store):
        for done, session_id in enumerate(session_ids):
            progress("Writing keys", done, len(session_ids))
            _key_session(store, session_id)


def _key_session(store: Store, session_id: str) -> None:
    layout = store.layout
    columns = f"id, role, content_hash, turn_seq, dedup_key, {layout.payload}"
    wrong, changes, position = [], [], 0
    for record in fetch(store, columns, row_ids(store, session_id, layout.live)):
        row_id, role, stored = record[0], record[1], record[2:5]
        if role != META:
            digest = content_hash(record[5:])
            key = dedup_key(session_id, role, digest, position)
            position += 1
            if stored == (digest.encode(), position - 1, key.encode()):
                continue
            changes.append((digest, position - 1, key, row_id))
        if stored != _UNKEYED:
            wrong.append((row_id,))
    # Wrong keys go first: one of them may hold the place that another row is about to take.
    store.execute(
        f"{CLEAR_KEYS} WHERE session_id = ? AND NOT {layout.live} AND turn_seq IS NOT NULL", (session_id,)
    )
    store.connection.executemany(f"{CLEAR_KEYS} WHERE id = ?", wrong)
    sql = "UPDATE messages SET content_hash = ?, turn_seq = ?, dedup_key = ? WHERE id = ?"
    store.connection.executemany(sql, changes)
