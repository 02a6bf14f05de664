"""The journal of merges, which undo restores from and later runs remember. See docs/storage.md."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from hermes_dedup import revisions
from hermes_dedup.detect.archive.plan import KIND as ARCHIVED
from hermes_dedup.detect.memory import RULES
from hermes_dedup.results import Chat, Run, Savings
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import BATCH, delete_orphans
from hermes_dedup.store.hermes.sessions import describe

_ROW_TABLES = ("hermes_dedup_removed", "hermes_dedup_kept")
_ENTRY = "WHERE session_id = ? AND run_id = ?"
_SESSIONS_AND_RUNS = "hermes_dedup_sessions JOIN hermes_dedup_runs ON id = run_id"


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
    shared: str | None  # its values that Hermes may change later, and that its copies had too


class Removed(NamedTuple):
    id: int
    kept_id: int
    kind: str
    differences: str
    evidence: int | None  # a position in the run's list

    @property
    def archived(self) -> bool:
        return self.kind == ARCHIVED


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

    def only(self, *, archived: bool) -> "Entry":
        """One run can remove both live rows and archived ones."""
        removed = [row for row in self.removed if row.archived == archived]
        survivors = {row.kept_id for row in removed}
        return self._replace(kept=[row for row in self.kept if row.id in survivors], removed=removed)


def begin_run(store: Store, command: str, backup: Path | None) -> int:
    now = datetime.now(UTC).isoformat(timespec="seconds")
    cursor = store.execute(
        "INSERT INTO hermes_dedup_runs (command, started_at, message_columns, rules, backup)"
        " VALUES (?, ?, ?, ?, CAST(? AS TEXT))",
        (command, now, json.dumps(store.layout.columns), RULES, backup and os.fsencode(backup)),
    )
    return cursor.lastrowid or 0


class Recorder:
    """Adds to a run, which may take several transactions."""

    def __init__(self, store: Store, run_id: int) -> None:
        self._store, self._id = store, run_id
        self._evidence = {words: number for number, words in enumerate(evidence(store, run_id))}
        self._kept: list[Record] = []
        self._removed: list[Record] = []

    def number(self, evidence: str) -> int:
        """The run lists each sentence once."""
        if evidence not in self._evidence:
            self._evidence[evidence] = len(self._evidence)
            sql = "UPDATE hermes_dedup_runs SET evidence = ? WHERE id = ?"
            self._store.execute(sql, (json.dumps(list(self._evidence)), self._id))
        return self._evidence[evidence]

    def add(self, session_id: str, kept: Kept, removed: Iterable[Removed]) -> None:
        """The rows are written in batches, the last of them when the session is closed."""
        key = (session_id, self._id)
        self._kept.append(key + kept)
        self._removed += (key + row for row in removed)
        if len(self._removed) >= BATCH:
            self._flush()

    def _flush(self) -> None:
        self._store.connection.executemany(
            "INSERT INTO hermes_dedup_kept (session_id, run_id, id, content_hash, platform_message_id,"
            " filled, replaced, taken, shared) VALUES (?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?)",
            self._kept,
        )
        self._store.connection.executemany(
            "INSERT INTO hermes_dedup_removed (session_id, run_id, id, kept_id, kind, differences, evidence)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            self._removed,
        )
        self._kept, self._removed = [], []

    def close_session(self, session_id: str, savings: Savings, last_row_id: int, counters: str) -> None:
        self._flush()
        self._store.execute(
            "INSERT INTO hermes_dedup_sessions (session_id, run_id, state, last_row_id, counters, removed,"
            " tokens, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"  # its other sort of rows
            " SET last_row_id = max(last_row_id, excluded.last_row_id), removed = removed + excluded.removed,"
            " counters = json_patch(counters, excluded.counters), tokens = tokens + excluded.tokens,"
            " bytes = bytes + excluded.bytes",
            (
                session_id,
                self._id,
                State.MERGED,
                last_row_id,
                counters,
                savings.rows,
                savings.tokens,
                savings.bytes,
            ),
        )

    def orphan(self, session_id: str) -> int | None:
        """A removed row whose survivor is gone, or is not as live or as archived as it was itself."""
        survivor = f"""SELECT 1 FROM messages WHERE id = r.kept_id AND session_id = r.session_id
            AND {self._store.layout.live} = (r.kind != '{ARCHIVED}')"""
        sql = f"SELECT id FROM hermes_dedup_removed AS r {_ENTRY} AND NOT EXISTS ({survivor}) LIMIT 1"
        return next(iter(self._store.column(sql, (session_id, self._id))), None)


def _since_0003(store: Store, column: str) -> str:
    """A command that only reads cannot migrate the journal first."""
    return column if revisions.JUDGED in store.layout.revisions else "NULL"


def sessions(store: Store) -> set[str]:
    if not store.layout.has_journal:
        return set()
    return set(store.column("SELECT DISTINCT session_id FROM hermes_dedup_sessions"))


def standing(store: Store) -> dict[int, list[str]]:
    """For each run, latest first, the sessions whose merges `undo` has not yet been through."""
    found: dict[int, list[str]] = {}
    sql = "SELECT run_id, session_id FROM hermes_dedup_sessions WHERE state = ? ORDER BY run_id DESC"
    for run_id, session_id in store.query(sql, (State.MERGED,)) if store.layout.has_journal else ():
        found.setdefault(run_id, []).append(session_id)
    return found


def entry(store: Store, session_id: str, run_id: int) -> Entry:
    key = (session_id, run_id)
    rules = f"coalesce({_since_0003(store, 'rules')}, 1)"
    [summary] = store.query(
        f"SELECT state, {rules}, last_row_id, counters FROM {_SESSIONS_AND_RUNS} {_ENTRY}", key
    )
    columns = (
        f"id, content_hash, platform_message_id, filled, replaced, taken, {_since_0003(store, 'shared')}"
    )
    kept = store.query(f"SELECT {columns} FROM hermes_dedup_kept {_ENTRY} ORDER BY id", key, Kept._make)
    columns = f"id, kept_id, kind, differences, {_since_0003(store, 'evidence')}"
    removed = store.query(
        f"SELECT {columns} FROM hermes_dedup_removed {_ENTRY} ORDER BY id", key, Removed._make
    )
    return Entry._make((*key, *summary, kept, removed))


def entries(store: Store, session_id: str, *, archived: bool = False) -> list[Entry]:
    """What runs did to the session's live rows, or else to its archived ones."""
    if not store.layout.has_journal:
        return []
    some = f"EXISTS (SELECT 1 {_rows_of_s(archived)})"
    sql = f"SELECT run_id FROM hermes_dedup_sessions AS s WHERE session_id = ? AND {some}"
    return [entry(store, session_id, run).only(archived=archived) for run in store.column(sql, (session_id,))]


