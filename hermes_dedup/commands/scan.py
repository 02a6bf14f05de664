"""`scan`: measure the damage."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial

from hermes_dedup.kinds import ARCHIVED, about
from hermes_dedup.planning.batches import plan_batch, whole_batch
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Archive, Holder, KindReport, LargeSession, Progress, ScanResult, no_progress
from hermes_dedup.run.backup import is_backup
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import space
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import describe, iso_time, sources
from hermes_dedup.store.hermes.space import Weight
from hermes_dedup.store.ledger import history
from hermes_dedup.store.ledger.history import PUT_BACK
from hermes_dedup.store.readonly import other_users, read_store

_LARGEST = 10


def scan(
    path: StrPath, *, sessions: Collection[str] | None = None, progress: Progress = no_progress
) -> ScanResult:
    """Count the duplicates in one store, or in these sessions of it. Safe beside a running Hermes."""
    request = Request(command="scan", sessions=sessions, archived=True)
    with advising(path := store_at(path)), explained(path):
        holders = tuple(other_users(path).found)
        return read_store(path, partial(_scan, request=request, holders=holders, progress=progress))


def _scan(store: Store, request: Request, holders: tuple[Holder, ...], progress: Progress) -> ScanResult:
    plan = plan_batch(Planner(store, request), whole_batch(store, request), progress)
    lives, archives = [s.live.before for s in plan.sessions], [s.archive.before for s in plan.sessions]
    live, archived = (Weight.total(part.weight for part in parts) for parts in (lives, archives))
    room = space.measure(store, (live, archived) if request.sessions is None and not plan.skipped else None)
    copies = Weight(plan.by_kind.get(ARCHIVED, 0), sum(s.archive.going_text for s in plan.changing))
    sizes = Counter[str]()
    for session_id, _, own, archive in plan.sessions:
        weights = room.weigh(own.before.rows, own.before.text), archive.before.weight
        sizes[session_id] = int(sum(weight.size for weight in weights) * room.cost)
    healing, undone = plan.healing(history.remaining_backups(store)), history.rows_in(store, *PUT_BACK)
    unchecked = [s.session_id for s in plan.sessions if s.live.healed and s.live.healed.unchecked]
    known = sources(store)
    return ScanResult(
        path=store.path,
        holders=holders,
        schema_version=store.layout.schema_version,
        constraint=store.layout.constraint,
        session_count=len(plan.sessions) + len(plan.skipped),
        rows=plan.rows,
        live_rows=live.rows,
        kinds=tuple(_kind(plan, kind, rows) for kind, rows in plan.by_kind.items() if kind != ARCHIVED),
        merged=history.merged_kinds(
            store, but=[i for ids in plan.back.values() for i in ids], unchecked=unchecked
        ),
        doubtful=sum(part.doubtful for part in lives),
        likely=sum(report.likely for report in plan.reports),
        likely_tokens=sum(report.likely_tokens for report in plan.reports),
        undone=sum(undone[session.session_id] for session in plan.sessions),
        unproved=healing.put_back,
        healing=healing,
        repeats=sum(part.repeats for part in lives),
        archive=Archive(
            rows=archived.rows,
            copies=copies.rows,
            copy_bytes=room.freed_by(copies),
            displayed=sum(part.repeats for part in archives),
        ),
        sessions=plan.worst_first(at_risk=False),
        deferred=plan.worst_first(at_risk=True),
        skipped=tuple(plan.skipped),
        held=plan.held,
        size_bytes=store.size(),
        is_backup=is_backup(store.path),
        space=room.parts,
        tool_bytes=int(sizes.total() * room.tool_share),
        reclaimable_bytes=max(room.given_back(store, plan.going(room)), 0),
        orphan_bytes=sum(size for session_id, size in sizes.items() if session_id not in known),
        other_tables=room.others,
        optimizable_bytes=room.inline if store.layout.has_storage_commands else 0,
        replicated=space.is_replicated(store),
        largest=tuple(
            LargeSession(**describe(store, s), size_bytes=n) for s, n in sizes.most_common()[:_LARGEST]
        ),
        by_source=_by_source(known, sizes),
    )


def _kind(plan: StorePlan, kind: str, rows: int) -> KindReport:
    newest = max((s.live.newest[kind] for s in plan.changing if kind in s.live.newest), default=None)
    return KindReport(kind=kind, rows=rows, newest=iso_time(newest), fixed_in=about(kind).fixed_in)


def _by_source(known: Mapping[str, str], sizes: Mapping[str, int]) -> dict[str, int]:
    total = Counter[str]()
    for session_id in sizes.keys() & known.keys():
        total[known[session_id] or "unknown"] += sizes[session_id]
    return dict(sorted(total.items(), key=lambda source: (-source[1], source[0])))
