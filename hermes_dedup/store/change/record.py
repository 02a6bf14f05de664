"""Journalling merges, one message at a time, so that memory does not follow the size of the text."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from hermes_dedup.keys import content_hash
from hermes_dedup.store.change.absorb import PLATFORM_ID, differences
from hermes_dedup.store.change.packed import Packed, Reason
from hermes_dedup.store.hermes import cells
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import MUTABLE_COLUMNS, Store
from hermes_dedup.store.ledger.journal import Kept, Recorder, Removed


class Group(NamedTuple):
    """One message: the row that stays, and how each of its copies differs from it."""

    id: int
    own: Cells
    copies: dict[int, Cells]
    reasons: dict[int, Reason]


def groups(store: Store, plan: Packed) -> Iterator[Group]:
    by_survivor: dict[int, dict[int, Reason]] = defaultdict(dict)
    for keep, remove, reason in zip(*plan, strict=True):
        by_survivor[keep][remove] = reason
    rows = cells.whole_rows(store, [i for keep, copies in by_survivor.items() for i in (keep, *copies)])
    for keep, reasons in by_survivor.items():
        own = next(rows)
        yield Group(keep, own, {remove: differences(next(rows), own) for remove in reasons}, reasons)


def record(run: Recorder, session_id: str, group: Group, taken: Cells) -> None:
    """`taken` holds the values that the survivor gets from its copies."""
    survivor = group.own | taken
    removed = []
    for remove, unequal in group.copies.items():
        packed = cells.pack(differences(group.own | unequal, survivor) if taken else unequal, survivor)
        kind, evidence = group.reasons[remove]
        removed.append(Removed(remove, group.id, kind, packed, run.number(evidence)))
    run.add(session_id, _kept(group, survivor, differences(group.own, survivor) if taken else {}), removed)


def _kept(group: Group, survivor: Cells, replaced: Cells) -> Kept:
    shared = {name: survivor[name] for name in MUTABLE_COLUMNS if survivor.get(name) is not None}
    return Kept(
        id=group.id,
        content_hash=cells.payload_hash(survivor),
        platform_id=survivor.get(PLATFORM_ID),
        filled=json.dumps([name for name, value in survivor.items() if value is not None]),
        replaced=cells.pack(replaced, survivor),
        taken=cells.pack({name: content_hash([survivor[name]]) for name in replaced}, {}),
        shared=cells.pack(shared, {}),
    )
