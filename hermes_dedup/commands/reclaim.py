"""`reclaim`: remove the archived copies that compaction left, and give their space back."""

from collections.abc import Collection
from dataclasses import replace

from hermes_dedup.applying.execution import Executor
from hermes_dedup.planning.plan import plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Change, Progress, ReclaimResult, no_progress
from hermes_dedup.store.access import write
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import migrate


def reclaim(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    vacuum: bool | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> ReclaimResult:
    """Remove the archived copies in one store, or in these sessions of it. `vacuum` overrides `options`."""

    def work(store: Store, progress: Progress) -> Work[ReclaimResult]:
        require_whole(store)
        planner = Planner(store, Scope(live=False, archived=True, redo=True))
        plan = plan_store(planner, select_sessions(store, sessions), progress)
        result = ReclaimResult(
            path=store.path,
            dry_run=dry_run,
            rows=Change(before=plan.rows, after=plan.rows - plan.removed),
            removed=plan.removed,
            freed_bytes=0,
            sessions=plan.reclaimed(store),
            skipped=plan.skipped,
            held=plan.held,
        )
        migration = migrate.for_journal(store) if plan.changing else migrate.Migration()
        return Executor(planner, "reclaim", progress).work(plan, result, migration, (), vacuum)

    options = replace(options or WriteOptions(), vacuum=False)
    return write.run(path, work, dry_run=dry_run, options=options, progress=progress)
