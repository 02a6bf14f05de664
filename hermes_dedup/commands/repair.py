"""`repair` and `upgrade`: merge the duplicates; `upgrade` also migrates, and keys every message."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from hermes_dedup.commands import survey
from hermes_dedup.commands.tally import Tally
from hermes_dedup.detect.memory import RULES
from hermes_dedup.results import Progress, RepairResult, no_progress
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.health import require_newest_indexed, require_whole
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, judged, keying, migrate


def repair(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    include_doubtful: bool = False,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """Merge the duplicates in one store, or in these sessions of it, including merges that were undone."""
    if include_doubtful and sessions is None:
        raise ValueError("include_doubtful needs sessions: doubtful rows are never merged store-wide")

    def plan(store: Store, progress: Progress) -> Work[RepairResult]:
        require_whole(store)
        sizes = survey.select_sessions(store, sessions)
        tally = Tally(store, dry_run)
        tally.add_all(survey.examine(store, sizes, progress, redo=True, include_doubtful=include_doubtful))
        migration = migrate.for_journal(store) if tally.plans else migrate.Migration()
        to_key = list(tally.plans) if store.layout.constraint else []

        def apply(backup: Path | None) -> RepairResult:
            migration.apply(store)
            for session_id in tally.plans.keys() - {held.session_id for held in tally.held}:
                journal.forget_undone(store, session_id)
            tally.merge("repair", backup, progress)
            keying.key_sessions(store, to_key, progress)
            return result

        rows = messages.row_count(store) if sessions is None else sum(sizes.values())
        result = tally.result(rows, migration.revisions, len(to_key), constraint=store.layout.constraint)
        return Work(
            result, apply, room.to_change(store, sum(sizes[s] for s in tally.plans)), bool(tally.plans)
        )

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)


def upgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one transaction: repair, migrate to head, and key every live message. Safe to run at every start."""

    def plan(store: Store, progress: Progress) -> Work[RepairResult]:
        require_newest_indexed(store)
        migration = migrate.for_keys(store)
        due = migration.revisions
        sizes, roles = (messages.session_sizes(store), Counter()) if due else keying.census(store)
        tally = Tally(store, dry_run, defer_at_risk=True, roles=roles)
        tally.add_all(survey.examine(store, sizes, progress))
        to_key = list(tally.judged)

        def apply(backup: Path | None) -> RepairResult:
            migration.apply(store)
            tally.merge("upgrade", backup, progress)
            keying.key_sessions(store, to_key, progress)
            judged.record(store, RULES, tally.judged)
            return result

        result = tally.result(messages.row_count(store), due, len(to_key), constraint=True)
        return Work(
            result, apply, room.to_change(store, sum(sizes[s] for s in to_key)), bool(tally.plans or due)
        )

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)
