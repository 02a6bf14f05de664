"""Removing copies: journal them, delete them, and check that nothing real went with them."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from hermes_dedup.detect.sameness import same_bytes, same_message
from hermes_dedup.keys import content_hash, count_tool_calls
from hermes_dedup.results import Progress, Savings
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.change.absorb import PLATFORM_ID, differences, inheritance
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.hermes import cells, reindex, sessions
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import MUTABLE_COLUMNS, PER_COPY_COLUMNS, Store
from hermes_dedup.store.hermes.messages import inactive_after, row_ids
from hermes_dedup.store.ledger.journal import Kept, Moment, Reason, Recorder, Removed


@dataclass(frozen=True, slots=True)
class Copies:
    """Rows, each with the row that holds its message, without their text: a store's must fit in memory."""

    ids: Sequence[int] = ()
    originals: Sequence[int] = ()
    reasons: Sequence[Reason] = ()

    @classmethod
    def of(cls, found: Sequence[tuple[int, int, Reason]]) -> Self:
        """Each is the copy's id, its original's, and why it is a copy."""
        if not found:
            return cls()
        ids, originals, reasons = zip(*found, strict=True)
        return cls(array("q", ids), array("q", originals), reasons)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[tuple[int, int, Reason]]:
        return zip(self.ids, self.originals, self.reasons, strict=True)


class Order(NamedTuple):
    """What to remove from one session."""

    session_id: str
    live: Copies
    archived: Copies
    last_row_id: int
    newest: Mapping[str, float]  # by kind: when its last copy was written
    savings: Savings


class _Message(NamedTuple):
    """The row that stays, and how each of its copies differs from it."""

    id: int
    own: Cells
    copies: dict[int, Cells]
    reasons: dict[int, Reason]


@dataclass
class _Inherited:
    """What survivors take from their live copies, by survivor id. An archived survivor never changes."""

    values: dict[int, Cells] = field(default_factory=dict)
    platform_ids: set[tuple[int, object]] = field(default_factory=set)


def remove(store: Store, run: Recorder, orders: Sequence[Order], progress: Progress) -> None:
    ids = sorted(i for order in orders for i in (*order.live.ids, *order.archived.ids))
    inherited, done = _Inherited(), 0
    for session_id, live, archived, last_row_id, newest, savings in orders:
        tool_calls = 0
        for copies in (live, archived):
            for message in _messages(store, copies):
                progress("Journalling", done, len(ids))
                done += len(message.copies)
                _require_copies(store, message, _is_spare if copies is archived else same_message)
                if copies is live:
                    tool_calls += len(message.copies) * count_tool_calls(message.own.get("tool_calls"))
                taken = _inherit(message, inherited) if copies is live else {}
                run.add(session_id, _kept(run, message, taken), _removed(run, message, taken))
        live_ids = row_ids(store, session_id, store.layout.live)
        left = len(live_ids) - len(live)
        inactive = inactive_after(store, session_id, live_ids[0]) if live else []
        taken_off = sessions.subtract(
            store, session_id, rows=len(live), tool_calls=tool_calls, rows_left=left
        )
        run.close_session(session_id, savings, Moment(last_row_id, frozenset(inactive)), taken_off, newest)
    reindex.delete_rows(store, ids, progress)
    for row_id, values in inherited.values.items():
        cells.update_row(store, row_id, values)
    if problem := next(_problems(store, run, orders, inherited), None):
        raise check_failed(store.path, problem)


def _messages(store: Store, copies: Copies) -> Iterator[_Message]:
    """One at a time, so that memory does not follow the size of the text."""
    by_survivor: dict[int, dict[int, Reason]] = defaultdict(dict)
    for copy, keep, reason in copies:
        by_survivor[keep][copy] = reason
    rows = cells.whole_rows(store, [i for keep, own in by_survivor.items() for i in (keep, *own)])
    for keep, reasons in by_survivor.items():
        own = next(rows)
        yield _Message(keep, own, {copy: differences(next(rows), own) for copy in reasons}, reasons)


def _require_copies(store: Store, message: _Message, is_copy: Callable[[Cells, Cells], bool]) -> None:
    """A second opinion on the rules, from the bytes."""
    for copy, unequal in message.copies.items():
        if not is_copy(message.own, unequal):
            raise check_failed(store.path, f"row {copy} is not the same message as row {message.id}")


def _is_spare(own: Cells, unequal: Cells) -> bool:
    """Equal, archived, and no more searchable than the row that stays."""
    equal = all(same_bytes(own[name], unequal[name]) for name in unequal.keys() - PER_COPY_COLUMNS)
    return equal and unequal.get("active", own["active"]) not in (None, 1) and unequal.get("compacted") != 1


def _inherit(message: _Message, inherited: _Inherited) -> Cells:
    """Returns the values that the survivor gets from its copies."""
    for unequal in message.copies.values():
        if platform_id := unequal.get(PLATFORM_ID):
            inherited.platform_ids.add((message.id, platform_id))
    if taken := inheritance(message.own, message.copies.values()):
        inherited.values[message.id] = taken
    return taken


def _removed(run: Recorder, message: _Message, taken: Cells) -> Iterator[Removed]:
    survivor = message.own | taken
    for copy, unequal in message.copies.items():
        packed = cells.pack(differences(message.own | unequal, survivor) if taken else unequal, survivor)
        reason = message.reasons[copy]
        yield Removed(copy, run.id, message.id, reason.kind, packed, run.number(reason))


def _kept(run: Recorder, message: _Message, taken: Cells) -> Kept:
    survivor = message.own | taken
    replaced = differences(message.own, survivor) if taken else {}
    platform_id = survivor.get(PLATFORM_ID)
    return Kept(
        id=message.id,
        run_id=run.id,
        content_hash=cells.payload_hash(survivor),
        platform_id=None if platform_id is None else as_bytes(platform_id),
        filled=json.dumps([name for name, value in survivor.items() if value is not None]),
        replaced=cells.pack(replaced, survivor),
        taken=cells.pack({name: content_hash([survivor[name]]) for name in replaced}, {}),
        shared=cells.pack(
            {name: survivor[name] for name in MUTABLE_COLUMNS if survivor.get(name) is not None}, {}
        ),
    )


def _problems(store: Store, run: Recorder, orders: Sequence[Order], inherited: _Inherited) -> Iterator[str]:
    for order in orders:
        if (orphan := run.orphan(order.session_id)) is not None:
            yield f"row {orphan} would have no survivor"
    for keep, platform_id in inherited.platform_ids:
        stored = store.value(f"SELECT {PLATFORM_ID} FROM messages WHERE id = ?", (keep,))
        if as_bytes(stored) != as_bytes(platform_id):
            yield f"row {keep} would lack the platform id of its copy"
