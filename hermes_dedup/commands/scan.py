"""`scan`: measure the damage."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from hermes_dedup.commands import archive, survey
from hermes_dedup.commands.archive import Sums
from hermes_dedup.commands.parallel import read_in_parts
from hermes_dedup.results import Archive, Progress, ScanResult, SessionReport, Skipped, no_progress
from hermes_dedup.store.access.backup import is_backup
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.lock import in_use_by
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.change.obstacles import Obstacles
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

    A large store is read by up to `workers` new processes.
    """
    result = read_store(store_at(path), lambda store: _scan(store, sessions, workers, progress))
    return replace(result, in_use_by=in_use_by(result.path), is_backup=is_backup(result.path))


@dataclass
class _Part:
    live_rows: int = 0
    reports: list[SessionReport] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    archives: list[Sums] = field(default_factory=list)


def _read(store: Store, sizes: Mapping[str, int], progress: Progress) -> _Part:
    part, obstacles = _Part(), Obstacles(store)
    for session in survey.examine(store, sizes, progress):
        if isinstance(session, Skipped):
            part.skipped.append(session)
            continue
        part.live_rows += len(session.live)
        if session.noteworthy:
            part.reports.append(survey.report(store, session))
        if len(session.live) < sizes[session.session_id]:
            part.archives.append(archive.examine(store, session.session_id, obstacles).sums())
    return part


def _scan(store: Store, wanted: Collection[str] | None, workers: int, progress: Progress) -> ScanResult:
    require_whole(store)
    sizes = survey.select_sessions(store, wanted)
    parts = read_in_parts(store, sizes, _read, workers, progress)
    reports = [report for part in parts for report in part.reports]
    archived = Sums.of([sums for part in parts for sums in part.archives])
    return ScanResult(
        path=store.path,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        session_count=len(sizes),
        rows=sum(sizes.values()),
        live_rows=sum(part.live_rows for part in parts),
        duplicates=sum(report.duplicates for report in reports),
        by_kind=survey.by_kind(reports),
        doubtful=sum(report.doubtful for report in reports),
        undone=sum(report.undone for report in reports),
        archive=Archive(rows=archived.rows, copies=archived.copies, copy_bytes=archived.freed(store)),
        sessions=survey.worst_first(reports),
        skipped=tuple(skipped for part in parts for skipped in part.skipped),
        size_bytes=store.size(),
    )