def _rows_of_s(archived: bool) -> str:
    """SQL for the live or archived rows that were removed in the session and run `s`."""
    sort = f"kind {'=' if archived else '!='} '{ARCHIVED}'"
    return f"FROM hermes_dedup_removed WHERE session_id = s.session_id AND run_id = s.run_id AND {sort}"


def evidence(store: Store, run_id: int) -> list[str]:
    sql = f"SELECT {_since_0003(store, 'evidence')} FROM hermes_dedup_runs WHERE id = ?"
    return list(json.loads(store.value(sql, (run_id,)) or "[]"))


def last_row_ids(store: Store) -> dict[str, int]:
    return dict(store.query("SELECT session_id, max(last_row_id) FROM hermes_dedup_sessions GROUP BY 1"))


def runs(store: Store) -> tuple[Run, ...]:
    """Latest first, without the `chats` and `by_kind` that `detailed` adds."""
    if not store.layout.has_journal:
        return ()
    sql = f"""
        SELECT id, command, started_at, {_since_0003(store, "backup")}, count(*), sum(removed),
            sum(state = ?), sum(state = ?)
        FROM {_SESSIONS_AND_RUNS} GROUP BY id ORDER BY id DESC
    """
    return tuple(
        Run(
            id=i,
            command=name,
            started_at=at,
            backup=Path(backup) if backup else None,
            sessions=count,
            removed=rows,
            undone=undone + stranded == count,
            sessions_undone=undone,
            sessions_skipped=stranded,
        )
        for i, name, at, backup, count, rows, undone, stranded in store.query(
            sql, (State.UNDONE, State.STRANDED)
        )
    )


