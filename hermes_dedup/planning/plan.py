"""The plan for some sessions, and its totals. Reports render it, and runs apply it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from hermes_dedup.kinds import ARCHIVED
from hermes_dedup.planning.part import Part, SessionPlan
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import (
    Change,
    Healing,
    Held,
    Merge,
    Progress,
    ReclaimedSession,
    SessionReport,
    Skipped,
)
from hermes_dedup.store.hermes import sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.hermes.space import Space, Weight
from hermes_dedup.store.ledger import history
from hermes_dedup.store.ledger.seen import Rows

T = TypeVar("T")

_BYTES_PER_TOKEN = 4
_META = "session_meta"


def tokens(text: int) -> int:
    return -(-text // _BYTES_PER_TOKEN)


def going_weight(session: SessionPlan, space: Space) -> Weight:
    live, archive = session.live, session.archive
    return Weight.total(
        (space.weigh(len(live.going), live.going_text), Weight(len(archive.going), archive.going_text))
    )


def report(store: Store, session_id: str, part: Part, *, with_merges: bool = False) -> SessionReport:
    """Of a deferred session, it says what would go."""
    live, likely = part.deferred or part, Weight() if part.after.risky else part.after.likely
    spoken = live.before.rows - live.before.roles.get(_META, 0)
    merges = (Merge(keep=keep, remove=copy, kind=reason.kind) for copy, keep, reason in live.going)
    return SessionReport(
        **sessions.describe(store, session_id),
        rows=spoken,
        messages=spoken - len(live.going),
        by_kind=dict(Counter(str(reason.kind) for reason in live.going.reasons)),
        doubtful=part.after.doubtful,
        likely=likely.rows,
        likely_tokens=tokens(likely.text),
        likely_deferred=part.after.likely.rows - likely.rows,
        doubts={name: rows for name, (rows, _) in part.after.doubts.items()},
        undone=len(live.undone),
        held=len(live.held),
        unproved=len(live.back),
        tokens=tokens(live.before.text),
        tokens_saved=tokens(live.going_text),
        transcript_messages=sessions.transcript_messages(store.path, session_id),
        at_risk=bool(part.deferred),
        merges=tuple(merges) if with_merges else (),
    )


@dataclass(frozen=True)
class StorePlan:
    """It holds all that a result says, which can so be built once the store is closed."""

    sessions: Sequence[SessionPlan]
    skipped: Sequence[Skipped]
    reports: Sequence[SessionReport]  # where there is anything to say of the live rows
    reclaimed: Sequence[ReclaimedSession]
    rows: int  # of all those sessions

    @classmethod
    def of(
        cls,
        planner: Planner,
        extents: Mapping[str, Extent],
        parts: Collection[Rows],
        progress: Progress,
        *,
        with_merges: bool = False,
    ) -> Self:
        planned, skipped = [], []
        done, total = 0, sum(extent.rows for extent in extents.values())
        for session_id, extent in extents.items():
            progress("Reading sessions", done, total)
            done += extent.rows
            if isinstance(session := planner.session(session_id, extent, parts), Skipped):
                skipped.append(session)
            else:
                planned.append(session)
        reports = [
            report(planner.store, name, live, with_merges=with_merges)
            for name, _, live, _ in planned
            if live.changes or live.held or live.before.doubts or live.undone or live.deferred
        ]
        reclaimed = [_reclaimed(planner.store, session) for session in planned if session.archive.going]
        return cls(planned, skipped, reports, reclaimed, total)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            [session for part in parts for session in part.sessions],
            list(dict.fromkeys(session for part in parts for session in part.skipped)),
            [session for part in parts for session in part.reports],
            [session for part in parts for session in part.reclaimed],
            sum(part.rows for part in parts),
        )

    @cached_property
    def changing(self) -> list[SessionPlan]:
        return [session for session in self.sessions if session.changes]

    def going(self, space: Space) -> Weight:
        return Weight.total(going_weight(session, space) for session in self.changing)

    @property
    def held(self) -> tuple[Held, ...]:
        return tuple(held for s in self.sessions for held in (*s.live.obstacles, *s.archive.obstacles))

    @property
    def back(self) -> dict[str, Sequence[int]]:
        return {session.session_id: session.live.back for session in self.changing if session.live.back}

    def healing(self, backups: Mapping[int, Path]) -> Healing:
        """`backups` are those that are still there, by run."""
        healed = [session.live.healed for session in self.sessions if session.live.healed]
        unchecked = added(own.unchecked for own in healed)
        return Healing(
            put_back=sum(len(own.back) for own in healed),
            tokens=sum(tokens(own.text) for own in healed),
            inactive=sum(len(own.back) - len(own.live) for own in healed),
            likely=sum(own.likely for own in healed),
            likely_in=tuple(name for name, _, live, _ in self.sessions if live.healed and live.healed.likely),
            unchecked=unchecked.total(),
            backup=history.earliest_backup(backups, unchecked),
        )

    def worst_first(self, *, at_risk: bool) -> tuple[SessionReport, ...]:
        found = (session for session in self.reports if session.at_risk == at_risk)
        return tuple(
            sorted(found, key=lambda r: (-r.duplicates, -r.likely_tokens, -r.doubtful, r.session_id))
        )

    @cached_property
    def by_kind(self) -> dict[str, int]:
        kinds = Counter(str(reason.kind) for s in self.changing for reason in s.live.going.reasons)
        kinds[ARCHIVED] = sum(len(session.archive.going) for session in self.changing)
        return dict((+kinds).most_common())

    def by_role(self) -> dict[str, Change]:
        before = added(session.live.before.roles for session in self.sessions)
        after = added(session.live.after.roles for session in self.sessions)
        return {
            role: Change(before=before[role], after=after[role])
            for role in sorted(before | after)
            if role != _META
        }

    def tokens(self) -> Change:
        before = sum(tokens(session.live.before.text) for session in self.sessions)
        saved = (tokens(s.live.before.text - s.live.after.text) for s in self.changing)
        return Change(before=before, after=before - sum(saved))


def _reclaimed(store: Store, session: SessionPlan) -> ReclaimedSession:
    before, after = session.archive.before, session.archive.after
    return ReclaimedSession(
        **sessions.describe(store, session.session_id),
        rows=Change(before=before.rows, after=after.rows),
        text_bytes=Change(before=before.text, after=after.text),
    )


def added(counts: Iterable[Mapping[T, int]]) -> Counter[T]:
    total: Counter[T] = Counter()
    for part in counts:
        total.update(part)
    return total
