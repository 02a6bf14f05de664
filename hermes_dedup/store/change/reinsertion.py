"""Putting back, from the journal, the rows that a run removed."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence

from hermes_dedup.keys import content_hash
from hermes_dedup.results import Progress
from hermes_dedup.store.file.schema import triggers_suspended
from hermes_dedup.store.hermes import cells, reindex, sessions, triggers
from hermes_dedup.store.hermes.cells import Cells, whole_rows
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch, row_ids
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Entry, Kept


def why_stranded(store: Store, entry: Entry) -> str | None:
    """Why the entry can never be undone. The journal holds differences, so it needs the survivors intact."""
    if not row_ids(store, entry.session_id, "1"):
        return "Hermes has deleted it"
    for archived, where in ((False, store.layout.live), (True, "1")):
        if not set(row_ids(store, entry.session_id, where)) >= {
            r.id for r in entry.only(archived=archived).kept
        }:
            return "Hermes has since rewritten, compacted or rewound it"
    now = fetch(store, store.layout.payload, [row.id for row in entry.kept], content_hash)
    if any(row.content_hash != digest for row, digest in zip(entry.kept, now, strict=True)):
        return "a merged message has since been edited"
    if any(fetch(store, "id", [row.id for row in entry.removed])):
        return "the ids of its removed rows are in use again"
    return None


def reinsert(store: Store, run_id: int, session_ids: Collection[str], progress: Progress) -> None:
    """The rows are indexed together at the end, which is several times faster."""
    columns = [name for name in journal.columns_at(store, run_id) if name in store.layout.columns]
    feeds = reindex.feeds(store)
    idle = triggers.display_triggers(store, "insert") + triggers.announcing_triggers(store)
    idle += (feed.insert_trigger for feed in feeds)
    restored: list[int] = []
    with triggers_suspended(store, idle):
        for done, session_id in enumerate(session_ids):
            progress("Restoring", done, len(session_ids))
            entry = journal.entry(store, session_id, run_id)
            _reinsert_rows(store, entry, columns)
            sessions.add_back(store, session_id, entry.counters)
            journal.mark(store, session_id, run_id, journal.State.UNDONE)
            restored += (row.id for row in entry.removed)
    reindex.add(store, feeds, sorted(restored), progress)


def _reinsert_rows(store: Store, entry: Entry, columns: Sequence[str]) -> None:
    """Columns that Hermes has added since the merge get their defaults, and its newer values stay."""
    copies = defaultdict(list)
    for removed in entry.removed:
        copies[removed.kept_id].append(removed)
    for kept in entry.kept:
        [survivor] = whole_rows(store, [kept.id])
        filled, then = json.loads(kept.filled), survivor | cells.unpack(kept.shared or "{}", survivor)
        template = {name: then[name] if name in filled else None for name in columns}
        _give_back(store, kept, survivor)
        for removed in copies[kept.id]:
            own = {**cells.unpack(removed.differences, template), "id": removed.id}
            cells.insert_row(store, {name: own.get(name, value) for name, value in template.items()})


def _give_back(store: Store, kept: Kept, survivor: Cells) -> None:
    """The survivor loses what it took from its copies, unless Hermes has changed that since."""
    taken = json.loads(kept.taken)
    if unchanged := [name for name in taken if content_hash([survivor.get(name)]) == taken[name]]:
        former = cells.unpack(kept.replaced, survivor)
        cells.update_row(store, kept.id, {name: former[name] for name in unchanged})
