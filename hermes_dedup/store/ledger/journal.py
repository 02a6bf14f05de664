"""The journal of merges, which undo restores from and later runs remember. See docs/storage.md."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.detect.row import Row
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import ARCHIVED, Kind
from hermes_dedup.results import RowState, Savings
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.database import Record
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import BATCH, delete_orphans
from hermes_dedup.store.ledger.rules import RULES

_ENTRY = "WHERE session_id = ? AND run_id = ?"
# The removed rows `r`, each with its entry `s`. A row has its entry's state until it gets one of its own.
ROWS = "hermes_dedup_sessions AS s JOIN hermes_dedup_removed AS r USING (session_id, run_id)"
STATE = "coalesce(r.state, s.state)"
_STANDING = (RowState.MERGED.value, RowState.STRANDED.value)
STANDS = f"{STATE} IN {_STANDING}"
_UNCONFIRMED = f"s.rules IS NOT {RULES} AND r.kind NOT IN ('{ARCHIVED}', '{Kind.DOUBTFUL}')"

# Up to 0.3 a run recorded no marks. `rules` up to 4 are the numbers that those and 0.4 gave their rules.
_UNMARKED = "coalesce(s.rules, 0) <= 4 AND run_id IN (SELECT id FROM hermes_dedup_runs WHERE marks IS NULL)"


class Kept(NamedTuple):
    id: int
    run_id: int
    content_hash: str
    platform_id: object
    filled: str  # the columns that had a value after the merge
    replaced: str  # its own former values, where it took a copy's
    taken: str  # digests of what it took, to tell whether Hermes has changed that since
    shared: str | None  # its values that Hermes may change later, and that its copies had too


class Removed(NamedTuple):
    id: int
    run_id: int
    kept_id: int
    kind: str
    differences: str
    evidence: int | None  # a position in the run's list
    state: str = RowState.MERGED
    unconfirmed: bool = False  # other rules than today's merged it, and not at the user's word
    unmarked: bool = False  # the journal names no mark for it, and no release after 0.4 has judged it

    @property
    def archived(self) -> bool:
        return self.kind == ARCHIVED

    @property
    def stands(self) -> bool:
        """The row is still removed."""
        return self.state in _STANDING


class Reason(NamedTuple):
    kind: str
    evidence: str  # may name {gap}, the time from one row to the other
    mark: str | None = None
    doubt: Doubt | None = None  # the journal does not keep it


def last_run_id(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(id), 0) FROM hermes_dedup_runs"))


def begin_run(
    store: Store, command: str, *, after: int = 0, backup: Path | None = None, **more: object
) -> int:
    """No number is used twice. The record of runs knows those that a restore or a downgrade has dropped."""
    run_id = 1 + max(after, last_run_id(store), *(attempt.run or 0 for attempt in runlog.read(store.path)))
    now = datetime.now(UTC).isoformat(timespec="seconds")
    cells = {
        "command": command,
        "started_at": now,
        "message_columns": json.dumps(store.layout.columns),
    } | more
    store.execute(
        f"INSERT INTO hermes_dedup_runs (id, rules, backup, {', '.join(cells)})"
        f" VALUES (?, ?, CAST(? AS TEXT){', ?' * len(cells)})",
        (run_id, RULES, backup and os.fsencode(backup), *cells.values()),
    )
    return run_id


class Restored(NamedTuple):
    """What a restore has brought back."""

    last_id: int
    time: float

    def holds(self, row: Row, renumbered: bool) -> bool:
        """Once Hermes has `renumbered` a session's rows, only their times show which are old."""
        return row.id <= self.last_id or (renumbered and isinstance(row.time, float) and row.time < self.time)


def last_restore(store: Store) -> Restored | None:
    sql = "SELECT restored_through, started_at FROM hermes_dedup_runs WHERE restored_through NOT NULL"
    found = store.query(f"{sql} ORDER BY id DESC LIMIT 1")
    return next((Restored(last_id, datetime.fromisoformat(at).timestamp()) for last_id, at in found), None)


class Moment(NamedTuple):
    """A session, as it was when a run removed rows from it."""

    last_row_id: int
    inactive: frozenset[int] | None  # rows after its first live one that were not live; None if not recorded


