"""Building a session's `Memory` from the journal and from what was judged."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hermes_dedup.detect.loading import without_notes
from hermes_dedup.detect.memory import RULES, Memory
from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.keys import content_hash
from hermes_dedup.kinds import Kind
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch
from hermes_dedup.store.ledger import journal, judged
from hermes_dedup.store.ledger.journal import Entry, State


class Recall:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._journalled = journal.sessions(store)
        self._marks = judged.marks(store)

    def memory(self, session_id: str, live: Sequence[Row]) -> Memory:
        seen = self._marks.get(session_id, {})
        through = {rules: last for rules, last in seen.items() if rules != judged.KEYED}
        numbered = judged.numbered(self._store, session_id, seen)
        if session_id not in self._journalled:
            return Memory(judged=through, numbered=numbered)
        entries = journal.entries(self._store, session_id)
        standing = [entry for entry in entries if entry.state != State.UNDONE]
        undone = [entry for entry in entries if entry.state == State.UNDONE]
        merged: dict[str, set[int]] = defaultdict(set)
        for entry in standing:
            through[entry.rules] = max(through.get(entry.rules, -1), entry.last_row_id)
            for row in entry.removed:
                merged[row.kind].add(row.kept_id)
        outdated = [entry for entry in standing if entry.last_row_id > through.get(RULES, -1)]
        return Memory(
            judged=through,
            numbered=numbered,
            paired=frozenset(
                as_bytes(row.platform_id) for e in standing for row in e.kept if row.platform_id
            ),
            merged=merged,
            undone=frozenset(self._undone_ids(undone, live) if undone else ()),
            removed=list(_removed_rows(outdated, live)),
        )

    def _undone_ids(self, entries: Sequence[Entry], live: Sequence[Row]) -> Iterator[int]:
        """A rewrite gives rows new ids, so the messages whose ids are gone are found by their payload."""
        ids = [row.id for row in live]
        present = set(ids)
        for entry in entries:
            yield from (row_id for row in entry.removed for row_id in (row.id, row.kept_id))
        moved = [row for entry in entries for row in entry.kept if row.id not in present]
        if not moved:
            return
        hashes = {row.content_hash for row in moved}
        for row_id, content, *rest in fetch(self._store, f"id, {self._store.layout.payload}", ids):
            if any(content_hash((text, *rest)) in hashes for text in (content, without_notes(content))):
                yield row_id


def _removed_rows(entries: Sequence[Entry], live: Sequence[Row]) -> Iterator[Link]:
    """Each removed row, made anew from its survivor. Triples stay out: they go before replays are sought."""
    rows = {row.id: row for row in live} if entries else {}
    for row in (row for entry in entries for row in entry.removed):
        if row.kind != Kind.TRIPLE and (kept := rows.get(row.kept_id)):
            time = json.loads(row.differences).get("timestamp", kept.time)
            yield Link(kept._replace(id=row.id, time=time), kept, Evidence(Kind(row.kind), ""))
