"""`undo`: put back the rows that the latest run merged."""

from hermes_dedup.results import Change, Progress, RunList, Skipped, UndoResult, no_progress
from hermes_dedup.store.access import write
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.change.restore import obstacle, restore
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, keying, migrate


def list_runs(path: StrPath) -> RunList:
    return read_store(store_at(path), lambda store: RunList(path=store.path, runs=journal.runs(store)))


def undo(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> UndoResult:
    def plan(store: Store) -> tuple[UndoResult, Work]:
        run = next((run for run in journal.runs(store) if not run.undone), None)
        restored, skipped = _sort_out(store, run.id) if run else ({}, [])
        before = messages.row_count(store)
        rows = Change(before=before, after=before + sum(restored.values()))

        def apply() -> None:
            if run is None:
                return
            if restored:
                migrate.for_journal(store).apply(store)
            columns = journal.columns_at(store, run.id)
            for done, session_id in enumerate(restored):
                progress("Restoring", done, len(restored))
                restore(store, journal.entry(store, session_id, run.id), columns)
            for session in skipped:
                journal.mark(store, session.session_id, run.id, journal.State.STRANDED)
            if store.layout.constraint:
                keying.key_sessions(store, restored, progress)
            if (found := messages.row_count(store)) != rows.after:
                raise check_failed(store.path, f"there would be {found} rows, not {rows.after}")

        touched = sum(
            len(messages.row_ids(store, session_id, "1")) + count for session_id, count in restored.items()
        )
        result = UndoResult(
            path=store.path, dry_run=dry_run, run=run, rows=rows, restored=restored, skipped=tuple(skipped)
        )
        return result, Work(apply, touched, bool(restored))

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)


def _sort_out(store: Store, run_id: int) -> tuple[dict[str, int], list[Skipped]]:
    """How many rows each session gets back, and the sessions that cannot get theirs."""
    restored, skipped = {}, []
    for session_id in journal.sessions_merged_by(store, run_id):
        entry = journal.entry(store, session_id, run_id)
        if reason := obstacle(store, entry):
            skipped.append(Skipped(session_id=session_id, reason=reason))
        else:
            restored[session_id] = len(entry.removed)
    return restored, skipped
