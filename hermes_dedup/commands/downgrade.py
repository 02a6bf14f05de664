"""`downgrade`: remove everything that hermes-dedup added. Proved and likely copies stay merged."""

from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.batches import plan_batch, whole_batch
from hermes_dedup.planning.plan import StorePlan
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import DowngradeResult, Progress, RowState, no_progress
from hermes_dedup.run import room
from hermes_dedup.run.job import Once, Receipt, Work, WriteOptions
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.change.reinsertion import reinsert
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages, space
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import history, migrate


def downgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> DowngradeResult:
    """The journal goes too, so the rows that today's rules call real or unclear come back first."""
    chosen = options or WriteOptions()

    def start(store: Store, progress: Progress) -> Once[DowngradeResult]:
        applied, runs = store.layout.revisions, len(history.runs(store))
        if applied:
            migrate.require_removable(store)
        plan = _healing(store, progress)
        healing = plan.healing(history.remaining_backups(store))

        def apply(backup: Path | None) -> None:
            if plan.back:
                migrate.for_journal(store).apply(store)
                reinsert(store, plan.back, RowState.UNPROVED, progress)
            if applied:
                progress("Removing columns and tables", 0, 0)
                migrate.remove_all(store)

        def result(receipt: Receipt) -> DowngradeResult:
            return DowngradeResult(
                **receipt.fields(), migrations=applied[::-1], runs_forgotten=runs, healing=healing
            )

        needed = room.to_change(store, messages.row_count(store) if store.layout.has_keys else 0)
        work = Work(
            apply=apply,
            room=needed + (room.to_remove(store, plan, (), space.measure(store)) if plan.back else 0),
            is_change=bool(applied) or chosen.vacuum,
            edits_messages=bool(applied),
            vacuum=0 if chosen.vacuum else None,
        )
        return Once(work, result)

    return perform(store_at(path), start, dry_run=dry_run, options=chosen, progress=progress)


def _healing(store: Store, progress: Progress) -> StorePlan:
    request = Request(command="downgrade", live=False)
    plan = plan_batch(Planner(store, request), whole_batch(store, request), progress)
    for name, _, live, _ in plan.sessions:
        if (live.deferred and not live.healed) or (live.healed and live.healed.blocked):
            cause = (
                f"Rows of session {name} may be real, and cannot come back yet. Only the journal has them."
            )
            raise DedupError(
                ErrorCode.NOT_RESTORABLE, store.path, cause, "`hermes-dedup scan` says what to do first."
            )
    return plan
