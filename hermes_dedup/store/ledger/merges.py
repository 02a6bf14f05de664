"""The rows that runs have removed from one session, made whole again from their survivors."""

import json
from bisect import bisect_left
from collections import defaultdict
from functools import cache, cached_property, lru_cache, partial

from hermes_dedup.keys import PAYLOAD_COLUMNS, content_hash
from hermes_dedup.kinds import about
from hermes_dedup.store.hermes import cells, messages
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Kept, Removed

_FLAGS = ("active", "compacted")


def is_live(row: Cells) -> bool:
    return row.get("active") in (None, 1)


def is_intact(store: Store, session_id: str) -> bool:
    """Every survivor is as its run left it, and no removed row's id is in use. `Merges` says more, slowly."""
    in_use = (
        f"SELECT 1 FROM {journal.ROWS} JOIN messages USING (id) WHERE s.session_id = ? AND {journal.STANDS}"
    )
    own = ", ".join(f"m.{name}" if name in store.layout.columns else "NULL" for name in PAYLOAD_COLUMNS)
    kept = f"""SELECT k.content_hash, {own} FROM hermes_dedup_kept AS k
        LEFT JOIN messages AS m ON m.id = k.id AND +m.session_id = k.session_id WHERE k.session_id = ?"""
    unchanged = store.query_bytes(kept, (session_id,), lambda row: content_hash(row[1:]).encode() == row[0])
    return all(unchanged) and not store.query(in_use, (session_id,))


