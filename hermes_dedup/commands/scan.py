"""`scan`: measure the damage."""

from collections.abc import Collection
from dataclasses import replace

from hermes_dedup.commands import archive, survey
from hermes_dedup.results import Archive, Progress, ScanResult, Skipped, no_progress
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.access.usage import other_users
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes.layout import Store


def scan(
    path: StrPath, *, sessions: Collection[str] | None = None, progress: Progress = no_progress
) -> ScanResult:
    """Count the duplicates in one store, or in these sessions of it. Safe beside a running Hermes."""
    result = read_store(store_at(path), lambda store: _scan(store, sessions, progress))
    return replace(result, in_use_by=tuple(other_users(result.path).found))


def _scan(store: Store, wanted: Collection[str] | None, progress: Progress) -> ScanResult:
    require_whole(store)
    sizes = survey.select_sessions(store, wanted)
    reports, skipped, archives, live_rows = [], [], [], 0
    for session in survey.examine(store, sizes, progress):
        if isinstance(session, Skipped):
            skipped.append(session)
            continue
        live_rows += len(session.live)
        if session.noteworthy:
            reports.append(survey.report(store, session))
        if len(session.live) < sizes[session.session_id]:
            archives.append(archive.examine(store, session.session_id).sums())
    total = archive.Sums.of(archives)
    return ScanResult(
        path=store.path,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        session_count=len(sizes),
        rows=sum(sizes.values()),
        live_rows=live_rows,
        duplicates=sum(report.duplicates for report in reports),
        by_kind=survey.by_kind(reports),
        doubtful=sum(report.doubtful for report in reports),
        undone=sum(report.undone for report in reports),
        archive=Archive(rows=total.rows, copies=total.copies, copy_bytes=total.freed(store)),
        sessions=survey.worst_first(reports),
        skipped=tuple(skipped),
        size_bytes=store.size(),
    )
