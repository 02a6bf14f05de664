"""The order in which an incremental run takes the sessions, and how much of its time each step may have."""

from collections import deque
from math import inf
from typing import NamedTuple

from hermes_dedup.results import Postponement
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import backlog
from hermes_dedup.store.ledger.backlog import Postponed

STEP_ROWS = 4000  # enough to outweigh a commit, and little to lose at the time limit
_FAIR_SHARE = 0.2  # of the run's time. A step that had less is not to blame for failing
_WORTH_A_RETRY = 1.25  # times the seconds that were not enough

Sessions = dict[str, Extent]


class Step(NamedTuple):
    sessions: Sessions
    seconds: float


class Schedule:
    """The most recently active sessions first, then those that earlier runs had to leave.

    While others wait, a step may take only half of the time that is left, so that none can starve them.
    """

    def __init__(self, store: Store, seconds: float, *, archived: bool) -> None:
        self.unread = backlog.unseen(store, archived=archived)
        self._left = {s: left for s, left in backlog.postponed(store).items() if s in self.unread}
        self._fair = seconds * _FAIR_SHARE
        last = {s for s in self._left if not self._keeps_its_place(s, seconds)}
        self._steps = deque(_batches({s: extent for s, extent in self.unread.items() if s not in last}))
        self._retries = deque(sorted(last, key=lambda s: (self._left[s].seconds, s)))

    def __bool__(self) -> bool:
        return bool(self._steps or self._retries)

    def _keeps_its_place(self, session_id: str, seconds: float) -> bool:
        left = self._left[session_id]
        if left.reason == Postponement.TIME:
            return seconds / 2 > left.seconds * _WORTH_A_RETRY
        return self._has_grown(session_id)

    def _has_grown(self, session_id: str) -> bool:
        return self.unread[session_id].last_id != self._left[session_id].last_row_id

    @property
    def remaining(self) -> int:
        """Sessions that were only read again, to see whether they are still held or at risk, do not count."""
        return sum(
            s not in self._left or self._left[s].reason == Postponement.TIME or self._has_grown(s)
            for s in self.unread
        )

    @property
    def passed_over(self) -> tuple[str, ...]:
        return tuple(
            s for s, left in self._left.items() if s in self.unread and left.reason == Postponement.TIME
        )

    def next(self, seconds: float) -> Step | None:
        """`seconds` is what is left of the run's time."""
        if self._steps and seconds > 0:
            sessions = self._steps.popleft()
            others_wait = self._steps or len(sessions) > 1
            return Step(sessions, seconds / 2 if others_wait and seconds / 2 >= self._fair else seconds)
        while self._retries and seconds > 0:
            session_id = self._retries.popleft()
            if seconds > self._left[session_id].seconds * _WORTH_A_RETRY or self._has_grown(session_id):
                return Step({session_id: self.unread[session_id]}, seconds)
        return None

    def done(self, step: Step) -> None:
        for session_id in step.sessions:
            del self.unread[session_id]

    def timed_out(self, step: Step) -> dict[str, Postponed]:
        """Returns what later runs should know."""
        if step.seconds < self._fair:
            return {}
        if len(step.sessions) > 1:  # one of them may be to blame
            self._steps.extendleft({s: extent} for s, extent in reversed(step.sessions.items()))
            return {}
        [(session_id, extent)] = step.sessions.items()
        self._left[session_id] = Postponed(Postponement.TIME, extent.last_id, step.seconds)
        return {session_id: self._left[session_id]}


def _batches(sessions: Sessions) -> list[Sessions]:
    """The first session is a step of its own, so that even a short run saves it."""
    batches: list[Sessions] = []
    rows = inf
    for session_id, extent in sessions.items():
        rows += extent.rows
        if rows > STEP_ROWS or len(batches) == 1:
            batches.append({})
            rows = extent.rows
        batches[-1][session_id] = extent
    return batches