def detailed(store: Store, run: Run) -> Run:
    sql = "SELECT session_id FROM hermes_dedup_sessions WHERE run_id = ? ORDER BY removed DESC"
    kinds: Counter[str] = Counter()
    for session_id in (session_ids := store.column(sql, (run.id,))):
        sql = f"SELECT kind, count(*) FROM hermes_dedup_removed {_ENTRY} GROUP BY kind"
        kinds.update(dict(store.query(sql, (session_id, run.id))))
    named = tuple(Chat(**describe(store, session_id)) for session_id in session_ids)
    return replace(run, chats=named, by_kind=dict(kinds.most_common()))


def undone_rows(store: Store) -> int:
    """Live copies that `undo` put back, and that no `repair` has merged again."""
    if not store.layout.has_journal:
        return 0
    sql = (
        f"SELECT total((SELECT count(*) {_rows_of_s(False)})) FROM hermes_dedup_sessions AS s WHERE state = ?"
    )
    return int(store.value(sql, (State.UNDONE,)))


def savings(store: Store) -> Savings:
    """Runs from before revision 0005 recorded only their rows."""
    if not store.layout.has_journal:
        return Savings()
    more = "total(tokens), total(bytes)" if revisions.BACKLOG in store.layout.revisions else "0, 0"
    sql = f"SELECT total(removed), {more} FROM hermes_dedup_sessions WHERE state != ?"
    rows, tokens, size = map(int, store.query(sql, (State.UNDONE,))[0])
    return Savings(rows=rows, tokens=tokens, bytes=size)


def cap_bytes(store: Store, run_id: int, shrunk: int) -> None:
    """Once a run has compacted the file, its estimates may add up to no more than the file lost."""
    estimated = store.value("SELECT total(bytes) FROM hermes_dedup_sessions WHERE run_id = ?", (run_id,))
    if estimated > shrunk:
        sql = "UPDATE hermes_dedup_sessions SET bytes = CAST(bytes * ? AS INTEGER) WHERE run_id = ?"
        store.execute(sql, (shrunk / estimated, run_id))


def later_runs(store: Store, session_id: str, run_id: int) -> list[int]:
    """Those in effect that removed rows of the same sort from the session, and so must be undone first."""
    found: set[int] = set()
    for archived in (False, True):
        sql = f"""SELECT run_id FROM hermes_dedup_sessions AS s WHERE session_id = ? AND run_id >= ?
            AND state = ? AND EXISTS (SELECT 1 {_rows_of_s(archived)})"""
        if run_id in (alike := store.column(sql, (session_id, run_id, State.MERGED))):
            found.update(alike)
    return sorted(found - {run_id})


def columns_at(store: Store, run_id: int) -> list[str]:
    return list(
        json.loads(store.value("SELECT message_columns FROM hermes_dedup_runs WHERE id = ?", (run_id,)))
    )


def mark(store: Store, session_id: str, run_id: int, state: State) -> None:
    store.execute(f"UPDATE hermes_dedup_sessions SET state = ? {_ENTRY}", (state, session_id, run_id))


def forget_undone(store: Store, session_id: str, *, archived: bool) -> None:
    """The user has merged the session again, so its undone merges no longer hold anything back."""
    sql = "SELECT run_id FROM hermes_dedup_sessions WHERE session_id = ? AND state = ?"
    for run_id in store.column(sql, (session_id, State.UNDONE)):
        part = entry(store, session_id, run_id).only(archived=archived)
        ids = [row.id for row in part.removed], [row.id for row in part.kept]
        for table, rows in zip(_ROW_TABLES, ids, strict=True):
            keys = ((session_id, run_id, row_id) for row_id in rows)
            store.connection.executemany(f"DELETE FROM {table} {_ENTRY} AND id = ?", keys)


def purge(store: Store) -> None:
    """Forget the sessions that Hermes has deleted or emptied."""
    if store.layout.has_journal and delete_orphans(store, "hermes_dedup_sessions", *_ROW_TABLES):
        store.execute(  # but the latest, so that no number that we have printed is given to another run
            "DELETE FROM hermes_dedup_runs WHERE id NOT IN (SELECT run_id FROM hermes_dedup_sessions)"
            " AND id < (SELECT max(id) FROM hermes_dedup_runs)"
        )
    if revisions.JUDGED in store.layout.revisions:
        delete_orphans(store, "hermes_dedup_judged", "hermes_dedup_numbered")
    if revisions.BACKLOG in store.layout.revisions:
        delete_orphans(store, "hermes_dedup_swept")
        delete_orphans(store, "hermes_dedup_postponed")
