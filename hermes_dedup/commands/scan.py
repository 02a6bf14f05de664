"""`scan`: measure the damage."""

from collections.abc import Collection
from dataclasses import replace

from hermes_dedup.planning.plan import plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Progress, ScanResult, no_progress
from hermes_dedup.store.access.backup import is_backup
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.lock import in_use_by
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes.layout import Store


def scan(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    progress: Progress = no_progress,
    workers: int = 1,
) -> ScanResult:
    """Count the duplicates in one store, or in these sessions of it. Safe beside a running Hermes.

    `workers` has no effect.
    """
    result = read_store(store_at(path), lambda store: _scan(store, sessions, progress))
    return replace(result, in_use_by=in_use_by(result.path), is_backup=is_backup(result.path))


def _scan(store: Store, wanted: Collection[str] | None, progress: Progress) -> ScanResult:
    require_whole(store)
    extents = select_sessions(store, wanted)
    plan = plan_store(Planner(store, Scope(archived=True)), extents, progress)
    reports = plan.reports()
    return ScanResult(
        path=store.path,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        session_count=len(extents),
        rows=plan.rows,
        live_rows=sum(session.live.rows for session in plan.sessions),
        duplicates=sum(report.duplicates for report in reports),
        by_kind=plan.by_kind(),
        doubtful=sum(report.doubtful for report in reports),
        undone=sum(report.undone for report in reports),
        archive=plan.archive(store),
        sessions=reports,
        skipped=plan.skipped,
        held=plan.held,
        size_bytes=store.size(),
    )
