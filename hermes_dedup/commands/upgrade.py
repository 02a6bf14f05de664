"""`upgrade`: repair, add the constraint, and key every message."""

from collections import Counter
from dataclasses import replace

from hermes_dedup import revisions
from hermes_dedup.applying.execution import Executor
from hermes_dedup.planning.plan import plan_store
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Progress, RepairResult, no_progress
from hermes_dedup.store.access import write
from hermes_dedup.store.access.health import require_newest_indexed
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import keying, migrate


def upgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one transaction: repair, migrate to head, and key every live message. Safe to run at every start."""

    def work(store: Store, progress: Progress) -> Work[RepairResult]:
        require_newest_indexed(store)
        migration, planner = migrate.for_keys(store), Planner(store, Scope(unattended=True))
        unkeyed = revisions.KEYS in migration.revisions
        extents, unread = (messages.extents(store), Counter()) if unkeyed else keying.census(store)
        plan = plan_store(planner, extents, progress)
        result = plan.repair_result(store, messages.row_count(store), dry_run=dry_run, unread=unread)
        result = replace(
            result, constraint=True, migrations=migration.revisions, keyed_sessions=len(plan.sessions)
        )
        return Executor(planner, "upgrade", progress).work(plan, result, migration, plan.sessions, False)

    return write.run(path, work, dry_run=dry_run, options=options, progress=progress)
