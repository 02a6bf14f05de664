"""A store's plan and its totals. `scan`, `show`, the dry runs and the writes render or apply it."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from hermes_dedup.detect.archive.plan import KIND
from hermes_dedup.detect.row import META
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.session import Planner, SessionPlan, tokens
from hermes_dedup.results import (
    Change,
    Held,
    Merge,
    Progress,
    ReclaimedSession,
    RepairResult,
    SessionReport,
    Skipped,
)
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.hermes.space import Weight


def select_sessions(store: Store, wanted: Collection[str] | None) -> dict[str, Extent]:
    """The `wanted` sessions, or all."""
    if isinstance(wanted, str):
        raise TypeError("sessions takes a collection of ids, not one string")
    extents = messages.extents(store)
    if wanted is None:
        return extents
    for session_id in wanted:
        if session_id not in extents:
            raise unknown_session(store.path, session_id)
    return {session_id: extents[session_id] for session_id in wanted}


def unknown_session(path: os.PathLike[str] | None, session_id: str) -> DedupError:
    hint = "`hermes-dedup scan` lists the affected sessions, and `hermes sessions list` all of them."
    return DedupError(
        ErrorCode.UNKNOWN_SESSION, path, f"No session with messages matches {session_id!r}.", hint
    )


def plan_store(planner: Planner, extents: Mapping[str, Extent], progress: Progress) -> "StorePlan":
    planned, skipped = [], []
    done, total = 0, sum(extent.rows for extent in extents.values())
    for session_id, extent in extents.items():
        progress("Reading sessions", done, total)
        done += extent.rows
        if isinstance(session := planner.session(session_id, extent), Skipped):
            skipped.append(session)
        else:
            planned.append(session)
    return StorePlan(tuple(map(planner.concluded, planned)), tuple(skipped), total)


@dataclass(frozen=True)
class StorePlan:
    sessions: tuple[SessionPlan, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    rows: int = 0  # of all those sessions

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            tuple(session for part in parts for session in part.sessions),
            tuple(session for part in parts for session in part.skipped),
            sum(part.rows for part in parts),
        )

    @cached_property
    def changing(self) -> list[SessionPlan]:
        return [session for session in self.sessions if session.live.going or session.archive.going]

    @property
    def going(self) -> Weight:
        return Weight.total(part.going_weight for s in self.changing for part in (s.live, s.archive))

    @property
    def removed(self) -> int:
        return sum(len(session.live.going) + len(session.archive.going) for session in self.changing)

    @property
    def held(self) -> tuple[Held, ...]:
        return tuple(held for s in self.sessions for held in (*s.live.obstacles, *s.archive.obstacles))

    def reports(self, *, deferred: bool = False, with_merges: bool = False) -> tuple[SessionReport, ...]:
        """Worst first."""
        found = [
            replace(s.report, merges=_merges(s)) if with_merges else s.report
            for s in self.sessions
            if s.report and s.deferred == deferred
        ]
        return tuple(sorted(found, key=lambda r: (-r.duplicates, -r.doubtful, r.session_id)))

    def by_kind(self, *, archived: bool = True) -> dict[str, int]:
        kinds = Counter(reason.kind for s in self.changing for reason in s.live.going.reasons)
        kinds[KIND] = archived * sum(len(s.archive.going) for s in self.changing)
        return dict((+kinds).most_common())

    def by_role(self, unread: Mapping[str, int]) -> dict[str, Change]:
        """`unread` counts the live rows of the sessions that this plan does not cover."""
        before = Counter(unread) + _named(session.live.roles for session in self.sessions)
        going = _named(session.live.going_roles for session in self.changing)
        return {role: Change(before=rows, after=rows - going[role]) for role, rows in sorted(before.items())}

    def reclaimed(self, store: Store) -> tuple[ReclaimedSession, ...]:
        """Largest saving first."""
        return tuple(
            ReclaimedSession(
                **sessions.describe(store, s.session_id),
                rows=Change(before=s.archive.rows, after=s.archive.rows - len(s.archive.going)),
                text_bytes=Change(before=s.archive.text, after=s.archive.text - s.archive.going_text),
            )
            for s in sorted(self.changing, key=lambda s: -s.archive.going_text)
            if s.archive.going
        )

    def repair_result(
        self, store: Store, rows: int, *, dry_run: bool, unread: Mapping[str, int] | None = None
    ) -> RepairResult:
        """`rows` counts those of the sessions that were named, or of the store."""
        before = sum(tokens(session.live.text) for session in self.sessions)
        return RepairResult(
            path=store.path,
            dry_run=dry_run,
            rows=Change(before=rows, after=rows - self.removed),
            by_role=self.by_role(unread or {}),
            removed=self.removed,
            by_kind=self.by_kind(),
            tokens=Change(
                before=before, after=before - sum(tokens(s.live.going_text) for s in self.changing)
            ),
            sessions=self.reports(with_merges=dry_run),
            deferred=self.reports(deferred=True, with_merges=dry_run),
            reclaimed=self.reclaimed(store),
            skipped=self.skipped,
            held=self.held,
            constraint=store.layout.constraint,
            migrations=(),
            keyed_sessions=0,
        )


def _merges(session: SessionPlan) -> tuple[Merge, ...]:
    return tuple(Merge(keep=keep, remove=copy, kind=reason.kind) for copy, keep, reason in session.live.going)


def _named(counts: Iterable[Mapping[bytes, int]]) -> Counter[str]:
    total: Counter[bytes] = Counter()
    for roles in counts:
        total.update(roles)
    return Counter({decode(as_bytes(role)): rows for role, rows in total.items() if role != META})
