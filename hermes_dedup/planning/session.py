"""One session's plan: which rows go, which stay although they repeat another, and why."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from operator import attrgetter, length_hint
from typing import NamedTuple

from hermes_dedup.detect.archive.display import shown_again
from hermes_dedup.detect.archive.plan import Copy, plan_archive, spare_for_display
from hermes_dedup.detect.archive.twins import MARKS
from hermes_dedup.detect.plan import Plan, Removal, plan_session
from hermes_dedup.detect.row import Columns, Evidence, Link, Origin, Row
from hermes_dedup.detect.timing import numbers
from hermes_dedup.kinds import ARCHIVED
from hermes_dedup.planning.healing import Healing
from hermes_dedup.planning.obstacles import Obstacle, Obstacles, count_held
from hermes_dedup.planning.request import Request
from hermes_dedup.results import Held, Hindrance, Skipped
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.change.removal import Copies
from hermes_dedup.store.hermes import messages, rows, sessions
from hermes_dedup.store.hermes.archived_rows import archived_rows
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Reason
from hermes_dedup.store.ledger.recall import PutBack, Recall
from hermes_dedup.store.ledger.seen import Rows, Seen, Summary, Task

# A session is planned in memory. The largest ever reported had 189,000 rows, 81 of them live.
MAX_LIVE_ROWS = 500_000
_NONE, _EMPTY = Copies(), Summary()


class Part(NamedTuple):
    """A session's live rows, or its archived ones."""

    before: Summary = _EMPTY
    after: Summary = _EMPTY
    read: bool = False  # or else it was not asked for, or an earlier run has seen it as it is
    settled: bool = True  # no later run has anything to do here, unless the user asks
    going: Copies = _NONE
    going_text: int = 0
    again: int = 0  # of the rows that go, those that `undo` had put back
    unproved: Sequence[int] = ()  # rows that come back
    held: Copies = _NONE
    obstacles: tuple[Held, ...] = ()
    doubtful: Copies = _NONE
    undone: Copies = _NONE
    newest: Mapping[str, float] = {}  # by kind: when its last copy was written
    deferred: "Part | None" = None  # what is left undone, since Hermes could then lose later messages

    @property
    def changes(self) -> bool:
        return bool(self.going or self.unproved)


class SessionPlan(NamedTuple):
    session_id: str
    extent: Extent
    live: Part
    archive: Part

    @property
    def changes(self) -> bool:
        return self.live.changes or self.archive.changes


class _Verdict(NamedTuple):
    plan: Plan
    put_back: PutBack
    unproved_archived: Sequence[int] = ()
    blocked: Sequence[Obstacle] = ()  # one for each unproved row that must wait


_UNREAD = Part()


