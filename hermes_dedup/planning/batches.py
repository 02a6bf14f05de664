"""A request becomes batches of plans: one for all its sessions, or for an incremental run many."""

import os
from collections import deque
from collections.abc import Collection, Mapping
from math import inf
from typing import NamedTuple

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.kinds import Kind
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Postponement, Progress
from hermes_dedup.sqltext import decode
from hermes_dedup.store import health
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import seen
from hermes_dedup.store.ledger.seen import Postponed, Rows, Seen, Task

STEP_ROWS = 4000  # enough to outweigh a commit, and little to lose at the time limit
_FAIR_SHARE = 0.2  # of the run's time. A step that had less is not to blame for running out of it
_WORTH_A_RETRY = 1.25  # times the seconds that were not enough
_FAILURES = (Postponement.FAILED, Postponement.ROOM)


class Batch(NamedTuple):
    """What one transaction covers."""

    extents: Mapping[str, Extent]
    parts: tuple[Rows, ...]
    seconds: float = inf  # that it may take

    @property
    def tasks(self) -> list[Task]:
        return [Task(session_id, part) for session_id in self.extents for part in self.parts]


def select_sessions(store: Store, wanted: Collection[str] | None) -> dict[str, Extent]:
    """The `wanted` sessions, or all."""
    if isinstance(wanted, str):
        raise TypeError("sessions takes a collection of ids, not one string")
    if wanted is None:
        return messages.extents(store)
    extents = {name: messages.extent(store, name) for name in filter(messages.is_nameable, wanted)}
    for session_id in wanted:
        if session_id not in extents or not extents[session_id].rows:
            raise unknown_session(store.path, session_id)
    return extents


def unknown_session(path: os.PathLike[str] | None, session_id: str) -> DedupError:
    hint = "`hermes-dedup scan -v` lists the affected sessions, and `scan --json` all of those."
    return DedupError(
        ErrorCode.UNKNOWN_SESSION, path, f"No session with messages matches {session_id!r}.", hint
    )


def unseen(store: Store, known: Seen, *, archived: bool) -> dict[Task, Extent]:
    """What has changed since a run saw it: live rows first, and the latest chats. It reads only indexes."""
    extents = messages.extents(store, latest_first=True)
    tasks = (Task(session_id, part) for part in parts_to_read(archived) for session_id in extents)
    return {task: extents[task.session_id] for task in tasks if not known.has(task, extents[task.session_id])}


def parts_to_read(archived: bool) -> tuple[Rows, ...]:
    return (Rows.LIVE, Rows.ARCHIVED) if archived else (Rows.LIVE,)


def whole_batch(store: Store, request: Request) -> Batch:
    """All that the request asks for."""
    health.require_newest_indexed(store) if request.is_start_up_step else health.require_whole(store)
    names = request.sessions
    if request.rows and names is None:
        found = messages.fetch(store, "session_id", sorted(request.rows))
        names = list(dict.fromkeys(decode(name) for (name,) in found if isinstance(name, bytes)))
    if request.command == "review":  # Hermes may have deleted a session since it was asked about
        answered = dict.fromkeys(answer.session_id for answer in request.answers)
        names = [name for name in answered if messages.extent(store, name).rows]
    return Batch(select_sessions(store, names), parts_to_read(request.archived or bool(request.rows)))


