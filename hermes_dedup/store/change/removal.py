"""Deleting many rows at once. Nearly all of the time goes into the search indexes."""

from collections.abc import Sequence

from hermes_dedup.results import Progress
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.file.schema import triggers_suspended
from hermes_dedup.store.hermes import reindex, search, tokenizer, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import BATCH, IN_BATCH, all_ids, batches, row_count

# Forgetting a row costs an index more than learning it. From this share of the rows on, it is
# faster to empty the index and give it the rows that stay.
REFILL_SHARE = 0.35


def remove_rows(store: Store, ids: Sequence[int], progress: Progress) -> None:
    """`ids` is sorted."""
    expected = row_count(store) - len(ids)
    search.require_indexed(store, ids)
    refilled = refillable(store, len(ids))
    idle = [*triggers.display_triggers(store, "delete"), *(feed.delete_trigger for feed in refilled)]
    # The text of a copy stays in the file anyway, and overwriting it would double the journal.
    store.execute("PRAGMA secure_delete = OFF")
    with triggers_suspended(store, idle):
        for number, batch in enumerate(batches(ids)):
            progress("Removing copies", number * BATCH, len(ids))
            store.execute(f"DELETE FROM messages WHERE id {IN_BATCH}", (batch,))
    if (found := row_count(store)) != expected:
        raise check_failed(store.path, f"{found} rows would be left, not {expected}")
    for feed in refilled:
        reindex.clear(store, feed.target)
    reindex.add(store, refilled, all_ids(store) if refilled else (), progress)


def is_bulk(store: Store, removed: int) -> bool:
    return removed >= REFILL_SHARE * row_count(store)


def refillable(store: Store, removed: int) -> list[reindex.Feed]:
    """The indexes that it is both faster and safe to refill. Hermes's triggers keep the others."""
    if not is_bulk(store, removed) or search.rebuild_markers(store):
        return []
    ids = all_ids(store)
    return [f for f in reindex.feeds(store) if next(tokenizer.misread(store, f.target, ids), None) is None]