class Merges:
    """A survivor can itself have been removed by a later run. It is then rebuilt from its own."""

    def __init__(self, store: Store, session_id: str) -> None:
        self._store, self.session_id = store, session_id
        self.removed = journal.removed(store, session_id)
        self.standing = {row.id: row for row in self.removed if row.stands}
        self.present = set(messages.row_ids(store, session_id, "1"))
        self._kept: dict[int, list[Kept]] = defaultdict(list)
        for kept in journal.kept(store, session_id):
            self._kept[kept.id].append(kept)
        self._columns = cache(partial(journal.columns_at, store))
        self._source = lru_cache(maxsize=8)(self._survivor_then)  # so take rows in the order of `kept_id`

    def of_run(self, run_id: int) -> list[Removed]:
        """Copies of one survivor follow each other."""
        return sorted((row for row in self.removed if row.run_id == run_id), key=lambda row: row.kept_id)

    def survivor(self, row_id: int) -> int | None:
        """The row in the file that holds this one's message."""
        while row_id not in self.present and row_id in self.standing:
            row_id = self.standing[row_id].kept_id
        return row_id if row_id in self.present else None

    def obstacle(self, row: Removed) -> str | None:
        """Why a row cannot come back now. The journal holds differences, so it needs the survivor."""
        if self.survivor(row.kept_id) is None:
            return "Hermes has since deleted or rewritten the rows that stayed"
        if row.id in self._ids_in_use:
            return "the ids of its removed rows are in use again"
        return None if self._source(row.kept_id, row.run_id) else "a merged message has since been edited"

    @cached_property
    def _ids_in_use(self) -> set[int]:
        return {row_id for (row_id,) in messages.fetch(self._store, "id", sorted(self.standing))}

    def whole(self, row_id: int) -> Cells | None:
        """As it is stored, or as it would be put back."""
        if row_id in self.present:
            return next(cells.whole_rows(self._store, [row_id]))
        return self.rebuilt(self.standing[row_id]) if row_id in self.standing else None

    def rebuilt(self, row: Removed) -> Cells | None:
        """A live copy follows its survivor into the archive. An archived one keeps its own flags."""
        if not (source := self._source(row.kept_id, row.run_id)):
            return None
        template, flags = source
        own = {
            name: value for name, value in cells.unpack(row.differences, template).items() if name in template
        }
        if self.was_taken_back(row):
            flags = {name: 0 for name in _FLAGS if name in self._store.layout.columns}
        return template | own | {"id": row.id} | ({} if row.archived else flags)

    def returns_live(self, row: Removed) -> bool:
        return not row.archived and self.survivor(row.kept_id) in self._live and not self.was_taken_back(row)

    def was_taken_back(self, row: Removed) -> bool:
        """/undo takes back a row and all after it, and would have taken this one with the row before."""
        if row.archived or row.id < row.kept_id or not self._taken_back:
            return False
        last_id, inactive = self._moments[row.run_id]
        live_ids, at = self._live_in_order, bisect_left(self._in_order, row.id)
        if bisect_left(live_ids, row.id) < bisect_left(live_ids, last_id + 1):  # a later row is still live
            return False
        earlier = (self._in_order[n] for n in reversed(range(at)))
        before = next((i for i in earlier if i not in (inactive or ())), None)
        if inactive is not None or before in self._kept:
            return before in self._taken_back
        # That row may have been taken back before this one was written. A later one makes that unlikely.
        return before in self._taken_back and any(i <= last_id for i in self._in_order[at : at + 1])

    @cached_property
    def _taken_back(self) -> set[int]:
        layout = self._store.layout
        condition = f"NOT {layout.live} AND {layout.select('compacted')} IS NOT 1"
        return set(messages.row_ids(self._store, self.session_id, condition))

    @cached_property
    def _live(self) -> set[int]:
        return set(messages.row_ids(self._store, self.session_id, self._store.layout.live))

    @cached_property
    def _in_order(self) -> list[int]:
        return sorted(self.present)

    @cached_property
    def _live_in_order(self) -> list[int]:
        return sorted(self._live)

    @cached_property
    def _moments(self) -> dict[int, journal.Moment]:
        return journal.moments(self._store, self.session_id)

    def _survivor_then(self, row_id: int, run_id: int) -> tuple[Cells, Cells] | None:
        """As that run left it, and its flags if it is archived by now.

        Columns that Hermes has added since are left to their defaults, and its newer values stay.
        """
        if not (survivor := self.whole(row_id)):
            return None
        flags = {} if is_live(survivor) else {name: survivor[name] for name in _FLAGS if name in survivor}
        survivor |= self.former_values(survivor, after=run_id)
        kept = next(kept for kept in self._kept[row_id] if kept.run_id == run_id)
        if cells.payload_hash(survivor) != kept.content_hash:
            return None
        then, filled = survivor | cells.unpack(kept.shared or "{}", survivor), json.loads(kept.filled)
        columns = (name for name in self._columns(run_id) if name in self._store.layout.columns)
        return {name: then.get(name) if name in filled else None for name in columns}, flags

    def took_values(self, row_id: int) -> bool:
        return any(kept.taken != "{}" for kept in self._kept.get(row_id, ()))

    def former_values(self, survivor: Cells, after: int = 0) -> Cells:
        """What it had before it took its copies' values, unless Hermes has changed those since."""
        former: Cells = {}
        for kept in reversed(self._kept.get(int(str(survivor["id"])), [])):
            now, taken = survivor | former, json.loads(kept.taken) if kept.run_id > after else {}
            if unchanged := [name for name in taken if content_hash([now.get(name)]) == taken[name]]:
                replaced = cells.unpack(kept.replaced, now)
                former |= {name: replaced[name] for name in unchanged}
        return former

    def turn(self, row: Removed) -> list[Removed]:
        """The row, and the rest of the repeated turn with which it went."""
        if about(row.kind).single_row:
            return [row]
        alike = {
            other.id: other for other in self.removed if (other.run_id, other.kind) == (row.run_id, row.kind)
        }
        spoken = messages.row_ids(self._store, self.session_id, "role IS NOT 'session_meta'")
        order = sorted({*spoken, *self.standing, *alike})
        start = end = order.index(row.id)
        while start and not self._is_prompt(alike[order[start]]) and order[start - 1] in alike:
            start -= 1
        while end + 1 < len(order) and order[end + 1] in alike and not self._is_prompt(alike[order[end + 1]]):
            end += 1
        return [alike[row_id] for row_id in order[start : end + 1]]

    def _is_prompt(self, row: Removed) -> bool:
        return (self.whole(row.kept_id) or {}).get("role") == "user"
