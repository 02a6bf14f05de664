"""How far each version of the rules has judged a session, and which rows their writer numbered.

A key alone tells neither, since we write keys too. See docs/storage.md.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping

from hermes_dedup import revisions
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal

KEYED = 0  # in place of a version of the rules: we gave the rows their keys, whether or not we judged them
FIRST_RULES = 1

Marks = dict[str, dict[int, int]]  # session -> version of the rules -> the last row id that it saw


def marks(store: Store) -> Marks:
    """What `upgrade` has judged, and what any run has keyed. A merge's own mark is in the journal."""
    if revisions.JUDGED not in store.layout.revisions:
        return from_checkpoint(store)
    found: Marks = defaultdict(dict)
    for session_id, rules, last in store.query("SELECT * FROM hermes_dedup_judged"):
        found[session_id][rules] = last
    return dict(found)


def from_checkpoint(store: Store) -> Marks:
    """Before revision 0003, one checkpoint stood for all sessions, and a merge also keyed its session."""
    if revisions.JUDGED in store.layout.revisions or not store.columns("hermes_dedup_checkpoint"):
        return {}
    found: Marks = {}
    for last, pending in store.query("SELECT last_row_id, pending_sessions FROM hermes_dedup_checkpoint"):
        unjudged, merged = set(json.loads(pending)), journal.last_row_ids(store)
        for session_id in filter(messages.is_nameable, messages.extents(store)):
            found[session_id] = {KEYED: max(last, merged.get(session_id, -1))}
            if session_id not in unjudged:
                found[session_id][FIRST_RULES] = last
    return found


def adopt(store: Store, earlier: Marks) -> None:
    for rules in (KEYED, FIRST_RULES):
        record(
            store, rules, {session_id: seen[rules] for session_id, seen in earlier.items() if rules in seen}
        )


def record(store: Store, rules: int, last_row_ids: Mapping[str, int]) -> None:
    store.connection.executemany(
        "INSERT INTO hermes_dedup_judged VALUES (?, ?, ?) ON CONFLICT DO UPDATE"
        " SET last_row_id = excluded.last_row_id WHERE last_row_id < excluded.last_row_id",
        ((session_id, rules, last) for session_id, last in last_row_ids.items()),
    )


def numbered(store: Store, session_id: str, seen: Mapping[int, int]) -> frozenset[int]:
    """The ids of the rows that their writer numbered. `seen` is the session's entry in `marks`."""
    ids = _newly_numbered(store, session_id, seen)
    if seen and revisions.JUDGED in store.layout.revisions:
        ids += store.column("SELECT id FROM hermes_dedup_numbered WHERE session_id = ?", (session_id,))
    return frozenset(ids)


def before_keying(store: Store, session_ids: Collection[str]) -> None:
    """Note which keys are the writers' own, while they can still be told from ours."""
    seen = marks(store)
    for session_id in session_ids:
        ids = _newly_numbered(store, session_id, seen.get(session_id, {}))
        sql = "INSERT OR IGNORE INTO hermes_dedup_numbered VALUES (?, ?)"
        store.connection.executemany(sql, ((session_id, row_id) for row_id in ids))
    record(store, KEYED, {session_id: messages.last_row_id(store, session_id) for session_id in session_ids})


def _newly_numbered(store: Store, session_id: str, seen: Mapping[int, int]) -> list[int]:
    if not store.layout.has_keys:
        return []
    # The `+` keeps SQLite on our unique index, which answers this without reading a message.
    return messages.row_ids(store, session_id, f"turn_seq NOT NULL AND +id > {seen.get(KEYED, -1):d}")
