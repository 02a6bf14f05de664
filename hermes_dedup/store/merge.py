"""Applying merges: journal the copies, delete them, and check that nothing real went with them."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from hermes_dedup.detect.plan import Plan
from hermes_dedup.detect.row import without_system_note
from hermes_dedup.keys import PAYLOAD_COLUMNS, content_hash, count_tool_calls
from hermes_dedup.kinds import Kind
from hermes_dedup.results import Progress
from hermes_dedup.sqltext import as_bytes, quote
from hermes_dedup.store import cells, counters, journal, search
from hermes_dedup.store.cells import Cells
from hermes_dedup.store.failures import check_failed
from hermes_dedup.store.layout import DERIVED_COLUMNS, Store
from hermes_dedup.store.reader import fetch, row_count, row_ids

_PLATFORM_ID = "platform_message_id"
_MUST_MATCH = frozenset(("session_id", "role", *PAYLOAD_COLUMNS))


class Packed(NamedTuple):
    """A session's plan without its text, so that the plans of a whole store fit in memory."""

    keep: Sequence[int]
    remove: Sequence[int]
    kinds: Sequence[Kind]

    @classmethod
    def of(cls, plan: Plan) -> Self:
        return cls(
            array("q", (removal.keep.id for removal in plan.removals)),
            array("q", (removal.remove.id for removal in plan.removals)),
            tuple(removal.link.evidence.kind for removal in plan.removals),
        )


@dataclass
class _Legacy:
    """What the copies leave to their survivors, by survivor id."""

    values: dict[int, Cells] = field(default_factory=dict)
    platform_ids: set[tuple[int, object]] = field(default_factory=set)


def merge(store: Store, command: str, plans: Mapping[str, Packed], progress: Progress) -> None:
    if not plans:
        return
    expected = row_count(store) - sum(len(plan.remove) for plan in plans.values())
    run_id = journal.start_run(store, command)
    legacy = _Legacy()
    for done, (session_id, plan) in enumerate(plans.items()):
        progress("Journalling", done, len(plans))
        journal.record(store, _entry(store, session_id, run_id, plan, legacy))
    progress("Removing copies", 0, 0)
    doomed = journal.removed_ids_sql(run_id)
    search.require_indexed(store, doomed)
    if "display_identity" in store.layout.columns:
        # For each deleted row, Hermes's trigger would update every row that shares its identity.
        with search.update_triggers_suspended(store):
            store.execute(f"UPDATE messages SET display_identity = NULL WHERE id IN ({doomed})")
    store.execute(f"DELETE FROM messages WHERE id IN ({doomed})")  # one statement is far faster for FTS5
    for row_id, values in legacy.values.items():
        cells.update_row(store, row_id, values)
    if problem := next(_problems(store, run_id, expected, legacy), None):
        raise check_failed(store.path, problem)


def whole_rows(store: Store, ids: Sequence[int]) -> dict[int, Cells]:
    columns = store.layout.columns
    records = fetch(store, ", ".join(map(quote, columns)), sorted(ids), decoded=True)
    at = columns.index("id")
    return {record[at]: dict(zip(columns, record, strict=True)) for record in records}


def payload_hash(row: Cells) -> str:
    return content_hash(map(row.get, PAYLOAD_COLUMNS))


def _entry(store: Store, session_id: str, run_id: int, plan: Packed, legacy: _Legacy) -> journal.Entry:
    rows = whole_rows(store, [*set(plan.keep), *plan.remove])
    groups: dict[int, list[tuple[int, Kind]]] = defaultdict(list)
    for keep, remove, kind in zip(*plan, strict=True):
        groups[keep].append((remove, kind))
    kept, removed = [], []
    for keep, copies in groups.items():
        own = rows[keep]
        taken = _inheritance(own, [rows[remove] for remove, _ in copies])
        survivor = own | taken
        if taken:
            legacy.values[keep] = taken
        filled = json.dumps([name for name, value in survivor.items() if value is not None])
        replaced = cells.pack({name: own[name] for name in taken}, survivor)
        kept.append(journal.Kept(keep, payload_hash(survivor), survivor.get(_PLATFORM_ID), filled, replaced))
        for remove, kind in copies:
            copy = rows[remove]
            differences = {name: value for name, value in copy.items() if value != survivor[name]}
            del differences["id"]
            if not _same_message(copy, own):
                raise check_failed(store.path, f"row {remove} is not the same message as row {keep}")
            if copy.get(_PLATFORM_ID):
                legacy.platform_ids.add((keep, copy[_PLATFORM_ID]))
            removed.append(journal.Removed(remove, keep, kind, cells.pack(differences, survivor)))
    live = row_ids(store, session_id, store.layout.live)
    tool_calls = sum(count_tool_calls(rows[remove].get("tool_calls")) for remove in plan.remove)
    taken_off = counters.subtract(
        store, session_id, rows=len(removed), tool_calls=tool_calls, rows_left=len(live) - len(removed)
    )
    return journal.Entry(session_id, run_id, journal.State.MERGED, live[-1], taken_off, kept, removed)


def _inheritance(own: Cells, copies: Sequence[Cells]) -> Cells:
    """The values that only the copies have. The row with the platform id also has the user's true text."""
    taken: Cells = {}
    empty = [name for name, value in own.items() if value in (None, "") and name not in _MUST_MATCH]
    for copy in copies:
        for name in empty:
            if copy[name] not in (None, own[name]) and not taken.get(name) and name not in DERIVED_COLUMNS:
                taken[name] = copy[name]
                if name == _PLATFORM_ID and own["role"] == "user" and copy["content"] != own["content"]:
                    taken["content"] = copy["content"]
    return taken


def _same_message(a: Cells, b: Cells) -> bool:
    """A second opinion, from the stored values: byte equality, or one of its two exceptions."""
    unequal = [name for name in _MUST_MATCH if a.get(name) != b.get(name)]
    unequal = [
        name for name in unequal if None in (a[name], b[name]) or as_bytes(a[name]) != as_bytes(b[name])
    ]
    if unequal != ["content"]:
        return not unequal
    texts = {without_system_note(row["content"]) or as_bytes(row["content"]) for row in (a, b)}
    return len(texts) == 1 or bool(a.get("tool_calls"))


def _problems(store: Store, run_id: int, expected: int, legacy: _Legacy) -> Iterator[str]:
    orphan = store.value(
        f"""SELECT id FROM hermes_dedup_removed AS r WHERE run_id = ? AND NOT EXISTS (
            SELECT 1 FROM messages WHERE id = r.kept_id AND session_id = r.session_id AND {store.layout.live}
        ) LIMIT 1""",
        (run_id,),
    )
    if orphan is not None:
        yield f"row {orphan} would have no survivor"
    for keep, platform_id in legacy.platform_ids:
        stored = store.value(f"SELECT {_PLATFORM_ID} FROM messages WHERE id = ?", (keep,))
        if as_bytes(stored) != as_bytes(platform_id):
            yield f"row {keep} would lack the platform id of its copy"
    if (found := row_count(store)) != expected:
        yield f"{found} rows would be left, not {expected}"
