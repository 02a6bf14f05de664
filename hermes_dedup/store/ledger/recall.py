"""Building a session's `Memory` from the journal and from what was judged."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import PER_MESSAGE_KINDS
from hermes_dedup.detect.row import Row, without_system_note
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
        removed = [row for entry in standing for row in entry.removed]
        kept = [row for entry in standing for row in entry.kept]
        for entry in standing:
            through[entry.rules] = max(through.get(entry.rules, -1), entry.last_row_id)
        return Memory(
            judged=through,
            numbered=numbered,
            paired=frozenset(as_bytes(row.platform_id) for row in kept if row.platform_id),
            accounted=frozenset(row.kept_id for row in removed if row.kind in PER_MESSAGE_KINDS),
            tripled=any(row.kind == Kind.TRIPLE for row in removed),
            undone=frozenset(self._undone_ids(undone, live) if undone else ()),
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
            if content_hash((without_system_note(content) or content, *rest)) in hashes:
                yield row_id
