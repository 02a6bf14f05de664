"""Compacting the file: whether a run does, what room that needs, and doing it."""

import os
import tempfile
from pathlib import Path

from hermes_dedup.run import room
from hermes_dedup.store.hermes import search, segments, space
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.space import Space, Weight

_LITESTREAM = (
    "The file was not compacted, because Litestream replicates it, and that would break the replica. "
    "To compact it all the same, add --vacuum."
)
_OVERHEAD = 1.03  # of the pages that a journal holds, for their headers and for a WAL's index


def shrinkage(
    store: Store, asked: bool | None, measured: Space, going: Weight, notes: list[str]
) -> int | None:
    """The bytes that compacting the file would give back, or None if the run does not compact it.

    Unless it is `asked` to, it does once rows go, or if that is worth it. A reason not to joins the `notes`.
    """
    freed = measured.given_back(store, going)
    if not (asked or going.rows or space.worth_compacting(freed, store.size())):
        return None
    if not asked and space.is_replicated(store):
        notes.append(_LITESTREAM)
        return None
    return freed


def room_for(store: Store, freed: int) -> list[tuple[Path, int]]:
    """A compact copy in SQLite's temporary folder, and that again in the journal."""
    places = [os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", tempfile.gettempdir()]
    temporary = next(Path(place) for place in places if place and os.access(place, os.W_OK))
    return [
        (folder, int((store.used() - freed) * _OVERHEAD))
        for folder in (store.path.resolve().parent, temporary)
    ]


def compact(store: Store) -> None:
    """The run has only estimated the room. Each step asks again, for the most that it can take."""
    # FTS5 keeps the entries of deleted rows until its segments are merged.
    for index in search.indexes(store):
        size = segments.size(store, index) if store.columns(f"{index.name}_data") else 0
        journal, growth = 2 * size, max(size - (store.size() - store.used()), 0)  # old pages and new ones
        room.require(store.path, [(store.path.resolve().parent, int((journal + growth) * _OVERHEAD))])
        store.execute(index.command("optimize"))
        store.release_journal()
    room.require(store.path, room_for(store, 0), vacuum=True)
    store.execute("VACUUM")
