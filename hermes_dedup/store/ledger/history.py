"""What the journal says of the runs as a whole, for reports."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from hermes_dedup.kinds import ARCHIVED, about
from hermes_dedup.results import KindReport, RowState, Run, SavingChat, Savings
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH
from hermes_dedup.store.hermes.sessions import describe, iso_time
from hermes_dedup.store.ledger.journal import ROWS, STANDS, STATE

RECENT_DAYS = 14
_STANDING = f"""(SELECT count(*) FROM hermes_dedup_removed AS r
    WHERE r.session_id = s.session_id AND r.run_id = s.run_id AND {STANDS})"""


def runs(store: Store) -> tuple[Run, ...]:
    """Those that removed rows from sessions that are still there, latest first."""
    kinds: dict[int, Counter[str]] = defaultdict(Counter)
    standing: Counter[tuple[int, str]] = Counter()
    untried: Counter[int] = Counter()
    for run_id, session_id, kind, rows, stand, merged in store.query(
        f"SELECT run_id, session_id, kind, count(*), sum({STANDS}), sum({STATE} = '{RowState.MERGED}')"
        f" FROM {ROWS} GROUP BY session_id, run_id, kind"
    ):
        kinds[run_id][kind] += rows
        standing[run_id, session_id] += stand
        untried[run_id] += merged
    entries = defaultdict(list)
    for run_id, session_id, rows in store.query(
        "SELECT run_id, session_id, removed FROM hermes_dedup_sessions"
    ):
        entries[run_id].append((rows, standing[run_id, session_id]))
    stranded = f"SELECT run_id, count(DISTINCT session_id) FROM {ROWS} WHERE {STATE} = ? GROUP BY run_id"
    skipped = dict(store.query(stranded, (RowState.STRANDED,)))
    columns = "id, command, started_at, coalesce(invoked_at, started_at), started_by, backup"
    return tuple(
        Run(
            id=i,
            command=command,
            started_at=started_at,
            invoked_at=invoked_at,
            started_by=started_by,
            backup=Path(backup) if backup else None,
            sessions=len(entries[i]),
            removed=sum(rows for rows, _ in entries[i]),
            standing=sum(stand for _, stand in entries[i]),
            undone=not untried[i],
            sessions_undone=sum(not stand for _, stand in entries[i]),
            sessions_skipped=skipped.get(i, 0),
            by_kind=dict(kinds[i].most_common()),
        )
        for i, command, started_at, invoked_at, started_by, backup in store.query(
            f"SELECT {columns} FROM hermes_dedup_runs ORDER BY id DESC"
        )
        if i in entries
    )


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


def merged_kinds(store: Store, *, but: Sequence[int]) -> tuple[KindReport, ...]:
    """The live copies that are gone. Unless a run noted when they were written, their own time counts."""
    noted: dict[str, float] = {}
    for cell in store.column("SELECT newest FROM hermes_dedup_sessions WHERE newest NOT NULL"):
        noted |= {kind: max(at, noted.get(kind, at)) for kind, at in json.loads(cell).items()}
    own = "iif(s.newest IS NULL AND json_valid(differences), json_extract(differences, '$.timestamp'), 0)"
    sql = f"""SELECT kind, count(*), max(run_id), max({own} + 0)
        FROM {ROWS} WHERE kind != '{ARCHIVED}' AND {STANDS} AND NOT id {IN_BATCH}
        GROUP BY kind ORDER BY 2 DESC"""
    started = dict(store.query("SELECT id, started_at FROM hermes_dedup_runs"))
    return tuple(
        KindReport(
            kind=kind,
            rows=rows,
            newest=iso_time(max(written or 0, noted.get(kind, 0)) or None),
            fixed_in=about(kind).fixed_in,
            merged_at=started.get(run_id),
        )
        for kind, rows, run_id, written in store.query(sql, (json.dumps(but),))
    )


def rows_in(store: Store, *states: RowState) -> int:
    """Of those that were live when a run removed them."""
    sql = f"SELECT count(*) FROM {ROWS} WHERE kind != '{ARCHIVED}' AND {STATE} {IN_BATCH}"
    return int(store.value(sql, (json.dumps(states),)))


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
