"""Indexing many rows at once, exactly as Hermes would: by running the bodies of its own insert triggers.

FTS5's `rebuild` would not do. What Hermes indexes, such as only the start of a tool's output, is not
always what the index's source holds.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hermes_dedup.results import Progress
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.schema import Write, definitions
from hermes_dedup.store.hermes import search, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import BATCH, IN_BATCH, batches
from hermes_dedup.store.hermes.search import Index

_HEAD = re.compile(r"""CREATE\s+TRIGGER\s+\S+\s+AFTER\s+INSERT\s+ON\s+"?messages\b"?""", re.IGNORECASE)
_ROWS = "hermes_dedup_rows"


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
    # Through FTS5 itself, since Apple's SQLite refuses any write to the tables behind an index.
    name = quote(index.name)
    store.connection.executemany(f"INSERT INTO {name} ({name}, rank) VALUES (?, ?)", settings)


def add(store: Store, targets: Sequence[Feed], ids: Sequence[int], progress: Progress) -> None:
    """`ids` is sorted, since FTS5 is slow to take rows in any other order."""
    if not targets:
        return
    rows = "SELECT id AS rowid, * FROM main.messages"
    store.execute(f"CREATE TEMP VIEW {_ROWS} AS {rows}")
    for number, feed in enumerate(targets):
        store.execute(f"CREATE TEMP TRIGGER {_ROWS}_{number} INSTEAD OF INSERT ON {_ROWS} {feed.body}")
    for number, batch in enumerate(batches(ids)):
        progress("Indexing", number * BATCH, len(ids))
        store.execute(f"INSERT INTO {_ROWS} {rows} WHERE id {IN_BATCH} ORDER BY id", (batch,))
    store.execute(f"DROP VIEW {_ROWS}")
