"""`repair` and `upgrade`: merge the duplicates; `upgrade` also migrates, and keys every message."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from hermes_dedup.detect.memory import RULES
from hermes_dedup.planning.execution import carry_out
from hermes_dedup.planning.plan import StorePlan, plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Change, Progress, RepairResult, no_progress
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.health import require_newest_indexed, require_whole
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import judged, keying, migrate


def repair(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    include_doubtful: bool = False,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """Merge the duplicates in one store, or in these sessions of it, including merges that were undone."""
    if include_doubtful and sessions is None:
        raise ValueError("include_doubtful needs sessions: doubtful rows are never merged store-wide")

    def work(store: Store, progress: Progress) -> Work[RepairResult]:
        require_whole(store)
        planner = Planner(store, Scope(redo=True, doubtful=include_doubtful))
        plan = plan_store(planner, select_sessions(store, sessions), progress)
        migration = migrate.for_journal(store) if plan.changing else migrate.Migration()
        to_key = [session.session_id for session in plan.changing if store.layout.constraint]
        result = _result(store, plan, plan.rows, {}, dry_run=dry_run)
        result = replace(result, migrations=migration.revisions, keyed_sessions=len(to_key))

        def apply(backup: Path | None) -> RepairResult:
            migration.apply(store)
            carry_out(store, plan, "repair", backup, progress, redo=True)
            keying.key_sessions(store, to_key, progress)
            return result

        return Work(
            result,
            apply,
            room.to_change(store, sum(s.extent.rows for s in plan.changing)),
            bool(plan.changing),
        )

    return write.run(path, work, dry_run=dry_run, options=options, progress=progress)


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
        migration = migrate.for_keys(store)
        due = migration.revisions
        extents, unread = (messages.extents(store), Counter()) if due else keying.census(store)
        plan = plan_store(Planner(store, Scope(unattended=True)), extents, progress)
        result = _result(store, plan, messages.row_count(store), unread, dry_run=dry_run)
        result = replace(result, constraint=True, migrations=due, keyed_sessions=len(plan.sessions))

        def apply(backup: Path | None) -> RepairResult:
            migration.apply(store)
            carry_out(store, plan, "upgrade", backup, progress, redo=False)
            keying.key_sessions(store, [session.session_id for session in plan.sessions], progress)
            judged.record(store, RULES, {session.session_id: session.judged for session in plan.sessions})
            return result

        return Work(result, apply, room.to_change(store, plan.rows), bool(plan.changing or due))

    return write.run(path, work, dry_run=dry_run, options=options, progress=progress)


def _result(
    store: Store, plan: StorePlan, rows: int, unread: Mapping[str, int], *, dry_run: bool
) -> RepairResult:
    if plan.changing:
        triggers.require_harmless(store)
    return RepairResult(
        path=store.path,
        dry_run=dry_run,
        rows=Change(before=rows, after=rows - plan.removed),
        by_role=plan.by_role(unread),
        removed=plan.removed,
        by_kind=plan.by_kind(),
        sessions=plan.reports(with_merges=dry_run),
        deferred=plan.reports(deferred=True, with_merges=dry_run),
        skipped=plan.skipped,
        held=plan.held,
        constraint=store.layout.constraint,
        migrations=(),
        keyed_sessions=0,
    )
