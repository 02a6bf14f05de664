"""What a run notes for later runs: the sessions that it has settled, and those that it had to leave."""

from hermes_dedup.planning.part import Part
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Postponement
from hermes_dedup.store.ledger import journal, seen
from hermes_dedup.store.ledger.seen import Postponed, Rows, Task


def note(planner: Planner, applied: StorePlan) -> None:
    """The cache gets only verdicts that the rules have reached on the rows as they now stand."""
    store, left = planner.store, dict[Task, Postponed | None]()
    if applied.changing:
        planner.recall_anew()
    for session in applied.sessions:
        name, live = session.session_id, session.live
        if live.healed and not live.healed.blocked:
            journal.confirm(store, name, live.healed.unchecked)
        if session.changes:
            seen.forget(store, name)
        now = planner.again(session) if session.changes else session
        for task, part in ((Task(name, Rows.LIVE), now.live), (Task(name, Rows.ARCHIVED), now.archive)):
            if part.read:
                reason = _why_left(part)
                left[task] = Postponed(reason, now.extent.last_id) if reason else None
                if part.settled:
                    planner.seen.note(task, part.before)
    seen.postpone(store, left)


def _why_left(part: Part) -> Postponement | None:
    return Postponement.AT_RISK if part.deferred else Postponement.HELD if part.obstacles else None
