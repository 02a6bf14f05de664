"""`downgrade`: remove everything that hermes-dedup added. Merged rows stay merged."""

from pathlib import Path

from hermes_dedup.results import DowngradeResult, Progress, no_progress
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, migrate


def downgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> DowngradeResult:
    def plan(store: Store, progress: Progress) -> Work[DowngradeResult]:
        applied = store.layout.revisions
        if applied:
            migrate.require_removable(store)

        def apply(backup: Path | None) -> DowngradeResult:
            if applied:
                progress("Removing columns and tables", 0, 0)
                migrate.remove_all(store)
            return result

        result = DowngradeResult(
            path=store.path,
            dry_run=dry_run,
            migrations=applied[::-1],
            runs_forgotten=len(journal.runs(store)),
        )
        rewritten = messages.row_count(store) if store.layout.has_keys else 0
        return Work(result, apply, room.to_change(store, rewritten), bool(applied))

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)