def moments(store: Store, session_id: str) -> dict[int, Moment]:
    """By run."""
    sql = "SELECT run_id, last_row_id, inactive FROM hermes_dedup_sessions WHERE session_id = ?"
    return {
        run_id: Moment(last, None if ids is None else frozenset(json.loads(ids)))
        for run_id, last, ids in store.query(sql, (session_id,))
    }


def count_put_back(store: Store, run_id: int, rows: int) -> None:
    store.execute(
        "UPDATE hermes_dedup_runs SET put_back = coalesce(put_back, 0) + ? WHERE id = ?", (rows, run_id)
    )


class Recorder:
    """Adds to a run, which may take several transactions."""

    def __init__(self, store: Store, run_id: int) -> None:
        self._store, self.id = store, run_id
        self._evidence = {words: number for number, words in enumerate(evidence(store, run_id))}
        self._kept: list[Record] = []
        self._removed: list[Record] = []

    def number(self, reason: Reason) -> int:
        """The run lists each sentence once."""
        if (key := (reason.evidence, reason.mark)) not in self._evidence:
            self._evidence[key] = len(self._evidence)
            lists = map(json.dumps, zip(*self._evidence, strict=True))
            self._store.execute(
                "UPDATE hermes_dedup_runs SET evidence = ?, marks = ? WHERE id = ?", (*lists, self.id)
            )
        return self._evidence[key]

    def add(self, session_id: str, kept: Kept, removed: Iterable[Removed]) -> None:
        """The rows are written in batches, the last of them when the session is closed."""
        self._kept.append((session_id, *kept))
        self._removed += ((session_id, *row[:6]) for row in removed)
        if len(self._removed) >= BATCH:
            self._flush()

    def _flush(self) -> None:
        self._store.connection.executemany(
            "INSERT INTO hermes_dedup_kept (session_id, id, run_id, content_hash, platform_message_id,"
            " filled, replaced, taken, shared) VALUES (?, ?, ?, ?, CAST(? AS TEXT), ?, ?, ?, ?)",
            self._kept,
        )
        self._store.connection.executemany(
            "INSERT INTO hermes_dedup_removed (session_id, id, run_id, kept_id, kind, differences, evidence)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            self._removed,
        )
        self._kept, self._removed = [], []

    def close_session(
        self, session_id: str, savings: Savings, moment: Moment, counters: str, newest: Mapping[str, float]
    ) -> None:
        self._flush()
        inactive = json.dumps(sorted(moment.inactive or ()), separators=(",", ":"))
        self._store.execute(
            "INSERT INTO hermes_dedup_sessions (session_id, run_id, state, rules, last_row_id, inactive,"
            " counters, newest, removed, tokens, bytes) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET removed = removed + excluded.removed,"  # its other sort of rows
            " tokens = tokens + excluded.tokens, bytes = bytes + excluded.bytes,"
            " counters = json_patch(counters, excluded.counters),"
            " newest = json_patch(newest, excluded.newest)",
            (
                *(session_id, self.id, RowState.MERGED, RULES, moment.last_row_id, inactive),
                *(counters, json.dumps(newest), savings.rows, savings.tokens, savings.bytes),
            ),
        )

    def orphan(self, session_id: str) -> int | None:
        """A removed row whose survivor is gone, or is not as live or as archived as it was itself."""
        survivor = f"""SELECT 1 FROM messages WHERE id = r.kept_id AND session_id = r.session_id
            AND {self._store.layout.live} = (r.kind != '{ARCHIVED}')"""
        sql = f"SELECT id FROM hermes_dedup_removed AS r {_ENTRY} AND NOT EXISTS ({survivor}) LIMIT 1"
        return next(iter(self._store.column(sql, (session_id, self.id))), None)


def sessions(store: Store) -> set[str]:
    return set(store.column("SELECT DISTINCT session_id FROM hermes_dedup_sessions"))


