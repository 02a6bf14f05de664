"""The rows that runs have removed from one session, made whole again from their survivors."""

import json
from collections import defaultdict
from functools import cache, cached_property, lru_cache, partial

from hermes_dedup.keys import content_hash
from hermes_dedup.kinds import about
from hermes_dedup.store.hermes import cells, messages
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Kept, Removed

_FLAGS = ("active", "compacted")


def is_live(row: Cells) -> bool:
    return row.get("active") in (None, 1)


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
        return template | own | {"id": row.id} | ({} if row.archived else flags)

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
