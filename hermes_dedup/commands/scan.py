"""`scan`: measure the damage."""

from collections.abc import Collection

from hermes_dedup.commands import survey
from hermes_dedup.results import Archive, Progress, ScanResult, Skipped, no_progress
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes.archive import measure_archive
from hermes_dedup.store.hermes.layout import Store


def scan(
    path: StrPath, *, sessions: Collection[str] | None = None, progress: Progress = no_progress
) -> ScanResult:
    """Count the duplicates in one store, or in these sessions of it. Safe beside a running Hermes."""
    return read_store(store_at(path), lambda store: _scan(store, sessions, progress))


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
            archives.append(measure_archive(store, session.session_id, session.live))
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
        archive=Archive(
            rows=sum(archive.rows for archive in archives),
            copies=sum(archive.copies for archive in archives),
            copy_bytes=sum(archive.copy_bytes for archive in archives),
        ),
        sessions=survey.worst_first(reports),
        skipped=tuple(skipped),
    )
