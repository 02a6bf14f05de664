"""`repair`: merge the duplicates, in one transaction or step by step."""

from collections.abc import Collection
from dataclasses import replace

from hermes_dedup.applying.execution import Executor
from hermes_dedup.applying.steps import Steps
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.plan import StorePlan, plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Progress, RepairResult, no_progress
from hermes_dedup.sqltext import decode
from hermes_dedup.store.access import write
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.write import Hold, Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import backlog, migrate


def repair(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    include_doubtful: bool = False,
    rows: Collection[int] = (),
    reclaim: bool = False,
    vacuum: bool | None = None,
    incremental: bool = False,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """Merge the duplicates in one store, or in these sessions of it, including merges that were undone.

    `rows` are doubtful rows to merge too, and by default select their sessions. `reclaim` adds the work of
    that command, for which `vacuum` stands. `incremental` reads only what is new, and commits in steps.
    """
    options = options or WriteOptions()
    if include_doubtful and sessions is None:
        raise ValueError("include_doubtful needs sessions: doubtful rows are never merged store-wide")
    if incremental and (rows or sessions is not None or vacuum or options.vacuum or options.verify):
        raise ValueError("an incremental repair takes no sessions or rows, and neither vacuums nor verifies")
    redo = not incremental and not (rows and sessions is None)
    scope = Scope(archived=reclaim, redo=redo, doubtful=include_doubtful or rows, unattended=incremental)

    def work(store: Store, progress: Progress) -> Work[RepairResult]:
        if incremental:  # a dry run
            extents = {task.session_id: e for task, e in backlog.unseen(store, archived=reclaim).items()}
        else:
            require_whole(store)
            extents = select_sessions(
                store, _sessions_of(store, rows) if rows and sessions is None else sessions
            )
        planner = Planner(store, scope)
        plan = plan_store(planner, extents, progress)
        _require_found(store, plan, rows)
        migration = migrate.for_journal(store) if plan.changing else migrate.Migration()
        to_key = [session for session in plan.changing if session.live.going and store.layout.constraint]
        result = plan.repair_result(
            store, messages.row_count(store) if incremental else plan.rows, dry_run=dry_run
        )
        result = replace(result, migrations=migration.revisions, keyed_sessions=len(to_key))
        compact = options.vacuum or (vacuum if reclaim and not incremental else False)
        return Executor(planner, "repair", progress).work(plan, result, migration, to_key, compact)

    if incremental and not dry_run:
        return Hold[RepairResult](store_at(path), options, progress).run(
            lambda hold: Steps(hold, archived=reclaim).run()
        )
    return write.run(path, work, dry_run=dry_run, options=options, progress=progress)


def _sessions_of(store: Store, rows: Collection[int]) -> list[str]:
    found = messages.fetch(store, "session_id", sorted(rows))
    return list(dict.fromkeys(decode(session_id) for (session_id,) in found if isinstance(session_id, bytes)))


def _require_found(store: Store, plan: StorePlan, rows: Collection[int]) -> None:
    found = (copies.ids for session in plan.sessions for copies in (session.live.going, session.live.held))
    if rows and (missing := set(rows).difference(*found)):
        hint = "`hermes-dedup show SESSION` marks the doubtful rows with a question mark."
        raise DedupError(
            ErrorCode.NOT_DOUBTFUL, store.path, f"Row {min(missing)} is no doubtful row that can go.", hint
        )
