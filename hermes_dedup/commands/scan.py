"""`scan`: measure the damage."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from operator import attrgetter

from hermes_dedup.kinds import about
from hermes_dedup.planning.parallel import plan_in_parts
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Archive, KindReport, LargeSession, Progress, ScanResult, no_progress
from hermes_dedup.store.access.backup import is_backup
from hermes_dedup.store.access.lock import in_use_by
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import search, space
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import describe, iso_time, sources
from hermes_dedup.store.hermes.space import Weight

_LARGEST = 10


def scan(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    progress: Progress = no_progress,
    workers: int = 1,
) -> ScanResult:
    """Count the duplicates in one store, or in these sessions of it. Safe beside a running Hermes.

    A large store is read by up to `workers` processes, this one among them.
    """
    result = read_store(store_at(path), lambda store: _scan(store, sessions, workers, progress))
    return replace(result, in_use_by=in_use_by(result.path), is_backup=is_backup(result.path))


def _scan(store: Store, wanted: Collection[str] | None, workers: int, progress: Progress) -> ScanResult:
    plan = plan_in_parts(Planner(store, Scope(archived=True)), wanted, workers, progress)
    reports, by_kind = plan.reports(), plan.by_kind(archived=False)
    live, archived = (
        Weight.total(map(attrgetter(f"{p}.weight"), plan.sessions)) for p in ("live", "archive")
    )
    room = space.measure(store, (live, archived) if wanted is None and not plan.skipped else None)
    copies = Weight.total(session.archive.going_weight for session in plan.changing)
    sizes = Counter(
        {s.session_id: int((s.live.weight.size + s.archive.weight.size) * room.cost) for s in plan.sessions}
    )
    return ScanResult(
        path=store.path,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        session_count=len(plan.sessions) + len(plan.skipped),
        rows=plan.rows,
        live_rows=sum(session.live.rows for session in plan.sessions),
        duplicates=sum(report.duplicates for report in reports),
        by_kind=by_kind,
        doubtful=sum(report.doubtful for report in reports),
        undone=sum(report.undone for report in reports),
        archive=Archive(rows=archived.rows, copies=copies.rows, copy_bytes=room.freed_by(copies)),
        sessions=reports,
        skipped=plan.skipped,
        held=plan.held,
        size_bytes=store.size(),
        kinds=tuple(_kind(plan, kind, rows) for kind, rows in by_kind.items()),
        space=room.parts,
        reclaimable_bytes=room.given_back(store, plan.going),
        can_optimize_storage=store.layout.is_late and any(index.inline for index in search.indexes(store)),
        replicated=space.is_replicated(store),
        largest=tuple(
            LargeSession(**describe(store, s), size_bytes=size) for s, size in sizes.most_common()[:_LARGEST]
        ),
        by_source=_by_source(store, sizes),
    )


def _kind(plan: StorePlan, kind: str, rows: int) -> KindReport:
    newest = max((s.live.newest[kind] for s in plan.changing if kind in s.live.newest), default=None)
    return KindReport(kind=kind, rows=rows, newest=iso_time(newest), fixed_in=about(kind).fixed_in)


def _by_source(store: Store, sizes: Mapping[str, int]) -> dict[str, int]:
    known, total = sources(store), Counter[str]()
    for session_id, size in sizes.items():
        total[known.get(session_id) or "unknown"] += size
    return dict(total.most_common())
