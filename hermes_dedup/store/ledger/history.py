"""What the journal says of the runs as a whole, for reports."""

import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from hermes_dedup.kinds import ARCHIVED, about
from hermes_dedup.results import KindReport, RowState, Run, SavingChat, Savings
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH
from hermes_dedup.store.hermes.sessions import describe, iso_time
from hermes_dedup.store.ledger.journal import ROWS, STANDS, STATE

RECENT_DAYS = 14
PUT_BACK = (RowState.UNDONE, RowState.PINNED)  # by the user
_STANDING = f"""(SELECT count(*) FROM hermes_dedup_removed AS r
    WHERE r.session_id = s.session_id AND r.run_id = s.run_id AND {STANDS})"""


def runs(store: Store) -> tuple[Run, ...]:
    """Those that put rows back, or removed or kept rows of sessions that are still there. Latest first."""
    kinds: dict[int, Counter[str]] = defaultdict(Counter)
    states: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))  # by session
    for run_id, session_id, kind, state, rows in _counted(store):
        kinds[run_id][kind] += rows
        states[run_id][session_id][state] += rows
    real = dict(store.query("SELECT run_id, count(*) FROM hermes_dedup_real GROUP BY run_id"))
    columns = "id, command, started_at, coalesce(invoked_at, started_at), started_by, backup, put_back"
    found = []
    for run_id, command, started_at, invoked_at, started_by, backup, put_back in store.query(
        f"SELECT {columns} FROM hermes_dedup_runs ORDER BY id DESC"
    ):
        own = states[run_id].values()
        standing = [rows[RowState.MERGED] + rows[RowState.STRANDED] for rows in own]
        run = Run(
            id=run_id,
            command=command,
            started_at=started_at,
            invoked_at=invoked_at,
            started_by=started_by,
            backup=Path(backup) if backup else None,
            sessions=len(own),
            removed=kinds[run_id].total(),
            standing=sum(standing),
            undone=not (real.get(run_id) or any(rows[RowState.MERGED] for rows in own)),
            sessions_undone=standing.count(0),
            sessions_skipped=sum(bool(rows[RowState.STRANDED]) for rows in own),
            by_kind=dict(kinds[run_id].most_common()),
            put_back=put_back or 0,
            kept_real=real.get(run_id, 0),
        )
        found += [run] if run.removed or run.put_back or run.kept_real else []
    return tuple(found)


def _counted(store: Store) -> Iterator[tuple[int, str, str, str, int]]:
    """The rows of each run, session, kind and state. One entry at a time, so that SQLite sorts little."""
    sql = """SELECT kind, state, count(*) FROM hermes_dedup_removed
        WHERE session_id = ? AND run_id = ? GROUP BY 1, 2"""
    for session_id, run_id, shared in store.query(
        "SELECT session_id, run_id, state FROM hermes_dedup_sessions"
    ):
        for kind, state, rows in store.query(sql, (session_id, run_id)):
            yield run_id, session_id, kind, state or shared, rows


def sessions_by_run(store: Store) -> dict[int, list[str]]:
    """Those that lost most rows first."""
    found = defaultdict(list)
    sql = "SELECT run_id, session_id FROM hermes_dedup_sessions ORDER BY removed DESC, session_id"
    for run_id, session_id in store.query(sql):
        found[run_id].append(session_id)
    return found


def backups(store: Store) -> dict[Path, tuple[int, str]]:
    """Oldest first, each with the number and the command of the run that took it."""
    sql = "SELECT backup, id, command FROM hermes_dedup_runs WHERE backup NOT NULL ORDER BY id"
    return {Path(backup): (run_id, command) for backup, run_id, command in store.query(sql)}


