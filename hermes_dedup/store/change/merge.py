"""Merging live copies: journal them, delete them, and check that nothing real went with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from hermes_dedup.keys import count_tool_calls
from hermes_dedup.results import Progress
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.change.absorb import PLATFORM_ID, inheritance, same_message
from hermes_dedup.store.change.packed import Packed
from hermes_dedup.store.change.record import groups, record
from hermes_dedup.store.change.removal import remove_rows
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.hermes import cells, counters
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import row_ids
from hermes_dedup.store.ledger.journal import Recorder


@dataclass
class _Legacy:
    """What the copies leave to their survivors, by survivor id."""

    values: dict[int, Cells] = field(default_factory=dict)
    platform_ids: set[tuple[int, object]] = field(default_factory=set)


def merge(
    store: Store, run: Recorder, plans: Mapping[str, Packed], judged: Mapping[str, int], progress: Progress
) -> None:
    """`judged` holds, for each session, the last row id up to which these merges leave no copy."""
    legacy = _Legacy()
    for done, (session_id, plan) in enumerate(plans.items()):
        progress("Journalling", done, len(plans))
        tool_calls = _journal(store, run, session_id, plan, legacy)
        rows, left = len(plan.remove), len(row_ids(store, session_id, store.layout.live)) - len(plan.remove)
        taken_off = counters.subtract(store, session_id, rows=rows, tool_calls=tool_calls, rows_left=left)
        run.close_session(session_id, rows, judged[session_id], taken_off)
    remove_rows(store, sorted(i for plan in plans.values() for i in plan.remove), progress)
    for row_id, values in legacy.values.items():
        cells.update_row(store, row_id, values)
    if problem := next(_problems(store, run, legacy), None):
        raise check_failed(store.path, problem)


def _journal(store: Store, run: Recorder, session_id: str, plan: Packed, legacy: _Legacy) -> int:
    """Returns how many tool calls go."""
    tool_calls = 0
    for group in groups(store, plan):
        for remove, unequal in group.copies.items():
            if not same_message(group.own, unequal):
                raise check_failed(store.path, f"row {remove} is not the same message as row {group.id}")
            if platform_id := unequal.get(PLATFORM_ID):
                legacy.platform_ids.add((group.id, platform_id))
        if taken := inheritance(group.own, group.copies.values()):
            legacy.values[group.id] = taken
        record(run, session_id, group, taken)
        tool_calls += len(group.copies) * count_tool_calls(group.own.get("tool_calls"))
    return tool_calls


def _problems(store: Store, run: Recorder, legacy: _Legacy) -> Iterator[str]:
    if (orphan := run.orphan(store.layout.live)) is not None:
        yield f"row {orphan} would have no survivor"
    for keep, platform_id in legacy.platform_ids:
        stored = store.value(f"SELECT {PLATFORM_ID} FROM messages WHERE id = ?", (keep,))
        if as_bytes(stored) != as_bytes(platform_id):
            yield f"row {keep} would lack the platform id of its copy"
