"""One session's plan: which rows go, which stay although they repeat another, and why."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import length_hint
from typing import NamedTuple, TypeVar

from hermes_dedup.detect.archive.plan import KIND, Copy, plan_archive, spare_for_display
from hermes_dedup.detect.plan import Removal
from hermes_dedup.detect.row import META, Columns, Link
from hermes_dedup.detect.timing import numbers
from hermes_dedup.planning.live import Judge
from hermes_dedup.planning.obstacles import Obstacles, count_held
from hermes_dedup.results import Held, SessionReport, Skipped
from hermes_dedup.store.change.removal import Copies
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.archived_rows import archived_rows, live_times
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.hermes.space import Weight
from hermes_dedup.store.ledger.reclaimed import removed_rows, undone_ids

# A session is planned in memory. The largest ever reported had 189,000 rows, 81 of them live.
MAX_LIVE_ROWS = 500_000
_BYTES_PER_TOKEN = 4
_TOO_LARGE = "export and delete it in Hermes"
_NONE = Copies()
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Scope:
    """What to plan."""

    live: bool = True
    archived: bool = False
    redo: bool = False  # merge again what was undone
    doubtful: bool | Collection[int] = False  # merge the doubtful rows too: all, or these
    unattended: bool = False  # leave the sessions at risk, and the archived copies that were undone


class Part(NamedTuple):
    """A session's live rows, or its archived ones. `text` is in bytes."""

    rows: int = 0
    text: int = 0
    other_text: int = 0  # reasoning, and all else that is stored beside it
    roles: Mapping[bytes, int] = {}
    going: Copies = _NONE
    going_text: int = 0
    going_roles: Mapping[bytes, int] = {}
    held: Copies = _NONE
    obstacles: tuple[Held, ...] = ()
    doubtful: Copies = _NONE
    undone: Copies = _NONE
    newest: Mapping[str, float] = {}  # by kind: when its last copy was written
    at_risk: bool = False  # once the copies are gone, this Hermes can lose later messages

    @property
    def weight(self) -> Weight:
        return Weight(self.rows, self.text + self.other_text)

    @property
    def going_weight(self) -> Weight:
        return Weight(len(self.going), self.going_text * self.weight.text // max(self.text, 1))


class SessionPlan(NamedTuple):
    session_id: str
    extent: Extent
    live: Part
    archive: Part
    report: SessionReport | None = None  # if there is anything to say of the live rows
    deferred: bool = False  # its live copies are in its report, but not `going`

    @property
    def judged(self) -> int:
        """The last row id up to which no live copy will be left. A later run must judge the rest again."""
        return -1 if self.deferred else min(self.live.held.ids, default=self.extent.last_id + 1) - 1


_UNREAD = Part()


class Planner:
    def __init__(self, store: Store, scope: Scope) -> None:
        self.store, self.scope = store, scope
        self._judge, self._obstacles = Judge(store), Obstacles(store)

    def session(self, session_id: str, extent: Extent) -> SessionPlan | Skipped:
        if reason := self._refusal(session_id, extent):
            return Skipped(session_id=session_id, reason=reason)
        live = self._live(session_id, extent) if self.scope.live else _UNREAD
        archive = self._archive(session_id) if self.scope.archived and live.rows < extent.rows else _UNREAD
        return SessionPlan(session_id, extent, live, archive)

    def concluded(self, session: SessionPlan) -> SessionPlan:
        """With its report, and deferred if need be. It is quickest for many sessions in a row."""
        session_id, extent, live, archive, *_ = session
        if not (live.going or live.held or live.doubtful or live.undone):
            return session
        told, deferred = report(self.store, session_id, live), self.scope.unattended and live.at_risk
        if deferred:
            live = live._replace(going=_NONE, going_text=0, going_roles={})
        return SessionPlan(session_id, extent, live, archive, told, deferred)

    def _refusal(self, session_id: str, extent: Extent) -> str | None:
        if not messages.is_nameable(session_id):
            return "its id is not valid UTF-8"
        if self.scope.live and extent.rows > MAX_LIVE_ROWS:
            live = len(messages.row_ids(self.store, session_id, self.store.layout.live))
            if live > MAX_LIVE_ROWS:
                return f"it has {live:,} live rows, and the limit is {MAX_LIVE_ROWS:,}; {_TOO_LARGE}"
        return None

    def _live(self, session_id: str, extent: Extent) -> Part:
        rows, plan = self._judge.session(
            session_id, extent.rows, redo=self.scope.redo, doubtful=self.scope.doubtful
        )
        cells = Columns.of(rows)
        whole = len(rows), _text(cells), _bytes(cells.details, cells.extras), _counted(cells.role)
        if not (plan.removals or plan.doubtful or plan.undone):
            return Part(*whole)
        removals, held = plan.removals, self._obstacles.to_merging(rows, plan.removals)
        if held:
            removals = tuple(removal for removal in removals if removal.remove.id not in held)
        going = Columns.of([removal.remove for removal in removals])
        return Part(
            *whole,
            going=_removed(removals),
            going_text=_text(going),
            going_roles=_counted(going.role),
            held=_removed([r for r in plan.removals if r.remove.id in held] if held else ()),
            obstacles=count_held(session_id, held.values()) if held else (),
            doubtful=_linked(plan.doubtful),
            undone=_linked(plan.undone),
            newest=_newest(cells, removals),
            at_risk=bool(removals) and sessions.at_risk(self.store, session_id, rows, going.id),
        )

    def _archive(self, session_id: str) -> Part:
        if not (rows := archived_rows(self.store, session_id)):
            return _UNREAD
        gone, times = removed_rows(self.store, session_id, rows), live_times(self.store, session_id)
        copies = plan_archive(sorted(rows + gone), times, {row.id for row in gone})
        ids = [copy.remove.id for copy in copies]
        undone = undone_ids(self.store, session_id) if ids and self.scope.unattended else set()
        obstacles = self._obstacles.to_removing(ids, [c.remove.id for c in copies if c.remove.has_nul])
        going = copies
        if obstacles or undone:  # a copy that stays may need its reply or its call to stay too
            free = [c for c in copies if c.remove.id not in obstacles and c.remove.id not in undone]
            going = spare_for_display(free, rows, times)
        return Part(
            rows=len(rows),
            text=sum(row.size for row in rows),
            going=_archived(going),
            going_text=sum(copy.remove.size for copy in going),
            held=_archived(copy for copy in copies if copy.remove.id in obstacles),
            obstacles=count_held(session_id, obstacles.values()),
        )


def report(store: Store, session_id: str, live: Part) -> SessionReport:
    spoken = live.rows - live.roles.get(META, 0)
    return SessionReport(
        **sessions.describe(store, session_id),
        rows=spoken,
        messages=spoken - len(live.going),
        by_kind=_counted([reason.kind for reason in live.going.reasons]),
        doubtful=len(live.doubtful),
        undone=len(live.undone),
        held=len(live.held),
        tokens=tokens(live.text),
        tokens_saved=tokens(live.going_text),
        transcript_messages=sessions.transcript_messages(store.path, session_id),
        at_risk=live.at_risk,
    )


def tokens(text: int) -> int:
    return -(-text // _BYTES_PER_TOKEN)


def _text(cells: Columns) -> int:
    """The bytes that the model is sent."""
    return _bytes(cells.content, cells.tool_calls)


def _bytes(*columns: Iterable[object]) -> int:
    """A cell that is no text has no length."""
    return sum(map(length_hint, filter(None, chain(*columns))))


def _counted(values: Sequence[T]) -> dict[T, int]:
    return dict(Counter(values))


def _newest(cells: Columns, removals: Iterable[Removal]) -> dict[str, float]:
    latest: dict[str, int] = {link.evidence.kind: link.copy.id for _, _, link in removals}
    times = numbers(cells.time, 0)
    dated = {kind: _written_at(times, bisect_left(cells.id, copy)) for kind, copy in latest.items()}
    return {kind: time for kind, time in dated.items() if time}


def _written_at(times: Sequence[float], place: int) -> float:
    """A clone has its original's time. It was written with the turn that is new to it, before it or after."""
    own, before = times[place], max(times[:place], default=0)
    if own != before or min(times[times.index(own) : place + 1]) == own:  # or else the clock has gone back
        return max(own, before)
    return next((time for time in times[place:] if time > own), own)


def _removed(removals: Sequence[Removal]) -> Copies:
    return (
        Copies.of([(gone.id, keep.id, link.evidence[:2]) for gone, keep, link in removals])
        if removals
        else _NONE
    )


def _linked(links: Sequence[Link]) -> Copies:
    return _removed([Removal(link.copy, link.original, link) for link in links]) if links else _NONE


def _archived(copies: Iterable[Copy]) -> Copies:
    return Copies.of([(copy.remove.id, copy.keep.id, (KIND, copy.evidence)) for copy in copies])
