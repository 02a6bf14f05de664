"""`repair`, `reclaim` and `upgrade`: three requests, and one job."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from hermes_dedup.planning.request import Request
from hermes_dedup.results import Progress, ReclaimResult, RepairResult, no_progress
from hermes_dedup.run.job import WriteOptions
from hermes_dedup.run.removing import Removing
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.file.locate import StrPath, store_at


def remove(
    path: StrPath,
    request: Request,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    options = options or WriteOptions()
    request = replace(request, vacuum=_compaction(request, options))
    if request.incremental and options.verify:
        raise ValueError("an incremental repair does not verify")
    invoked_at = options.invoked_at or datetime.now(UTC).isoformat(timespec="microseconds")
    start = partial(Removing, request=request, dry_run=dry_run, invoked_at=invoked_at)
    return perform(store_at(path), start, dry_run=dry_run, options=options, progress=progress)


def _compaction(request: Request, options: WriteOptions) -> bool | None:
    """The request has the last word. With none at all, reclaiming compacts the file if that is worth it."""
    if request.vacuum is not None:
        return request.vacuum
    if options.vacuum:
        return True
    return None if request.archived and not request.incremental else False


def repair(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    include_doubtful: bool = False,
    rows: Collection[int] = (),
    reclaim: bool = False,
    vacuum: bool | None = None,
    incremental: bool = False,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """Merge the duplicates in one store, or in these sessions of it, including merges that were undone.

    `rows` are doubtful rows to merge too, and by default select their sessions. `reclaim` adds the work of
    that command. `incremental` reads only what is new, and commits in steps.
    """
    request = Request(
        sessions=sessions,
        archived=reclaim,
        doubtful=include_doubtful,
        rows=rows,
        incremental=incremental,
        vacuum=vacuum,
    )
    return remove(path, request, dry_run=dry_run, options=options, progress=progress)


def reclaim(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    vacuum: bool | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> ReclaimResult:
    """Remove the archived copies in one store, or in these sessions of it, and give their space back."""
    request = Request(command="reclaim", sessions=sessions, live=False, archived=True, vacuum=vacuum)
    return ReclaimResult.of(remove(path, request, dry_run=dry_run, options=options, progress=progress))


def upgrade(
    path: StrPath,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RepairResult:
    """In one transaction: repair, migrate to head, and key every live message. Safe to run again."""
    request = Request(command="upgrade", keys=True)
    return remove(path, request, dry_run=dry_run, options=options, progress=progress)
