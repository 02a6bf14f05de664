"""`reclaim`: remove the archived copies that compaction left, and give their space back."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_dedup.commands import archive, survey
from hermes_dedup.commands.archive import Sums
from hermes_dedup.detect.archive.plan import KIND
from hermes_dedup.results import (
    Change,
    Held,
    Progress,
    ReclaimedSession,
    ReclaimResult,
    Skipped,
    no_progress,
)
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.change.discard import discard
from hermes_dedup.store.change.obstacles import Obstacles
from hermes_dedup.store.change.packed import Packed
from hermes_dedup.store.file.locate import StrPath
from hermes_dedup.store.hermes import messages, triggers
from hermes_dedup.store.hermes.chats import describe
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, migrate

# With nothing to remove, the file is rewritten only if this share of it is free, as after `--no-vacuum`.
_WORTH_A_VACUUM = 0.1
_LITESTREAM = (
    "The file was not compacted, because Litestream replicates it, and that would break the replica. "
    "Hermes will use the freed space again. To compact it all the same, add --vacuum."
)


def reclaim(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    vacuum: bool | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> ReclaimResult:
    """Remove the archived copies in one store, or in these sessions of it. `vacuum` overrides `options`."""

    def plan(store: Store, progress: Progress) -> Work[ReclaimResult]:
        require_whole(store)
        sizes = survey.select_sessions(store, sessions)
        found = _find(store, sizes, progress)

        def apply(backup: Path | None) -> ReclaimResult:
            if found.plans:
                migrate.for_journal(store).apply(store)
                for session_id in found.plans:
                    journal.forget_undone(store, session_id, archived=True)
                discard(store, journal.Recorder(store, journal.RECLAIM, backup), found.plans, progress)
            return result

        total = Sums.of(found.sums)
        rows, freed = sum(sizes.values()), total.freed(store)
        result = ReclaimResult(
            path=store.path,
            dry_run=dry_run,
            rows=Change(before=rows, after=rows - total.copies),
            removed=total.copies,
            freed_bytes=freed,
            sessions=tuple(sorted(found.reports, key=lambda s: s.text_bytes.after - s.text_bytes.before)),
            skipped=tuple(found.skipped),
            held=tuple(found.held),
        )
        compact = vacuum is not False and bool(
            total.copies or store.used() < (1 - _WORTH_A_VACUUM) * store.size()
        )
        if compact and vacuum is None and store.columns("_litestream_seq"):
            compact, result = False, replace(result, notes=(_LITESTREAM,))
        needed = room.to_discard(store, total.copies, total.copy_bytes, freed)
        return Work(result, apply, needed, bool(total.copies), freed=freed, vacuum=compact)

    options = replace(options or WriteOptions(), vacuum=False)
    result = write.run(path, plan, dry_run=dry_run, options=options, progress=progress)
    return replace(result, backup_bytes=result.backup.stat().st_size) if result.backup else result


@dataclass
class _Found:
    plans: dict[str, Packed] = field(default_factory=dict)
    sums: list[Sums] = field(default_factory=list)
    reports: list[ReclaimedSession] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)


def _find(store: Store, sizes: Mapping[str, int], progress: Progress) -> _Found:
    found, obstacles = _Found(), Obstacles(store)
    for session_id in survey.counted(sizes, progress):
        if not messages.is_nameable(session_id):
            found.skipped.append(Skipped(session_id=session_id, reason=survey.UNNAMEABLE))
            continue
        _, copies, held = examined = archive.examine(store, session_id, obstacles)
        found.held += survey.held(session_id, held)
        found.sums.append(sums := examined.sums())
        if copies:
            found.plans[session_id] = Packed.of((c.keep.id, c.remove.id, KIND, c.evidence) for c in copies)
            found.reports.append(
                ReclaimedSession(
                    **describe(store, session_id),
                    rows=Change(before=sums.rows, after=sums.rows - sums.copies),
                    text_bytes=Change(before=sums.row_bytes, after=sums.row_bytes - sums.copy_bytes),
                )
            )
    if found.plans:
        triggers.require_harmless(store)
    return found
