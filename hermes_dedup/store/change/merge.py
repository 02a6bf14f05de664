"""Applying merges: journal the copies, delete them, and check that nothing real went with them."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from hermes_dedup.detect.memory import RULES
from hermes_dedup.detect.plan import Plan
from hermes_dedup.keys import content_hash, count_tool_calls
from hermes_dedup.kinds import Kind
from hermes_dedup.results import Progress
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.change.absorb import PLATFORM_ID, differences, inheritance, same_message
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.hermes import cells, counters, search
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import row_count, row_ids
from hermes_dedup.store.ledger import journal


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


def _entry(store: Store, session_id: str, run_id: int, plan: Packed, legacy: _Legacy) -> journal.Entry:
    """Also adjusts the session's counters, since the entry records by how much."""
    rows = cells.whole_rows(store, [*set(plan.keep), *plan.remove])
    groups: dict[int, dict[int, Kind]] = defaultdict(dict)
    for keep, remove, kind in zip(*plan, strict=True):
        groups[keep][remove] = kind
    kept, removed, tool_calls = [], [], 0
    for keep, kinds in groups.items():
        own = rows[keep]
        copies = {remove: differences(rows[remove], own) for remove in kinds}
        taken = inheritance(own, copies.values())
        survivor = own | taken
        kept.append(_kept(keep, own, survivor))
        if taken:
            legacy.values[keep] = taken
        tool_calls += len(copies) * count_tool_calls(own.get("tool_calls"))
        for remove, unequal in copies.items():
            if not same_message(own, unequal):
                raise check_failed(store.path, f"row {remove} is not the same message as row {keep}")
            if platform_id := rows[remove].get(PLATFORM_ID):
                legacy.platform_ids.add((keep, platform_id))
            recorded = cells.pack(differences(rows[remove], survivor) if taken else unequal, survivor)
            removed.append(journal.Removed(remove, keep, kinds[remove], recorded))
    live = row_ids(store, session_id, store.layout.live)
    taken_off = counters.subtract(
        store, session_id, rows=len(removed), tool_calls=tool_calls, rows_left=len(live) - len(removed)
    )
    return journal.Entry(session_id, run_id, journal.State.MERGED, RULES, live[-1], taken_off, kept, removed)


def _kept(row_id: int, own: Cells, survivor: Cells) -> journal.Kept:
    filled = json.dumps([name for name, value in survivor.items() if value is not None])
    replaced = differences(own, survivor)
    taken = {name: content_hash([survivor[name]]) for name in replaced}
    digest, platform_id = cells.payload_hash(survivor), survivor.get(PLATFORM_ID)
    return journal.Kept(
        row_id, digest, platform_id, filled, cells.pack(replaced, survivor), cells.pack(taken, {})
    )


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
        stored = store.value(f"SELECT {PLATFORM_ID} FROM messages WHERE id = ?", (keep,))
        if as_bytes(stored) != as_bytes(platform_id):
            yield f"row {keep} would lack the platform id of its copy"
    if (found := row_count(store)) != expected:
        yield f"{found} rows would be left, not {expected}"
