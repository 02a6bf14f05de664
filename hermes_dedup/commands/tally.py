"""Collecting the plans of a store's sessions for `repair` and `upgrade`, and their sums."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_dedup.commands import survey
from hermes_dedup.commands.survey import Examined
from hermes_dedup.detect.row import META, Row
from hermes_dedup.results import Change, Held, Progress, RepairResult, SessionReport, Skipped
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.change.merge import merge
from hermes_dedup.store.change.obstacles import Obstacles
from hermes_dedup.store.change.packed import Packed
from hermes_dedup.store.hermes import messages, triggers
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger.journal import Recorder


@dataclass
class Tally:
    store: Store
    dry_run: bool
    defer_at_risk: bool = False
    roles: Counter[str] = field(default_factory=Counter)
    removed_roles: Counter[str] = field(default_factory=Counter)
    plans: dict[str, Packed] = field(default_factory=dict)
    judged: dict[str, int] = field(default_factory=dict)  # the last row id up to which no copy will be left
    reports: list[SessionReport] = field(default_factory=list)
    deferred: list[SessionReport] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)

    def add_all(self, sessions: Iterable[Examined | Skipped]) -> None:
        obstacles = Obstacles(self.store)
        for session in sessions:
            if isinstance(session, Skipped):
                self.skipped.append(session)
                continue
            self.roles.update(_roles(session.live))
            self.judged[session.session_id] = messages.last_row_id(self.store, session.session_id)
            if (session := self._without_held(session, obstacles)).noteworthy:
                self._add(session, survey.report(self.store, session, with_merges=self.dry_run))
        if self.plans:
            triggers.require_harmless(self.store)

    def _without_held(self, session: Examined, obstacles: Obstacles) -> Examined:
        removals = session.plan.removals
        if not removals or not (held := obstacles.to_merging(session.live, removals)):
            return session
        self.held += survey.held(session.session_id, held.values())
        # A later run must judge these rows again.
        self.judged[session.session_id] = min(held) - 1
        free = tuple(removal for removal in removals if removal.remove.id not in held)
        return replace(session, plan=replace(session.plan, removals=free))

    def _add(self, session: Examined, report: SessionReport) -> None:
        if report.at_risk and self.defer_at_risk:
            self.deferred.append(report)
            self.judged[session.session_id] = -1
            return
        self.reports.append(report)
        if removals := session.plan.removals:
            self.plans[session.session_id] = Packed.of(
                (r.keep.id, r.remove.id, r.link.evidence.kind, r.link.evidence.words) for r in removals
            )
            self.removed_roles.update(_roles(removal.remove for removal in removals))

    def merge(self, command: str, backup: Path | None, progress: Progress) -> None:
        if self.plans:
            merge(self.store, Recorder(self.store, command, backup), self.plans, self.judged, progress)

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
            held=tuple(self.held),
            constraint=constraint,
            migrations=migrations,
            keyed_sessions=keyed,
        )


def _roles(rows: Iterable[Row]) -> dict[str, int]:
    counts = Counter(row.role for row in rows)
    return {decode(as_bytes(role)): count for role, count in counts.items() if role != META}