class Planner:
    """Unless it must show `every_row`, it reads only the sessions that have changed since a run saw them."""

    def __init__(self, store: Store, request: Request, *, every_row: bool = False) -> None:
        self.store, self.request, self.seen = store, request, Seen(store)
        self.unconfirmed = journal.unconfirmed_sessions(store)
        self._every_row = every_row or request.doubtful or bool(request.rows)
        self._recall, self._obstacles = Recall(store), Obstacles(store)
        self._columns = rows.row_columns(store.layout)
        self._restored = journal.last_restore(store) if request.is_start_up_step else None

    def session(self, session_id: str, extent: Extent, parts: Collection[Rows]) -> SessionPlan | Skipped:
        """Even a request for archives alone puts back the live rows that today's rules do not prove."""
        reads_live = Rows.LIVE in parts and (self.request.live or session_id in self.unconfirmed)
        if reason := self._refusal(session_id, extent, live=reads_live and self.request.live):
            return Skipped(session_id=session_id, reason=reason)
        live = archive = _UNREAD
        if reads_live:
            live = self._known(Task(session_id, Rows.LIVE), extent) or self._live(session_id, extent)
        if Rows.ARCHIVED in parts:
            known = None if live.changes else self._known(Task(session_id, Rows.ARCHIVED), extent)
            archive = known or self._archive(session_id, extent, live)
        return SessionPlan(session_id, extent, live, archive)

    def recall_anew(self) -> None:
        """After a run has added to the journal, or written keys."""
        self._recall = Recall(self.store)

    def again(self, done: SessionPlan) -> SessionPlan:
        """For a session that the run has just changed. A merge can change the verdict on the rest."""
        name, extent = done.session_id, messages.extent(self.store, done.session_id)
        reads_live = self.request.live or self.seen.has(Task(name, Rows.LIVE), done.extent) or done.live.read
        live = (
            self._live(name, extent) if reads_live and not self._refusal(name, extent, live=True) else _UNREAD
        )
        return SessionPlan(
            name, extent, live, self._archive(name, extent, live) if done.archive.read else _UNREAD
        )

    def origin(self, session_id: str, extent: Extent, live: Sequence[Row]) -> Origin:
        """Where some answers are archived, nothing says which of the counted calls were for them."""
        origin = self.seen.origin(session_id)
        return origin._replace(calls=0) if len(live) < extent.rows else origin

    def _refusal(self, session_id: str, extent: Extent, *, live: bool) -> str | None:
        if not messages.is_nameable(session_id):
            return "its id is not valid UTF-8"
        if live and extent.rows > MAX_LIVE_ROWS:
            count = len(messages.row_ids(self.store, session_id, self.store.layout.live))
            if count > MAX_LIVE_ROWS:
                advice = "export and delete it in Hermes"
                return f"it has {count:,} live rows, and the limit is {MAX_LIVE_ROWS:,}; {advice}"
        return None

    def _known(self, task: Task, extent: Extent) -> Part | None:
        summary = None if self._every_row else self.seen.get(task, extent)
        return Part(summary, summary) if summary and not summary.spared else None

    def _live(self, session_id: str, extent: Extent) -> Part:
        live = rows.live_rows(self.store, self._columns, session_id, extent.rows)
        plan, put_back, unproved_archived, blocked = self._judged(session_id, extent, live)
        cells = Columns.of(live)
        before = Summary(
            len(live), _text(cells), _roles(cells), len(plan.doubtful), plan.repeats, bool(plan.left)
        )
        if not (
            plan.removals
            or plan.doubtful
            or plan.left
            or plan.stuck
            or plan.unproved
            or unproved_archived
            or blocked
        ):
            return Part(before, before, read=True)
        held = self._obstacles.to_merging(live, plan.removals)
        removals = [r for r in plan.removals if r.remove.id not in held] if held else plan.removals
        going, back = Columns.of([removal.remove for removal in removals]), Columns.of(plan.unproved)
        copies = _copies(removals)
        part = Part(
            before,
            before._replace(
                rows=len(live) - len(removals) + len(plan.unproved),
                text=before.text - _text(going) + _text(back),
                roles=dict(Counter(before.roles) + _roles(back) - _roles(going)),
            ),
            read=True,
            settled=not (plan.removals or plan.stuck or blocked or plan.unproved)
            and (self.request.live or not plan.left),
            going=copies,
            going_text=_text(going),
            again=len({*chain(*put_back)}.intersection(going.id)),
            unproved=[*back.id, *unproved_archived],
            held=_linked([*(r.link for r in plan.removals if r.remove.id in held), *plan.stuck]),
            obstacles=count_held(
                session_id, [*held.values(), *blocked, *[Obstacle(Hindrance.TURN, "")] * len(plan.stuck)]
            ),
            doubtful=_linked(plan.doubtful),
            undone=_linked(plan.left if self.request.live else ()),
            newest=_newest(cells, removals),
        )
        gone = set(going.id)
        staying = (
            row.role for row in sorted(chain(live, plan.unproved), key=attrgetter("id")) if row.id not in gone
        )
        if (removals or plan.unproved) and sessions.at_risk(self.store, session_id, staying):
            return part._replace(
                after=before, settled=False, going=_NONE, going_text=0, again=0, unproved=(), deferred=part
            )
        return part

    def _judged(self, session_id: str, extent: Extent, live: Sequence[Row]) -> _Verdict:
        request, (memory, put_back) = self.request, self._recall.live(session_id, live)
        origin = self.origin(session_id, extent, live)
        judge = partial(
            plan_session,
            live,
            origin=origin,
            wanted=self._wanted(live, put_back),
            doubtful=request.doubtful,
            named=request.rows,
        )
        plan = judge(memory=memory)
        if not memory.unconfirmed:
            return _Verdict(plan, put_back)
        healing = Healing(self.store, session_id, self._obstacles)
        unproved = {row.id for row in plan.unproved}
        if stuck := unproved - healing.possible(unproved):
            plan = judge(memory=replace(memory, unconfirmed=set(memory.unconfirmed) - stuck))
        if endangering := healing.endangering(live, memory):
            plan = Plan(unproved=tuple(endangering))
        archived = sorted(healing.archived(live, self._recall, origin))
        return _Verdict(plan, put_back, archived, list(healing.held.values()))

    def _wanted(self, live: Sequence[Row], put_back: PutBack) -> Callable[[Link], bool]:
        """What the request wants, but for what the user has put back."""
        request, restored = self.request, self._restored
        if not (any(put_back) or restored):  # speed
            return lambda link: request.live
        undone = () if request.takes_undone_rows else put_back.undone
        renumbered = bool(restored and live and live[0].id > restored.last_id)

        def wanted(link: Link) -> bool:
            spared = (link.copy.id in undone and link.original.id in undone) or link.takes_one_of(
                put_back.pinned
            )
            return request.live and not (spared or (restored and restored.holds(link.copy, renumbered)))

        return wanted

    def _archive(self, session_id: str, extent: Extent, live_part: Part) -> Part:
        request = self.request
        if live_part.before.rows == extent.rows or not (archived := archived_rows(self.store, session_id)):
            return Part(read=True)
        gone, put_back = self._recall.archive(session_id, archived)
        live = archived_rows(self.store, session_id, live=True)
        copies = plan_archive(sorted(archived + gone), live, {row.id for row in gone})

        def is_wanted(row_id: int) -> bool:
            spared = row_id in put_back.pinned or bool(self._restored and row_id <= self._restored.last_id)
            return request.archived and not (
                spared or (row_id in put_back.undone and not request.takes_undone_rows)
            )

        wanted = [c for c in copies if is_wanted(c.remove.id) or c.remove.id in request.rows]
        obstacles = self._obstacles.to_removing(
            [copy.remove.id for copy in wanted], [copy.remove.id for copy in wanted if copy.remove.has_nul]
        )
        going = [copy for copy in wanted if copy.remove.id not in obstacles]
        if len(going) < len(copies):  # a copy that stays may need its reply or its call to stay too
            going = spare_for_display(going, archived, live)
        ids = {copy.remove.id for copy in going}
        before, after = (
            Summary(
                len(some),
                sum(row.size for row in some),
                repeats=shown_again(some, live),
                spared=len(wanted) < len(copies),
            )
            for some in (archived, [row for row in archived if row.id not in ids])
        )
        return Part(
            before,
            after,
            read=True,
            settled=request.archived and not (going or obstacles),
            going=_archived(going),
            going_text=before.text - after.text,
            again=len(ids.intersection(chain(*put_back))),
            held=_archived(copy for copy in wanted if copy.remove.id in obstacles),
            obstacles=count_held(session_id, obstacles.values()),
        )


