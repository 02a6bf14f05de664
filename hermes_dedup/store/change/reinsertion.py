"""Putting back, from the journal, rows that runs have removed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence

from hermes_dedup.keys import count_tool_calls
from hermes_dedup.results import Progress, RowState
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.file.schema import triggers_suspended
from hermes_dedup.store.hermes import cells, messages, reindex, sessions, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, seen
from hermes_dedup.store.ledger.journal import Removed
from hermes_dedup.store.ledger.merges import Merges, is_live


def reinsert(store: Store, ids: Mapping[str, Collection[int]], state: RowState, progress: Progress) -> None:
    """`ids` are by session. The rows are indexed together at the end, which is several times faster."""
    if not ids:
        return
    restored = sorted(row_id for own in ids.values() for row_id in own)
    expected, feeds = messages.row_count(store) + len(restored), reindex.feeds(store)
    idle = triggers.display_triggers(store, "insert") + triggers.new_message_triggers(store)
    idle += (feed.insert_trigger for feed in feeds)
    former: dict[int, cells.Cells] = {}
    with triggers_suspended(store, idle):
        for done, (session_id, own) in enumerate(ids.items()):
            progress("Restoring", done, len(ids))
            merges = Merges(store, session_id)
            rows = sorted((merges.standing[row_id] for row_id in own), key=lambda row: row.kept_id)
            _insert(store, merges, rows)
            former |= _given_back(merges, rows)
            journal.mark(store, session_id, rows, state)
            seen.forget(store, session_id)
    reindex.add(store, feeds, restored, progress)
    for row_id, values in former.items():  # only now, since the update triggers expect indexed rows
        cells.update_row(store, row_id, values)
    if (found := messages.row_count(store)) != expected:
        raise check_failed(store.path, f"there would be {found} rows, not {expected}")


def _insert(store: Store, merges: Merges, rows: Sequence[Removed]) -> None:
    counts_undone = sessions.counts_undone_rows(store, merges.session_id)
    counted: dict[int, Counter[str]] = defaultdict(Counter)
    for row in rows:
        if (whole := merges.rebuilt(row)) is None:
            raise check_failed(store.path, f"row {row.id} cannot be rebuilt")
        cells.insert_row(store, whole)
        if not row.archived and (is_live(whole) or (counts_undone and not whole.get("compacted"))):
            counted[row.run_id].update(
                message_count=1, tool_call_count=count_tool_calls(whole.get("tool_calls"))
            )
    merged = Counter(row.run_id for row in merges.removed if not row.archived)
    for run_id, amounts in counted.items():
        whole_run = amounts["message_count"] == merged[run_id]  # which took less if a counter was too low
        taken = journal.counters(store, merges.session_id, run_id) if whole_run else amounts
        sessions.add_back(store, merges.session_id, taken)


def _given_back(merges: Merges, rows: Sequence[Removed]) -> dict[int, cells.Cells]:
    """A survivor loses what it took from its copies, once no row that is still removed is rebuilt from it."""
    back = {row.id for row in rows}
    needed = {row.kept_id for row in merges.standing.values() if row.id not in back}
    free = (back | ({row.kept_id for row in rows} & merges.present)) - needed
    survivors = {row_id: merges.whole(row_id) for row_id in free if merges.took_values(row_id)}
    return {i: values for i, whole in survivors.items() if whole and (values := merges.former_values(whole))}