def unconfirmed_sessions(store: Store) -> set[str]:
    """Those with merges that today's rules have yet to judge."""
    rows = "SELECT 1 FROM hermes_dedup_removed AS r WHERE r.session_id = s.session_id AND r.run_id = s.run_id"
    return set(
        store.column(
            f"SELECT session_id FROM hermes_dedup_sessions AS s WHERE s.rules IS NOT {RULES}"
            f" AND EXISTS ({rows} AND {_UNCONFIRMED} AND {STANDS})"
        )
    )


def confirm(store: Store, session_id: str, unchecked: Mapping[int, int]) -> None:
    """Today's rules have judged its merges, but for so many rows of each of the `unchecked` runs."""
    store.execute("UPDATE hermes_dedup_sessions SET rules = ? WHERE session_id = ?", (RULES, session_id))
    sql = f"UPDATE hermes_dedup_sessions SET unchecked = ? {_ENTRY}"
    store.connection.executemany(sql, ((rows, session_id, run_id) for run_id, rows in unchecked.items()))


def removed(store: Store, session_id: str, *, archived: bool | None = None) -> list[Removed]:
    """In the order of the runs, and then of the ids: the live rows, the `archived` ones, or all."""
    sort = "" if archived is None else f"AND (kind = '{ARCHIVED}') = {archived:d}"
    columns = f"id, run_id, kept_id, kind, differences, evidence, {STATE}, {_UNCONFIRMED}, {_UNMARKED}"
    sql = f"SELECT {columns} FROM {ROWS} WHERE session_id = ? {sort} ORDER BY run_id, id"
    return store.query(sql, (session_id,), Removed._make)


def kept(store: Store, session_id: str) -> list[Kept]:
    """In the order of the runs."""
    columns = "id, run_id, content_hash, platform_message_id, filled, replaced, taken, shared"
    sql = f"SELECT {columns} FROM hermes_dedup_kept WHERE session_id = ? ORDER BY run_id"
    return store.query(sql, (session_id,), Kept._make)


def session_of(store: Store, row_id: int) -> str | None:
    """Of a row that a run has removed."""
    return next(
        iter(store.column(f"SELECT session_id FROM {ROWS} WHERE id = ? ORDER BY run_id DESC", (row_id,))),
        None,
    )


def evidence(store: Store, run_id: int) -> list[tuple[str, str | None]]:
    """Each sentence, with its mark."""
    [lists] = store.query("SELECT evidence, marks FROM hermes_dedup_runs WHERE id = ?", (run_id,))
    sentences, marks = (json.loads(cell or "[]") for cell in lists)
    return list(zip(sentences, marks or [None] * len(sentences), strict=True))


def counters(store: Store, session_id: str, run_id: int) -> dict[str, int]:
    """What the run subtracted from each."""
    return dict(
        json.loads(store.value(f"SELECT counters FROM hermes_dedup_sessions {_ENTRY}", (session_id, run_id)))
    )


def columns_at(store: Store, run_id: int) -> list[str]:
    return list(
        json.loads(store.value("SELECT message_columns FROM hermes_dedup_runs WHERE id = ?", (run_id,)))
    )


def mark(store: Store, session_id: str, rows: Iterable[Removed], state: RowState) -> None:
    store.connection.executemany(
        f"UPDATE hermes_dedup_removed SET state = ? {_ENTRY} AND id = ?",
        ((state, session_id, row.run_id, row.id) for row in rows),
    )


def cap_bytes(store: Store, run_id: int, shrunk: int) -> None:
    """Once a run has compacted the file, its estimates may add up to no more than the file lost."""
    estimated = store.value("SELECT total(bytes) FROM hermes_dedup_sessions WHERE run_id = ?", (run_id,))
    if estimated > shrunk:
        sql = "UPDATE hermes_dedup_sessions SET bytes = CAST(bytes * ? AS INTEGER) WHERE run_id = ?"
        store.execute(sql, (shrunk / estimated, run_id))


def purge(store: Store) -> None:
    """Forget the sessions that Hermes has emptied. Our trigger does so for those that it deletes."""
    if store.layout.has_journal:
        for tables in (
            ("sessions", "removed", "kept"),
            ("judged", "numbered"),
            ("seen",),
            ("postponed",),
            ("real",),
        ):
            delete_orphans(store, *(f"hermes_dedup_{table}" for table in tables))
