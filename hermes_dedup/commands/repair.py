"""`repair` and `upgrade`: merge the duplicates; `upgrade` also migrates, and keys every message."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from hermes_dedup.commands import survey
from hermes_dedup.commands.survey import Examined
from hermes_dedup.detect.memory import RULES
from hermes_dedup.detect.row import META, Row
from hermes_dedup.results import Change, Progress, RepairResult, SessionReport, Skipped, no_progress
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.access import write
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.change.merge import Packed, merge
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, judged, keying, migrate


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

    def plan(store: Store) -> tuple[RepairResult, Work]:
        sizes = survey.select_sessions(store, sessions)
        tally = _Tally(store, dry_run)
        tally.add_all(survey.examine(store, sizes, progress, redo=True, include_doubtful=include_doubtful))
        migration = migrate.for_journal(store) if tally.plans else migrate.Migration()
        to_key = list(tally.plans) if store.layout.constraint else []

        def apply() -> None:
            migration.apply(store)
            for session_id in tally.plans:
                journal.forget_undone(store, session_id)
            merge(store, "repair", tally.plans, progress)
            keying.key_sessions(store, to_key, progress)

        rows = messages.row_count(store) if sessions is None else sum(sizes.values())
        result = tally.result(rows, migration.revisions, len(to_key), constraint=store.layout.constraint)
        return result, Work(apply, sum(sizes[session_id] for session_id in tally.plans), bool(tally.plans))

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)


def upgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one transaction: repair, migrate to head, and key every live message. Safe to run at every start."""

    def plan(store: Store) -> tuple[RepairResult, Work]:
        migration = migrate.for_keys(store)
        migrations = migration.revisions
        sizes, roles = (messages.session_sizes(store), Counter()) if migrations else keying.census(store)
        tally = _Tally(store, dry_run, defer_at_risk=True, roles=roles)
        tally.add_all(survey.examine(store, sizes, progress))
        skipped = {session.session_id for session in tally.skipped}
        to_key = [session_id for session_id in sizes if session_id not in skipped]

        def apply() -> None:
            migration.apply(store)
            done = set(to_key) - {session.session_id for session in tally.deferred}
            judged.record(store, RULES, {session: messages.last_row_id(store, session) for session in done})
            merge(store, "upgrade", tally.plans, progress)
            keying.key_sessions(store, to_key, progress)

        result = tally.result(messages.row_count(store), migrations, len(to_key), constraint=True)
        return result, Work(
            apply, sum(sizes[session_id] for session_id in to_key), bool(tally.plans or migrations)
        )

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)


@dataclass
class _Tally:
    """The plans of a store's sessions, and their sums."""

    store: Store
    dry_run: bool
    defer_at_risk: bool = False
    roles: Counter[str] = field(default_factory=Counter)
    removed_roles: Counter[str] = field(default_factory=Counter)
    plans: dict[str, Packed] = field(default_factory=dict)
    reports: list[SessionReport] = field(default_factory=list)
    deferred: list[SessionReport] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def add_all(self, sessions: Iterable[Examined | Skipped]) -> None:
        for session in sessions:
            if isinstance(session, Skipped):
                self.skipped.append(session)
                continue
            self.roles.update(_roles(session.live))
            if session.noteworthy:
                self._add(session, survey.report(self.store, session, with_merges=self.dry_run))

    def _add(self, session: Examined, report: SessionReport) -> None:
        if report.at_risk and self.defer_at_risk:
            self.deferred.append(report)
            return
        self.reports.append(report)
        if session.plan.removals:
            self.plans[session.session_id] = Packed.of(session.plan)
            self.removed_roles.update(_roles(removal.remove for removal in session.plan.removals))

    def result(self, rows: int, migrations: tuple[str, ...], keyed: int, *, constraint: bool) -> RepairResult:
        removed = self.removed_roles.total()
        return RepairResult(
            path=self.store.path,
            dry_run=self.dry_run,
            rows=Change(before=rows, after=rows - removed),
            by_role={
                role: Change(before=count, after=count - self.removed_roles[role])
                for role, count in sorted(self.roles.items())
            },
            removed=removed,
            by_kind=survey.by_kind(self.reports),
            sessions=survey.worst_first(self.reports),
            deferred=survey.worst_first(self.deferred),
            skipped=tuple(self.skipped),
            constraint=constraint,
            migrations=migrations,
            keyed_sessions=keyed,
        )


def _roles(rows: Iterable[Row]) -> dict[str, int]:
    counts = Counter(row.role for row in rows)
    return {decode(as_bytes(role)): count for role, count in counts.items() if role != META}