class Schedule:
    """The live rows of the most recently active sessions first, then archives, then what runs had to leave.

    While others wait, a step may take only half of the time that is left, so that none can starve them.
    """

    def __init__(self, store: Store, known: Seen, seconds: float = inf, *, archived: bool = False) -> None:
        self.unread = unseen(store, known, archived=archived)
        self._left = {task: left for task, left in seen.postponed(store).items() if task in self.unread}
        self._fair = seconds * _FAIR_SHARE
        last = {task for task in self._left if not self._keeps_its_place(task, seconds)}
        self._steps = deque(
            _groups({task: extent for task, extent in self.unread.items() if task not in last})
        )
        self._retries = deque(sorted(last, key=lambda task: (self._left[task].seconds, task)))

    def _keeps_its_place(self, task: Task, seconds: float) -> bool:
        left = self._left[task]
        if left.reason == Postponement.TIME:
            return seconds / 2 > left.seconds * _WORTH_A_RETRY
        return left.reason not in _FAILURES and self._has_grown(task)

    def _has_grown(self, task: Task) -> bool:
        return self.unread[task].last_id != self._left[task].last_row_id

    @property
    def remaining(self) -> int:
        """Sessions that are only read again, to see whether they are still held or at risk, do not count."""
        unfinished = (Postponement.TIME, *_FAILURES)
        return len(
            {
                task.session_id
                for task in self.unread
                if task not in self._left or self._left[task].reason in unfinished or self._has_grown(task)
            }
        )

    @property
    def passed_over(self) -> tuple[str, ...]:
        too_large = (task for task, left in self._left.items() if left.reason == Postponement.TIME)
        return tuple(dict.fromkeys(task.session_id for task in too_large if task in self.unread))

    def next(self, seconds: float) -> Batch | None:
        """`seconds` is what is left of the run's time."""
        if self._steps and seconds > 0:
            tasks = self._steps.popleft()
            others_wait = self._steps or len(tasks) > 1
            return self._batch(tasks, seconds / 2 if others_wait and seconds / 2 >= self._fair else seconds)
        while self._retries and seconds > 0:
            task = self._retries.popleft()
            if seconds > self._left[task].seconds * _WORTH_A_RETRY or self._has_grown(task):
                return self._batch([task], seconds)
        return None

    def _batch(self, tasks: list[Task], seconds: float) -> Batch:
        return Batch({task.session_id: self.unread[task] for task in tasks}, (tasks[0].part,), seconds)

    def done(self, batch: Batch) -> None:
        for task in batch.tasks:
            del self.unread[task]

    def failed(self, batch: Batch, reason: Postponement) -> dict[Task, Postponed]:
        """Returns the task that is to blame, if that is known, with what later runs should know of it."""
        seconds = batch.seconds if reason == Postponement.TIME else 0
        if reason == Postponement.TIME and seconds < self._fair:
            return {}
        if len(batch.tasks) > 1:
            self._steps.extendleft([task] for task in reversed(batch.tasks))
            return {}
        [task] = batch.tasks
        self._left[task] = Postponed(reason, self.unread[task].last_id, seconds)
        return {task: self._left[task]}


def _groups(tasks: Mapping[Task, Extent]) -> list[list[Task]]:
    """The first task is a step of its own, so that even a short run saves it."""
    groups: list[list[Task]] = []
    rows = 0
    for task, extent in tasks.items():
        rows += extent.rows
        if len(groups) < 2 or rows > STEP_ROWS or task.part != groups[-1][0].part:
            groups.append([])
            rows = extent.rows
        groups[-1].append(task)
    return groups


def plan_batch(planner: Planner, batch: Batch, progress: Progress, *, with_merges: bool = False) -> StorePlan:
    plan = StorePlan.of(planner, batch.extents, batch.parts, progress, with_merges=with_merges)
    _require_named(planner.store, planner.request, plan)
    if planner.request.incremental and plan.changing:  # any other run has SQLite check the indexes
        health.require_listed(planner.store, [session.session_id for session in plan.changing])
    return plan


def _require_named(store: Store, request: Request, plan: StorePlan) -> None:
    missing = set(request.rows)
    for session in plan.sessions if missing else ():
        live = session.live.deferred or session.live
        for copies in (live.going, live.held, session.archive.going, session.archive.held):
            missing.difference_update(copies.ids, (keep for _, keep, why in copies if why.kind == Kind.PAIR))
    if missing:
        hint = "`hermes-dedup show SESSION` marks the doubtful rows with a question mark."
        raise DedupError(
            ErrorCode.NOT_DOUBTFUL, store.path, f"Row {min(missing)} is no doubtful row that can go.", hint
        )
