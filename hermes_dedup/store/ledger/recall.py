"""What the journal tells the rules and the planner of a session: its merges, and what the user has said."""

import json
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from hermes_dedup.detect.align.loading import without_notes
from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.keys import content_hash
from hermes_dedup.kinds import ABOUT, Kind
from hermes_dedup.results import RowState
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.hermes import cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch
from hermes_dedup.store.hermes.rows import some_rows, with_extras
from hermes_dedup.store.ledger import answers, journal, keying
from hermes_dedup.store.ledger.journal import Kept, Removed

# The columns that show how a row was written, and their fields in a `Row`.
_FIELDS = {
    "content": "content",
    "timestamp": "time",
    "finish_reason": "finish_reason",
    "platform_message_id": "platform_id",
    "message_uid": "uid",
}
_JOURNALLED: dict[str, Evidence] = {kind: Evidence(kind, "") for kind in ABOUT}


class PutBack(NamedTuple):
    """Ids of the rows that the user has put back, or kept."""

    undone: Collection[int] = frozenset()  # with their survivors
    pinned: Collection[int] = frozenset()  # for good: by `undo --row`, or by calling them real


class Recall:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._journalled = journal.sessions(store).union(answers.sessions(store))
        self._keyed = keying.keyed_through(store)

    def live(self, session_id: str, live: Sequence[Row]) -> tuple[Memory, PutBack]:
        keyed = self._keyed(session_id)
        numbered = partial(keying.numbered, self._store, session_id, keyed)
        if session_id not in self._journalled:
            return Memory(numbered=numbered, keyed=keyed), PutBack()
        rows = journal.removed(self._store, session_id, archived=False)
        kept = journal.kept(self._store, session_id)
        standing = [row for row in rows if row.stands]
        survivors = {row.kept_id for row in standing}
        removed, altered, erased = _unmerge(standing, [row for row in kept if row.id in survivors], live)
        moved = survivors.difference((row.id for row in live), (link.copy.id for link in removed))
        memory = Memory(
            removed=removed,
            altered=altered,
            unconfirmed={row.id for row in standing if row.unconfirmed},
            erased=erased,
            paired={as_bytes(row.platform_id) for row in kept if row.id in moved and row.platform_id},
            numbered=numbered,
            keyed=keyed,
        )
        undone, pinned = ([row for row in rows if row.state == s] for s in (RowState.UNDONE, RowState.PINNED))
        real = answers.real_rows(self._store, session_id, live, {row.id for row in standing})
        return memory, PutBack(
            self._found_again(undone, kept, live).union(row.kept_id for row in undone),
            self._found_again(pinned, kept, live) | real,
        )

    def reclaimed(self, session_id: str, ids: Collection[int]) -> list[Row]:
        """Those of these rows that `reclaim` has removed, as they were."""
        gone = [row for row in journal.removed(self._store, session_id, archived=True) if row.stands]
        survivors = some_rows(self._store, sorted({row.kept_id for row in gone}))
        links, _, _ = _unmerge(gone, journal.kept(self._store, session_id), survivors)
        return [link.copy for link in links if link.copy.id in ids]

    def _found_again(self, rows: Sequence[Removed], kept: Sequence[Kept], live: Sequence[Row]) -> set[int]:
        """A rewrite gives rows new ids, so the messages whose ids are gone are found by their payload."""
        ids = {row.id for row in rows}
        if not (gone := ids and ids.difference(row.id for row in live)):
            return ids
        moved = {(row.kept_id, row.run_id) for row in rows if row.id in gone}
        hashes = {row.content_hash for row in kept if (row.id, row.run_id) in moved}
        columns = f"id, {self._store.layout.payload}"
        for row_id, content, *rest in fetch(self._store, columns, [row.id for row in live]):
            if any(content_hash((text, *rest)) in hashes for text in (content, without_notes(content))):
                ids.add(row_id)
        return ids

    def archive(self, session_id: str, present: Sequence[Archived]) -> tuple[list[Archived], PutBack]:
        """The archived rows that earlier runs removed, rebuilt for the rules to see."""
        rows = journal.removed(self._store, session_id) if session_id in self._journalled else []
        known = {row.id: row for row in present} if rows else {}
        rebuilt = []
        for removed in reversed(rows):  # a later run may remove a survivor
            twin = known.get(removed.kept_id) if removed.archived and removed.stands else None
            if twin and removed.id not in known:
                own = json.loads(removed.differences)
                time, uid = own.get("timestamp"), own.get("message_uid", twin.uid)
                known[removed.id] = row = twin._replace(
                    id=removed.id,
                    time=time if isinstance(time, int | float) else twin.time,
                    compacted=own.get("compacted", twin.compacted) == 1,
                    uid=uid and as_bytes(uid),
                )
                rebuilt.append(row)
        states = RowState.UNDONE, RowState.PINNED
        return rebuilt, PutBack(*({row.id for row in rows if row.state == state} for state in states))


def _unmerge(
    standing: Sequence[Removed], kept: Sequence[Kept], live: Sequence[Row]
) -> tuple[list[Link], list[Row], set[str]]:
    """Goes back through the runs, and makes each removed row anew from its survivor. See `Memory`."""
    rows = {row.id: row for row in live}
    survivors = dict(rows)
    removed, erased = [], set()
    # Late Hermes gives each old row a uid. A copy that was gone by then must not have its survivor's.
    with_uid = {(row.id, row.run_id) for row in kept if '"message_uid"' in row.filled}
    steps: list[Removed | Kept] = [*standing, *(row for row in kept if row.replaced != "{}")]
    for step in sorted(steps, key=lambda step: -step.run_id):
        if isinstance(step, Kept):
            if step.id in rows:
                rows[step.id] = _with_cells(rows[step.id], step.replaced)
        elif step.kept_id not in rows or step.id in rows:
            erased.add(step.kind)
        else:
            survivor = rows[step.kept_id]
            uid = survivor.uid if (step.kept_id, step.run_id) in with_uid else None
            rows[step.id] = _with_cells(survivor, step.differences, id=step.id, uid=uid)
            survivors[step.id] = survivors[step.kept_id]
            removed.append((step.id, _JOURNALLED.get(step.kind) or _JOURNALLED[Kind.DOUBTFUL]))
    links = [Link(rows[row_id], survivors[row_id], evidence) for row_id, evidence in removed]
    return links, [rows[row.id] for row in live if rows[row.id] is not row], erased


def _with_cells(row: Row, packed: str, **fields: Any) -> Row:
    text = decode(as_bytes(row.content)) if '"content"' in packed else None
    own = cells.unpack(packed, {"content": text})
    for column, value in own.items():
        if column in _FIELDS:
            fields[_FIELDS[column]] = as_bytes(value) if isinstance(value, str) else value
    return row._replace(**fields, extras=with_extras(row.extras, own))
