"""The order in which an incremental run does its tasks, and how much of its time each step may have."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from hermes_dedup.results import Postponement
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import backlog
from hermes_dedup.store.ledger.backlog import Postponed, Task

STEP_ROWS = 4000  # enough to outweigh a commit, and little to lose at the time limit
_FAIR_SHARE = 0.2  # of the run's time. A step that had less is not to blame for running out of it
_WORTH_A_RETRY = 1.25  # times the seconds that were not enough
_UNDONE_WORK = (Postponement.TIME, Postponement.FAILED)


class Step(NamedTuple):
    tasks: list[Task]  # all live, or all archived
    seconds: float


class Schedule:
    """The live rows of the most recently active sessions first, then archives, then what runs had to leave.

    While others wait, a step may take only half of the time that is left, so that none can starve them.
    """

    def __init__(self, store: Store, seconds: float, *, archived: bool) -> None:
        self.unread = backlog.unseen(store, archived=archived)
        self._left = {task: left for task, left in backlog.postponed(store).items() if task in self.unread}
        self._fair = seconds * _FAIR_SHARE
        last = {task for task in self._left if not self._keeps_its_place(task, seconds)}
        self._steps = deque(
            _batches({task: extent for task, extent in self.unread.items() if task not in last})
        )
        self._retries = deque(sorted(last, key=lambda task: (self._left[task].seconds, task)))

    def _keeps_its_place(self, task: Task, seconds: float) -> bool:
        left = self._left[task]
        if left.reason == Postponement.TIME:
            return seconds / 2 > left.seconds * _WORTH_A_RETRY
        return left.reason != Postponement.FAILED and self._has_grown(task)

    def _has_grown(self, task: Task) -> bool:
        return self.unread[task].last_id != self._left[task].last_row_id

    @property
    def remaining(self) -> int:
        """Sessions that are only read again, to see whether they are still held or at risk, do not count."""
        return len(
            {
                task.session_id
                for task in self.unread
                if task not in self._left or self._left[task].reason in _UNDONE_WORK or self._has_grown(task)
            }
        )

    @property
    def passed_over(self) -> tuple[str, ...]:
        too_large = (task for task, left in self._left.items() if left.reason == Postponement.TIME)
        return tuple(dict.fromkeys(task.session_id for task in too_large if task in self.unread))

    def next(self, seconds: float) -> Step | None:
        """`seconds` is what is left of the run's time."""
        if self._steps and seconds > 0:
            tasks = self._steps.popleft()
            others_wait = self._steps or len(tasks) > 1
            return Step(tasks, seconds / 2 if others_wait and seconds / 2 >= self._fair else seconds)
        while self._retries and seconds > 0:
            task = self._retries.popleft()
            if seconds > self._left[task].seconds * _WORTH_A_RETRY or self._has_grown(task):
                return Step([task], seconds)
        return None

    def done(self, step: Step) -> None:
        for task in step.tasks:
            del self.unread[task]

    def failed(self, step: Step, reason: Postponement) -> dict[Task, Postponed]:
        """Returns the task that is to blame, if that is known, with what later runs should know of it."""
        out_of_time = reason == Postponement.TIME
        if out_of_time and step.seconds < self._fair:
            return {}
        if len(step.tasks) > 1:
            self._steps.extendleft([task] for task in reversed(step.tasks))
            return {}
        [task] = step.tasks
        self._left[task] = Postponed(reason, self.unread[task].last_id, step.seconds if out_of_time else 0)
        return {task: self._left[task]}


def _batches(tasks: Mapping[Task, Extent]) -> list[list[Task]]:
    """The first task is a step of its own, so that even a short run saves it."""
    batches: list[list[Task]] = []
    rows = 0
    for task, extent in tasks.items():
        rows += extent.rows
        if len(batches) < 2 or rows > STEP_ROWS or task.archived != batches[-1][0].archived:
            batches.append([])
            rows = extent.rows
        batches[-1].append(task)
    return batches
