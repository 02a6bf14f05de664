"""The journal of merges, which undo restores from and later runs remember. See docs/storage.md."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from hermes_dedup import revisions
from hermes_dedup.detect.memory import RULES
from hermes_dedup.results import Run
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import delete_orphans

_ROW_TABLES = ("hermes_dedup_removed", "hermes_dedup_kept")
_ENTRY = "WHERE session_id = ? AND run_id = ?"


class State(StrEnum):
    MERGED = "merged"
    UNDONE = "undone"
    STRANDED = "stranded"  # undo had to skip it, so its merges stand


class Kept(NamedTuple):
    id: int
    content_hash: str
    platform_id: object
    filled: str  # the columns that had a value after the merge
    replaced: str  # its own former values, where it took a copy's
    taken: str  # digests of what it took, to tell whether Hermes has changed that since


class Removed(NamedTuple):
    id: int
    kept_id: int
    kind: str
    differences: str


class Entry(NamedTuple):
    """What one run did to one session."""

    session_id: str
    run_id: int
    state: str
    rules: int  # the version that judged the session
    last_row_id: int
    counters: str  # what was subtracted from each counter
    kept: Sequence[Kept]
    removed: Sequence[Removed]


def start_run(store: Store, command: str) -> int:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    sql = "INSERT INTO hermes_dedup_runs (command, started_at, message_columns, rules) VALUES (?, ?, ?, ?)"
    return store.execute(sql, (command, now, json.dumps(store.layout.columns), RULES)).lastrowid or 0


def record(store: Store, entry: Entry) -> None:
    key = (entry.session_id, entry.run_id)
    store.execute(
        "INSERT INTO hermes_dedup_sessions VALUES (?, ?, ?, ?, ?, ?)",
        (*key, entry.state, entry.last_row_id, len(entry.removed), entry.counters),
    )
    store.connection.executemany(
        "INSERT INTO hermes_dedup_kept VALUES (?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, NULL)",
        (
            (*key, i, digest, None if pid is None else as_bytes(pid), *rest)
            for i, digest, pid, *rest in entry.kept
        ),
    )
    store.connection.executemany(
        "INSERT INTO hermes_dedup_removed VALUES (?, ?, ?, ?, ?, ?, NULL)",
        (key + row for row in entry.removed),
    )


def removed_ids_sql(run_id: int) -> str:
    return f"SELECT id FROM hermes_dedup_removed WHERE run_id = {run_id:d}"


def sessions(store: Store) -> set[str]:
    if not store.layout.has_journal:
        return set()
    return set(store.column("SELECT DISTINCT session_id FROM hermes_dedup_sessions"))


def sessions_merged_by(store: Store, run_id: int) -> list[str]:
    sql = "SELECT session_id FROM hermes_dedup_sessions WHERE run_id = ? AND state = ?"
    return store.column(sql, (run_id, State.MERGED))


def entry(store: Store, session_id: str, run_id: int) -> Entry:
    key = (session_id, run_id)
    [summary] = store.query(f"SELECT state, last_row_id, counters FROM hermes_dedup_sessions {_ENTRY}", key)
    return _with_rows(store, session_id, run_id, *summary)


def entries(store: Store, session_id: str) -> list[Entry]:
    sql = "SELECT run_id, state, last_row_id, counters FROM hermes_dedup_sessions WHERE session_id = ?"
    return [_with_rows(store, session_id, *summary) for summary in store.query(sql, (session_id,))]


def _with_rows(
    store: Store, session_id: str, run_id: int, state: str, last_row_id: int, counters: str
) -> Entry:
    columns = "id, content_hash, platform_message_id, filled, replaced, taken"
    kept = f"SELECT {columns} FROM hermes_dedup_kept {_ENTRY}"
    removed = f"SELECT id, kept_id, kind, differences FROM hermes_dedup_removed {_ENTRY} ORDER BY id"
    return Entry(
        session_id,
        run_id,
        state,
        _rules(store, run_id),
        last_row_id,
        counters,
        list(map(Kept._make, store.query(kept, (session_id, run_id)))),
        list(map(Removed._make, store.query(removed, (session_id, run_id)))),
    )


def _rules(store: Store, run_id: int) -> int:
    recorded = "rules" if revisions.JUDGED in store.layout.revisions else "NULL"
    return store.value(f"SELECT {recorded} FROM hermes_dedup_runs WHERE id = ?", (run_id,)) or 1


def last_row_ids(store: Store) -> dict[str, int]:
    return dict(store.query("SELECT session_id, max(last_row_id) FROM hermes_dedup_sessions GROUP BY 1"))


def runs(store: Store) -> tuple[Run, ...]:
    """Latest first."""
    if not store.layout.has_journal:
        return ()
    sql = """
        SELECT id, command, started_at, count(*), sum(removed), sum(state = ?), sum(state = ?)
        FROM hermes_dedup_runs JOIN hermes_dedup_sessions ON run_id = id GROUP BY id ORDER BY id DESC
    """
    return tuple(
        Run(
            id=i,
            command=name,
            started_at=at,
            sessions=count,
            removed=rows,
            undone=not merged,
            sessions_skipped=left,
        )
        for i, name, at, count, rows, merged, left in store.query(sql, (State.MERGED, State.STRANDED))
    )


def columns_at(store: Store, run_id: int) -> list[str]:
    return list(
        json.loads(store.value("SELECT message_columns FROM hermes_dedup_runs WHERE id = ?", (run_id,)))
    )


def mark(store: Store, session_id: str, run_id: int, state: State) -> None:
    store.execute(f"UPDATE hermes_dedup_sessions SET state = ? {_ENTRY}", (state, session_id, run_id))


def forget_undone(store: Store, session_id: str) -> None:
    """The user has merged the session again, so its undone merges no longer hold anything back."""
    undone = "SELECT run_id FROM hermes_dedup_sessions WHERE session_id = :session AND state = :state"
    for table in _ROW_TABLES:
        sql = f"DELETE FROM {table} WHERE session_id = :session AND run_id IN ({undone})"
        store.connection.execute(sql, {"session": session_id, "state": State.UNDONE})


def purge(store: Store) -> None:
    """Forget the sessions that Hermes has deleted or emptied."""
    if store.layout.has_journal and delete_orphans(store, "hermes_dedup_sessions", *_ROW_TABLES):
        store.execute(
            "DELETE FROM hermes_dedup_runs WHERE id NOT IN (SELECT run_id FROM hermes_dedup_sessions)"
        )