def _text(cells: Columns) -> int:
    """The bytes that the model is sent. A cell that is no text has no length."""
    return sum(map(length_hint, filter(None, chain(cells.content, cells.tool_calls))))


def _roles(cells: Columns) -> Counter[str]:
    return Counter({decode(as_bytes(role)): count for role, count in Counter(cells.role).items()})


def _newest(cells: Columns, removals: Iterable[Removal]) -> dict[str, float]:
    latest: dict[str, int] = {link.evidence.kind: link.copy.id for _, _, link in removals}
    times = numbers(cells.time, 0)
    places = {kind: min(bisect_left(cells.id, copy), len(times) - 1) for kind, copy in latest.items()}
    return {kind: time for kind, place in places.items() if (time := _written_at(times, place))}


def _written_at(times: Sequence[float], place: int) -> float:
    """A clone has its original's time. It was written with the turn that is new to it, before it or after."""
    own, before = times[place], max(times[:place], default=0)
    if own != before or min(times[times.index(own) : place + 1]) == own:  # or else the clock has gone back
        return max(own, before)
    return next((time for time in times[place:] if time > own), own)


@cache
def _reason(evidence: Evidence) -> Reason:
    return Reason(evidence.kind, evidence.words, evidence.mark)


def _copies(removals: Sequence[Removal]) -> Copies:
    return Copies.of([(gone.id, keep.id, _reason(link.evidence)) for gone, keep, link in removals])


def _linked(links: Sequence[Link]) -> Copies:
    return Copies.of([(copy.id, original.id, _reason(evidence)) for copy, original, evidence in links])


def _archived(copies: Iterable[Copy]) -> Copies:
    reasons = {words: Reason(ARCHIVED, words, mark) for words, mark in MARKS.items()}
    return Copies.of([(copy.remove.id, copy.keep.id, reasons[copy.evidence]) for copy in copies])
