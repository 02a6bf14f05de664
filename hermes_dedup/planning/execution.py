"""Carrying a plan out, inside the caller's transaction."""

from pathlib import Path

from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.results import Progress
from hermes_dedup.store.change import removal
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal


def carry_out(
    store: Store, plan: StorePlan, command: str, backup: Path | None, progress: Progress, *, redo: bool
) -> None:
    """With `redo`, the user has merged again what they had undone, so that no longer holds anything back."""
    if not plan.changing:
        return
    for session in plan.changing if redo else ():
        for archived, part in ((False, session.live), (True, session.archive)):
            if part.going and not part.held:
                journal.forget_undone(store, session.session_id, archived=archived)
    removal.remove(store, journal.Recorder(store, command, backup), plan.orders, progress)
