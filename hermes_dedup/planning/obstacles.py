"""Proved copies that must stay all the same, because removing them would damage what lies around them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import chain, pairwise, repeat
from operator import attrgetter, contains
from typing import NamedTuple

from hermes_dedup.detect.plan import Removal
from hermes_dedup.detect.row import META, USER, Row
from hermes_dedup.results import Held, Hindrance
from hermes_dedup.store.hermes import tokenizer
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.references import referenced

_TEXTS = attrgetter(
    *(f"{row}.{cell}" for row in ("remove", "keep") for cell in ("content", "tool_calls", "details"))
)


class Obstacle(NamedTuple):
    reason: Hindrance
    name: str  # of the index, or of the column that refers to the row


class Obstacles:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._indexes = tokenizer.trigram_indexes(store)
        self._referenced = referenced(store)

    def to_indexing(self, ids: Collection[int]) -> dict[int, Obstacle]:
        """The rows that we may not update, and whose copies we may not insert."""
        return {
            row_id: Obstacle(Hindrance.TOKENIZER, index.name)
            for index in (self._indexes if ids else ())
            for row_id in tokenizer.misread(self._store, index, sorted(ids))
        }

    def to_removing(self, ids: Collection[int], with_nul: Collection[int]) -> dict[int, Obstacle]:
        """`with_nul` holds at least those of the rows that have a NUL."""
        referred_to = filter(self._referenced.__contains__, ids)
        return self.to_indexing(with_nul) | {
            i: Obstacle(Hindrance.REFERENCED, self._referenced[i]) for i in referred_to
        }

    def to_merging(self, live: Sequence[Row], removals: Sequence[Removal]) -> dict[int, Obstacle]:
        """By the id of each row that would go. A run of copies goes whole or not at all."""
        if not self._referenced and not (self._indexes and _any_nul(removals)):  # the usual case
            return {}
        ids = [removal.remove.id for removal in removals]
        held, untouchable = self.to_removing(ids, ids), self.to_indexing({r.keep.id for r in removals})
        held |= {r.remove.id: untouchable[r.keep.id] for r in removals if r.keep.id in untouchable}
        ties = _ties(live, removals) if held else {}
        unvisited = list(held)
        while unvisited:
            row_id = unvisited.pop()
            for other in ties[row_id]:
                if other not in held:
                    held[other] = held[row_id]
                    unvisited.append(other)
        return held


def count_held(session_id: str, obstacles: Iterable[Obstacle]) -> tuple[Held, ...]:
    counts = Counter(obstacles)
    return tuple(Held(session_id=session_id, rows=n, reason=o.reason, name=o.name) for o, n in counts.items())


def _any_nul(removals: Iterable[Removal]) -> bool:
    """Only a row with a NUL can be read differently by another SQLite."""
    cells = filter(None, chain.from_iterable(map(_TEXTS, removals)))
    with suppress(TypeError):  # a cell that is no text
        return any(map(contains, cells, repeat(0)))
    return True


def _ties(live: Sequence[Row], removals: Sequence[Removal]) -> dict[int, list[int]]:
    """Copies belong together if they are of one message, or neighbours in one turn or of one kind."""
    kinds = {removal.remove.id: removal.link.evidence.kind for removal in removals}
    copies = defaultdict(list)
    for removal in removals:
        copies[removal.keep.id].append(removal.remove.id)
    neighbours = (
        (a.id, b.id)
        for a, b in pairwise(row for row in live if row.role != META)
        if a.id in kinds and b.id in kinds and (b.role != USER or kinds[a.id] == kinds[b.id])
    )
    ties = defaultdict(list)
    for a, b in chain(neighbours, *map(pairwise, copies.values())):
        ties[a].append(b)
        ties[b].append(a)
    return ties
