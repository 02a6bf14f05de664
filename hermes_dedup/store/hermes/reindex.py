"""Taking many rows out of the store or into its search indexes. Nearly all the time goes into those.

Rows are indexed by running the bodies of Hermes's own insert triggers. FTS5's `rebuild` would not do:
what Hermes indexes, such as only the start of a tool's output, is not always what the source holds.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hermes_dedup.results import Progress
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.file.schema import Write, definitions, triggers_suspended
from hermes_dedup.store.hermes import search, tokenizer, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import BATCH, IN_BATCH, batches, other_ids, row_count
from hermes_dedup.store.hermes.search import Index

_HEAD = re.compile(r"""CREATE\s+TRIGGER\s+\S+\s+AFTER\s+INSERT\s+ON\s+"?messages\b"?""", re.IGNORECASE)
_ROWS = "hermes_dedup_rows"
# Forgetting a row costs an index more than learning it. From this share of the rows on, it is
# faster to empty the index and give it the rows that stay.
REFILL_SHARE = 0.35


class Feed(NamedTuple):
    """An index that one trigger fills and one empties, neither of which does anything else."""

    target: Index
    insert_trigger: str
    delete_trigger: str
    body: str  # of the insert trigger, with its WHEN clause


def feeds(store: Store) -> list[Feed]:
    inserts, deletes = triggers.fired_by(store, "insert"), triggers.fired_by(store, "delete")
    on_update = triggers.fired_by(store, "update")
    sql, found = definitions(store, "trigger"), []
    for index in search.maintained(store):
        # Hermes's other triggers update rows, so update triggers show up under both verbs too.
        filler, emptier = (
            _sole_writer({name: w for name, w in fired.items() if name not in on_update}, index)
            for fired in (inserts, deletes)
        )
        if filler and emptier and (head := _HEAD.match(sql[filler])):
            found.append(Feed(index, filler, emptier, sql[filler][head.end() :]))
    return found


def _sole_writer(fired: dict[str, set[Write]], index: Index) -> str | None:
    tables = {name: {write.table for write in writes} for name, writes in fired.items()}
    writers = [name for name in tables if index.name in tables[name]]
    return writers[0] if len(writers) == 1 and tables[writers[0]] == {index.name} else None


def clear(store: Store, index: Index) -> None:
    if not index.inline:
        store.execute(index.command("delete-all"))
        return
    settings = store.query(f"SELECT k, v FROM {index.shadow('config')} WHERE k != 'version'")
    store.execute(f"DROP TABLE {quote(index.name)}")
    store.execute(index.sql)
    store.connection.executemany(index.setting, settings)


def add(store: Store, targets: Sequence[Feed], ids: Sequence[int], progress: Progress) -> None:
    """`ids` is sorted, since FTS5 is slow to take rows in any other order."""
    rows = "SELECT id AS rowid, * FROM main.messages"
    for done, feed in enumerate(targets):  # one by one, so that FTS5's work fits in the processor's cache
        store.execute(f"CREATE TEMP VIEW {_ROWS} AS {rows}")
        store.execute(f"CREATE TEMP TRIGGER {_ROWS}_feed INSTEAD OF INSERT ON {_ROWS} {feed.body}")
        with search.merging_paused(store, [feed.target]):
            for number, batch in enumerate(batches(ids)):
                progress("Indexing", done * len(ids) + number * BATCH, len(targets) * len(ids))
                store.execute(f"INSERT INTO {_ROWS} {rows} WHERE id {IN_BATCH} ORDER BY id", (batch,))
        store.execute(f"DROP VIEW {_ROWS}")


def delete_rows(store: Store, ids: Sequence[int], progress: Progress) -> None:
    """`ids` is sorted."""
    expected = row_count(store) - len(ids)
    search.require_indexed(store, ids)
    refilled, staying = _refillable(store, ids)
    idle = [*triggers.display_triggers(store, "delete"), *(feed.delete_trigger for feed in refilled)]
    with triggers_suspended(store, idle), search.merging_paused(store, search.maintained(store)):
        for number, batch in enumerate(batches(ids)):
            progress("Removing copies", number * BATCH, len(ids))
            store.execute(f"DELETE FROM messages WHERE id {IN_BATCH}", (batch,))
    if (found := row_count(store)) != expected:
        raise check_failed(store.path, f"{found} rows would be left, not {expected}")
    for feed in refilled:
        clear(store, feed.target)
    add(store, refilled, staying, progress)


def is_bulk(store: Store, removed: int) -> bool:
    return removed >= REFILL_SHARE * row_count(store)


def _refillable(store: Store, ids: Sequence[int]) -> tuple[list[Feed], list[int]]:
    """The indexes that it is faster and safe to refill, and with which rows. Triggers keep the others."""
    if not is_bulk(store, len(ids)) or search.rebuild_markers(store):
        return [], []
    staying = other_ids(store, ids)
    safe = [f for f in feeds(store) if next(tokenizer.misread(store, f.target, staying), None) is None]
    return safe, staying
