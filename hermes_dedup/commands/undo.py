"""`undo`: put back the rows that a run removed."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.obstacles import Obstacles, count_held
from hermes_dedup.planning.plan import select_sessions
from hermes_dedup.results import Change, Held, Progress, Run, RunList, Skipped, UndoResult, no_progress
from hermes_dedup.store.access import room, write
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.access.write import Work, WriteOptions
from hermes_dedup.store.change.reinsertion import reinsert, why_stranded
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, keying, migrate

_OTHER_SQLITE = "another version of SQLite indexed some of its messages"


def list_runs(path: StrPath, *, sessions: Collection[str] | None = None) -> RunList:
    """All runs that removed rows, or those that touched these sessions."""

    def read(store: Store) -> RunList:
        runs = [journal.detailed(store, run) for run in journal.runs(store)]
        if sessions is not None:
            runs = [run for run in runs if any(chat.session_id in sessions for chat in run.chats)]
        return RunList(path=store.path, runs=tuple(runs))

    return read_store(store_at(path), read)


def undo(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    run: int | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> UndoResult:
    """Reverse the run with this number, or else the latest; with `sessions`, only what it did to those."""

    def plan(store: Store, progress: Progress) -> Work[UndoResult]:
        standing = dict(_standing(store, sessions))
        run_id = next(iter(standing), 0) if run is None else run
        wanted = standing.pop(run_id, [])
        known = next((found for found in journal.runs(store) if found.id == run_id), None)
        if run is not None:
            _require_reversible(store, run, known, wanted)
        earlier = next((item for item in standing.items() if item[0] < run_id), None) if wanted else None
        restored, copies, stranded, held = _sort_out(store, run_id, wanted)
        before = messages.row_count(store)
        rows = Change(before=before, after=before + sum(restored.values()))

        def apply(backup: Path | None) -> UndoResult:
            if restored:
                migrate.for_journal(store).apply(store)
                reinsert(store, run_id, restored, progress)
            for session in stranded:
                journal.mark(store, session.session_id, run_id, journal.State.STRANDED)
            if store.layout.constraint:
                keying.key_sessions(store, restored, progress)
            if (found := messages.row_count(store)) != rows.after:
                raise check_failed(store.path, f"there would be {found} rows, not {rows.after}")
            return result

        waiting = [Skipped(session_id=session.session_id, reason=_OTHER_SQLITE) for session in held]
        result = UndoResult(
            path=store.path,
            dry_run=dry_run,
            run=journal.detailed(store, known) if known and wanted else None,
            rows=rows,
            restored=restored,
            skipped=(*stranded, *waiting),
            held=tuple(held),
            notes=(_still_in_effect(*earlier, named=sessions is not None),) if earlier else (),
        )
        return Work(result, apply, room.to_restore(store, copies), bool(restored))

    return write.run(path, plan, dry_run=dry_run, options=options, progress=progress)


def _standing(store: Store, sessions: Collection[str] | None) -> Iterator[tuple[int, list[str]]]:
    """The runs that are in effect in these sessions, latest first, each with those that it touched."""
    wanted = None if sessions is None else select_sessions(store, sessions)
    for run_id, merged in journal.standing(store).items():
        if chosen := [session_id for session_id in merged if wanted is None or session_id in wanted]:
            yield run_id, chosen


def _require_reversible(store: Store, run_id: int, run: Run | None, session_ids: Iterable[str]) -> None:
    if run is None:
        hint = "`hermes-dedup undo --list` shows its runs. Each store numbers its own."
        raise DedupError(ErrorCode.UNKNOWN_RUN, store.path, f"It has no run {run_id}.", hint)
    for session_id in session_ids:
        if later := journal.later_runs(store, session_id, run_id):
            cause = f"Run {later[-1]} is in the way: it has since changed the session {session_id}."
            raise DedupError(
                ErrorCode.LATER_RUN, store.path, cause, f"Undo that first, with --run {later[-1]}."
            )


def _still_in_effect(run_id: int, session_ids: list[str], *, named: bool) -> str:
    where = f" in {', '.join(session_ids)}" if named else ""
    return f"Run {run_id} is still in effect{where}. `undo --run {run_id}` reverses that too."


def _sort_out(
    store: Store, run_id: int, session_ids: Iterable[str]
) -> tuple[dict[str, int], Counter[int], list[Skipped], list[Held]]:
    """The rows that come back, by session and by survivor; then the sessions that never can, or not here."""
    restored: dict[str, int] = {}
    copies: Counter[int] = Counter()
    held: list[Held] = []
    stranded, obstacles = [], Obstacles(store)
    for session_id in session_ids:
        entry = journal.entry(store, session_id, run_id)
        if reason := why_stranded(store, entry):
            stranded.append(Skipped(session_id=session_id, reason=reason))
        elif misread := obstacles.to_indexing([row.id for row in entry.kept]):
            held += count_held(session_id, [min(misread.values())] * len(entry.removed))
        else:
            restored[session_id] = len(entry.removed)
            copies.update(row.kept_id for row in entry.removed)
    return restored, copies, stranded, held
