"""`downgrade`: remove everything that hermes-dedup added. Merged rows stay merged."""

from pathlib import Path

from hermes_dedup.results import DowngradeResult, Progress, no_progress
from hermes_dedup.run import room
from hermes_dedup.run.job import Once, Receipt, Work, WriteOptions
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import history, migrate


def downgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> DowngradeResult:
    chosen = options or WriteOptions()

    def start(store: Store, progress: Progress) -> Once[DowngradeResult]:
        applied, runs = store.layout.revisions, len(history.runs(store))
        if applied:
            migrate.require_removable(store)

        def apply(backup: Path | None) -> None:
            if applied:
                progress("Removing columns and tables", 0, 0)
                migrate.remove_all(store)

        def result(receipt: Receipt) -> DowngradeResult:
            return DowngradeResult(**receipt.fields(), migrations=applied[::-1], runs_forgotten=runs)

        needed = room.to_change(store, messages.row_count(store) if store.layout.has_keys else 0)
        return Once(
            Work(
                apply=apply,
                room=needed,
                is_change=bool(applied) or chosen.vacuum,
                edits_messages=bool(applied),
                vacuum=0 if chosen.vacuum else None,
            ),
            result,
        )

    return perform(store_at(path), start, dry_run=dry_run, options=chosen, progress=progress)
