"""`reclaim`: remove the archived copies that compaction left, and give their space back."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from hermes_dedup.planning.execution import carry_out
from hermes_dedup.planning.plan import plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Change, Progress, ReclaimResult, no_progress
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import migrate

# With nothing to remove, the file is rewritten only if this share of it is free, as after `--no-vacuum`.
_WORTH_A_VACUUM = 0.1
_LITESTREAM = (
    "The file was not compacted, because Litestream replicates it, and that would break the replica. "
    "Hermes will use the freed space again. To compact it all the same, add --vacuum."
)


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
        plan = plan_store(
            Planner(store, Scope(live=False, archived=True)), select_sessions(store, sessions), progress
        )
        if plan.changing:
            triggers.require_harmless(store)

        def apply(backup: Path | None) -> ReclaimResult:
            if plan.changing:
                migrate.for_journal(store).apply(store)
            carry_out(store, plan, "reclaim", backup, progress, redo=True)
            return result

        freed = plan.archive(store).copy_bytes
        result = ReclaimResult(
            path=store.path,
            dry_run=dry_run,
            rows=Change(before=plan.rows, after=plan.rows - plan.removed),
            removed=plan.removed,
            freed_bytes=freed,
            sessions=plan.reclaimed(store),
            skipped=plan.skipped,
            held=plan.held,
        )
        compact = vacuum is not False and bool(
            plan.removed or store.used() < (1 - _WORTH_A_VACUUM) * store.size()
        )
        if compact and vacuum is None and store.columns("_litestream_seq"):
            compact, result = False, replace(result, notes=(_LITESTREAM,))
        needed = room.to_discard(store, plan.removed, sum(s.archive.going_text for s in plan.changing), freed)
        return Work(result, apply, needed, bool(plan.removed), freed=freed, vacuum=compact)

    options = replace(options or WriteOptions(), vacuum=False)
    result = write.run(path, work, dry_run=dry_run, options=options, progress=progress)
    return replace(result, backup_bytes=result.backup.stat().st_size) if result.backup else result
