"""What the user has said of doubtful rows, and finding those rows again when Hermes has renumbered them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from hermes_dedup.detect.align.loading import loaded_text
from hermes_dedup.detect.row import Row
from hermes_dedup.keys import content_hash
from hermes_dedup.results import RowName
from hermes_dedup.store.hermes.layout import Store


def names(live: Sequence[Row]) -> dict[int, RowName]:
    """By id. The digest is of the text as Hermes loads it, since a rewrite stores that."""
    seen, found = Counter[str](), {}
    for row in live:
        digest = content_hash((row.role, loaded_text(row.content), row.tool_calls))[:16]
        found[row.id] = RowName(row.id, digest, repr(row.time), seen[digest])
        seen[digest] += 1
    return found


def find(wanted: Iterable[RowName], present: dict[int, RowName]) -> set[int]:
    """The ids of these very rows: those that kept their id, or else their time and their place."""
    by_content = {(name.digest, name.time, name.place): name.id for name in present.values()}
    found = set()
    for name in wanted:
        if own := present.get(name.id):
            found.update([own.id] if (own.digest, own.time) == (name.digest, name.time) else [])
        elif (content := (name.digest, name.time, name.place)) in by_content:
            found.add(by_content[content])
    return found


def real_rows(store: Store, session_id: str, live: Sequence[Row], merged: Collection[int]) -> set[int]:
    """The ids of the rows that the user has called real.

    A rewrite can change their times, and a compaction their places. Either will do, since a row that is
    mistaken for one of them only stays.
    """
    sql = "SELECT id, digest, time, place FROM hermes_dedup_real WHERE session_id = ?"
    said = [name for name in store.query(sql, (session_id,), RowName._make) if name.id not in merged]
    ids = {name.id for name in said}
    if gone := ids.difference(row.id for row in live):
        moved = [name for name in said if name.id in gone]
        times, places = {(n.digest, n.time) for n in moved}, {(n.digest, n.place) for n in moved}
        ids.update(
            n.id for n in names(live).values() if (n.digest, n.time) in times or (n.digest, n.place) in places
        )
    return ids


def sessions(store: Store, run_id: int | None = None) -> dict[str, int]:
    """Those in which this run, or any, has noted real rows, with how many."""
    sql = "SELECT session_id, count(*) FROM hermes_dedup_real WHERE run_id = coalesce(?, run_id) GROUP BY 1"
    return dict(store.query(sql, (run_id,)))


def note_real(store: Store, session_id: str, run_id: int, rows: Iterable[RowName]) -> None:
    sql = "INSERT INTO hermes_dedup_real VALUES (?, ?, ?, ?, ?, ?)"
    store.connection.executemany(sql, ((session_id, run_id, *name) for name in rows))


def forget(store: Store, session_id: str, run_id: int) -> None:
    store.execute("DELETE FROM hermes_dedup_real WHERE session_id = ? AND run_id = ?", (session_id, run_id))
