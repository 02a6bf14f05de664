"""Reversing one session's merges from its journal entry."""

import json
from collections.abc import Sequence

from hermes_dedup.keys import content_hash
from hermes_dedup.store.hermes import cells, counters
from hermes_dedup.store.hermes.cells import payload_hash, whole_rows
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch, row_ids
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Entry


def obstacle(store: Store, entry: Entry) -> str | None:
    """Why the entry cannot be undone. The journal holds differences, so it needs the survivors intact."""
    if not row_ids(store, entry.session_id, "1"):
        return "Hermes has deleted it"
    if not set(row_ids(store, entry.session_id, store.layout.live)).issuperset(row.id for row in entry.kept):
        return "Hermes has since rewritten, compacted or rewound it"
    survivors = whole_rows(store, [row.id for row in entry.kept])
    if any(
        row.id not in survivors or payload_hash(survivors[row.id]) != row.content_hash for row in entry.kept
    ):
        return "a merged message has since been edited"
    if any(fetch(store, "id", [row.id for row in entry.removed])):
        return "the ids of its removed rows are in use again"
    return None


def restore(store: Store, entry: Entry, columns_then: Sequence[str]) -> None:
    """Columns that Hermes has added since the merge get their defaults, and its newer values stay."""
    survivors = whole_rows(store, [row.id for row in entry.kept])
    present = set(store.layout.columns)
    templates = {}
    for kept in entry.kept:
        survivor, filled = survivors[kept.id], json.loads(kept.filled)
        templates[kept.id] = {
            name: survivor[name] if name in filled else None for name in columns_then if name in present
        }
        unchanged = [
            name
            for name, then in json.loads(kept.taken).items()
            if content_hash([survivor.get(name)]) == then
        ]
        if unchanged:
            former = cells.unpack(kept.replaced, survivor)
            cells.update_row(store, kept.id, {name: former[name] for name in unchanged})
    for removed in entry.removed:
        template = templates[removed.kept_id]
        differences = {**cells.unpack(removed.differences, template), "id": removed.id}
        cells.insert_row(store, {name: differences.get(name, value) for name, value in template.items()})
    counters.add_back(store, entry.session_id, entry.counters)
    journal.mark(store, entry.session_id, entry.run_id, journal.State.UNDONE)
