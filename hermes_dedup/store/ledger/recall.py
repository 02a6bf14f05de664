"""Building a session's `Memory` from the journal and from what was judged."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, TypeVar

from hermes_dedup.detect.align.loading import without_notes
from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.keys import content_hash
from hermes_dedup.kinds import ABOUT, Kind
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.hermes import cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch
from hermes_dedup.store.ledger import journal, judged
from hermes_dedup.store.ledger.journal import Entry, State

T = TypeVar("T")

# The columns that show how a row was written, and their fields in a `Row`.
_FIELDS = {
    "content": "content",
    "timestamp": "time",
    "finish_reason": "finish_reason",
    "platform_message_id": "platform_id",
    "message_uid": "uid",
}
_JOURNALLED: dict[str, Evidence] = {kind: Evidence(kind, "") for kind in ABOUT}


def once(query: Callable[[], T]) -> Callable[[], T]:
    """For what few sessions need. Unlike `functools.cache`, this costs the others next to nothing."""
    answer: list[T] = []

    def ask() -> T:
        if not answer:
            answer.append(query())
        return answer[0]

    return ask


class Recall:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._journalled = journal.sessions(store)
        self._marks = judged.marks(store)

    def memory(self, session_id: str, live: Sequence[Row]) -> Memory:
        seen = self._marks.get(session_id, {})
        through = {rules: last for rules, last in seen.items() if rules != judged.KEYED}
        numbered = once(lambda: judged.numbered(self._store, session_id, seen))
        if session_id not in self._journalled:
            return Memory(judged=through, numbered=numbered)
        entries = journal.entries(self._store, session_id)
        standing = [entry for entry in entries if entry.state != State.UNDONE]
        undone = [entry for entry in entries if entry.state == State.UNDONE]
        for entry in standing:
            through[entry.rules] = max(through.get(entry.rules, -1), entry.last_row_id)
        removed, altered, erased = _unmerge(standing, live)
        placed = {row.id for row in live}.union(link.copy.id for link in removed)
        moved = [row for entry in standing for row in entry.kept if row.id not in placed]
        return Memory(
            removed=removed,
            altered=altered,
            erased=erased,
            paired={as_bytes(row.platform_id) for row in moved if row.platform_id},
            undone=frozenset(self._undone_ids(undone, live) if undone else ()),
            judged=through,
            numbered=numbered,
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


def _unmerge(entries: Sequence[Entry], live: Sequence[Row]) -> tuple[list[Link], list[Row], set[str]]:
    """Goes back through the runs, and makes each removed row anew from its survivor. See `Memory`."""
    rows = {row.id: row for row in live}
    survivors = dict(rows)
    removed, erased = [], set()
    for entry in sorted(entries, key=attrgetter("run_id"), reverse=True):
        for row in entry.removed:
            if row.kept_id not in rows or row.id in rows:
                erased.add(row.kind)
                continue
            rows[row.id] = _with_cells(rows[row.kept_id], row.differences, id=row.id)
            survivors[row.id] = survivors[row.kept_id]
            removed.append((row.id, _JOURNALLED.get(row.kind, _JOURNALLED[Kind.DOUBTFUL])))
        for kept in entry.kept:
            if kept.id in rows and kept.replaced != "{}":
                rows[kept.id] = _with_cells(rows[kept.id], kept.replaced)
    links = [Link(rows[row_id], survivors[row_id], evidence) for row_id, evidence in removed]
    return links, [rows[row.id] for row in live if rows[row.id] is not row], erased


def _with_cells(row: Row, packed: str, **fields: Any) -> Row:
    text = decode(as_bytes(row.content)) if '"content"' in packed else None
    for column, value in cells.unpack(packed, {"content": text}).items():
        if column in _FIELDS:
            fields[_FIELDS[column]] = as_bytes(value) if isinstance(value, str) else value
    return row._replace(**fields)
