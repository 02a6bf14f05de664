"""Giving live messages their keys, and knowing which sessions need that."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from hermes_dedup.detect.memory import RULES
from hermes_dedup.detect.row import META
from hermes_dedup.keys import CLEAR_KEYS, content_hash, dedup_key
from hermes_dedup.results import Progress
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent, fetch, row_ids
from hermes_dedup.store.hermes.triggers import update_triggers_suspended
from hermes_dedup.store.ledger import judged

_UNKEYED = (None, None, None)


class Census(NamedTuple):
    stale: dict[str, Extent]  # the sessions that need work
    roles: Counter[str]  # live messages in all the others


def census(store: Store) -> Census:
    """Find what the present rules have not judged, or what lacks its keys, from indexes alone."""
    unkeyed = "SELECT id FROM messages WHERE turn_seq IS NULL AND role != 'session_meta'"
    archived = f"SELECT id FROM messages WHERE NOT {store.layout.live}"
    stale = set(store.column(f"SELECT session_id FROM messages WHERE id IN ({unkeyed} EXCEPT {archived})"))
    groups = store.query(
        "SELECT session_id, role, count(*), count(turn_seq), max(CAST(turn_seq AS INTEGER)), max(id)"
        " FROM messages WHERE typeof(session_id) = 'text' GROUP BY session_id, role"
    )
    seen = judged.marks(store)
    sizes: dict[str, Extent] = {}
    keyed: Counter[str] = Counter()
    positions: Counter[str] = Counter()
    for session_id, _, rows, with_keys, last_position, last_row_id in groups:
        so_far = sizes.get(session_id, Extent(0, last_row_id))
        sizes[session_id] = Extent(so_far.rows + rows, max(so_far.last_id, last_row_id))
        keyed[session_id] += with_keys
        if with_keys:
            positions[session_id] = max(positions[session_id], last_position + 1)
        if any(last_row_id > seen.get(session_id, {}).get(mark, -1) for mark in (RULES, judged.KEYED)):
            stale.add(session_id)
    stale.update(session_id for session_id in sizes if keyed[session_id] != positions[session_id])
    roles: Counter[str] = Counter()
    for session_id, role, _, with_keys, *_ in groups:
        if with_keys and session_id not in stale:
            roles[str(role)] += with_keys
    return Census({session_id: rows for session_id, rows in sizes.items() if session_id in stale}, roles)


def clear_collisions(store: Store) -> None:
    """While the unique index was missing, Hermes may have cloned a row with its keys."""
    first = "SELECT min(id) FROM messages GROUP BY session_id, role, content_hash, turn_seq"
    with update_triggers_suspended(store):
        store.execute(f"{CLEAR_KEYS} WHERE turn_seq NOT NULL AND id NOT IN ({first})")


def key_sessions(store: Store, session_ids: Collection[str], progress: Progress) -> None:
    if not session_ids:
        return
    judged.before_keying(store, session_ids)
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