def merged_kinds(store: Store, *, but: Sequence[int], unchecked: Collection[str]) -> tuple[KindReport, ...]:
    """The live copies that are gone, `but` for some ids, and for the sessions whose merges are `unchecked`.

    Unless a run noted when they were written, their own time counts.
    """
    noted: dict[str, float] = {}
    for cell in store.column("SELECT newest FROM hermes_dedup_sessions WHERE newest NOT NULL"):
        noted |= {kind: max(at, noted.get(kind, at)) for kind, at in json.loads(cell).items()}
    own = "iif(s.newest IS NULL AND json_valid(differences), json_extract(differences, '$.timestamp'), 0)"
    sql = f"""SELECT kind, count(*), max(run_id), max({own} + 0)
        FROM {ROWS} WHERE kind != '{ARCHIVED}' AND {STANDS} AND NOT id {IN_BATCH}
        AND s.unchecked IS NULL AND NOT session_id {IN_BATCH} GROUP BY kind ORDER BY 2 DESC"""
    started = dict(store.query("SELECT id, started_at FROM hermes_dedup_runs"))
    return tuple(
        KindReport(
            kind=kind,
            rows=rows,
            newest=iso_time(max(written or 0, noted.get(kind, 0)) or None),
            fixed_in=about(kind).fixed_in,
            merged_at=started.get(run_id),
        )
        for kind, rows, run_id, written in store.query(sql, (json.dumps(but), json.dumps(list(unchecked))))
    )


def rows_in(store: Store, *states: RowState) -> Counter[str]:
    """By session."""
    sql = f"SELECT session_id, count(*) FROM {ROWS} WHERE {STATE} {IN_BATCH} GROUP BY session_id"
    return Counter(dict(store.query(sql, (json.dumps(states),))))


def unchecked(store: Store) -> Counter[int]:
    """By run: the rows that a later one could neither judge nor put back."""
    sql = "SELECT run_id, sum(unchecked) FROM hermes_dedup_sessions WHERE unchecked GROUP BY run_id"
    return Counter(dict(store.query(sql)))


def remaining_backups(store: Store) -> dict[int, Path]:
    """By run."""
    return {run_id: path for path, (run_id, _) in backups(store).items() if os.path.isfile(path)}


def earliest_backup(remaining: Mapping[int, Path], run_ids: Iterable[int]) -> Path | None:
    """Of those from before these runs."""
    return next((remaining[run_id] for run_id in sorted(run_ids) if run_id in remaining), None)


def savings(store: Store) -> Savings:
    """Runs from before revision 0005 recorded only their rows."""
    sql = f"""SELECT total(n), total(tokens * n / removed), total(bytes * n / removed)
        FROM (SELECT {_STANDING} AS n, tokens, bytes, removed FROM hermes_dedup_sessions AS s LIMIT -1)"""
    rows, tokens, size = map(int, store.query(sql)[0])
    return Savings(rows=rows, tokens=tokens, bytes=size)


def most_saved(store: Store) -> SavingChat | None:
    """Of the recent chats. Merges whose survivors the model no longer sees save nothing."""
    in_context = f"""(SELECT count(*) FROM hermes_dedup_removed AS r JOIN messages AS m ON m.id = r.kept_id
        WHERE r.session_id = s.session_id AND r.run_id = s.run_id AND {STANDS} AND {store.layout.live})"""
    merged = f"""(SELECT count(*) FROM hermes_dedup_removed AS r
        WHERE r.session_id = s.session_id AND r.run_id = s.run_id AND kind != '{ARCHIVED}')"""
    sql = f"""SELECT session_id, total(tokens * {in_context} / {merged}) FROM hermes_dedup_sessions AS s
        WHERE tokens AND (SELECT max(timestamp) FROM messages WHERE session_id = s.session_id) > ?
        GROUP BY session_id ORDER BY 2 DESC LIMIT 1"""
    for session_id, tokens in store.query(sql, (time.time() - RECENT_DAYS * 86_400,)):
        if tokens:
            return SavingChat(**describe(store, session_id), tokens_saved=int(tokens))
    return None
