"""`undo`: put back the rows that a run removed, for as long as their survivors are in the file."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import length_hint
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse
from hermes_dedup.planning.batches import select_sessions
from hermes_dedup.planning.obstacles import Obstacles, count_held
from hermes_dedup.results import (
    Change,
    Chat,
    Held,
    Progress,
    RowState,
    Run,
    RunList,
    Skipped,
    UndoResult,
    no_progress,
)
from hermes_dedup.run import room
from hermes_dedup.run.job import Once, Receipt, Work, WriteOptions
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.advice import advising
from hermes_dedup.store.change.reinsertion import reinsert
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages, space
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import describe
from hermes_dedup.store.hermes.space import Weight
from hermes_dedup.store.ledger import answers, history, journal, keying, migrate, seen
from hermes_dedup.store.ledger.journal import Removed
from hermes_dedup.store.ledger.merges import Merges, is_intact
from hermes_dedup.store.readonly import read_store

_OTHER_SQLITE = "another version of SQLite indexed some of its messages"
_OLD_HERMES = (
    "Hermes 0.13 to 0.16 can lose later messages where two prompts follow each other. Update it first."
)


def list_runs(path: StrPath, *, sessions: Collection[str] | None = None) -> RunList:
    """All runs that `undo` or the user may want to know of, or those that touched these sessions."""

    def read(store: Store) -> RunList:
        touched = history.sessions_by_run(store)
        runs = [
            run for run in history.runs(store) if sessions is None or set(touched[run.id]) & set(sessions)
        ]
        return RunList(path=store.path, runs=tuple(detailed(store, runs)))

    with advising(path := store_at(path)):
        return read_store(path, read)


def detailed(store: Store, runs: Sequence[Run]) -> list[Run]:
    """With their chats, and with how much of each can still be undone."""
    touched, lost, chats = history.sessions_by_run(store), Counter[int](), {}
    for session_id in {session_id for run in runs for session_id in touched[run.id]}:
        chats[session_id] = Chat(**describe(store, session_id))
        if not is_intact(store, session_id):
            merges = Merges(store, session_id)
            rows = sorted(merges.standing.values(), key=lambda row: row.kept_id)
            lost.update(row.run_id for row in rows if merges.obstacle(row))
    return [
        replace(
            run, chats=tuple(map(chats.__getitem__, touched[run.id])), restorable=run.standing - lost[run.id]
        )
        for run in runs
    ]


def require_run(store: Store, run_id: int) -> Run:
    for run in history.runs(store):
        if run.id == run_id:
            return run
    hint = "`hermes-dedup undo --list` shows its runs. Each store numbers its own."
    raise DedupError(ErrorCode.UNKNOWN_RUN, store.path, f"It has no run {run_id}.", hint)


def last_command(paths: Iterable[StrPath], *, sessions: Collection[str] | None = None) -> dict[Path, Run]:
    """The runs that the latest command made in these stores, and that `undo` has not been through.

    A store that is in use may hold a later one, and raises. One that cannot be read at all has none.
    """
    latest = {}
    for path in map(store_at, paths):
        try:
            with advising(path):
                latest[path] = read_store(path, lambda store: next(_pending(store, sessions), None))
        except StoreInUse:
            raise
        except DedupError:
            continue
    last = max((run.invoked_at for run in latest.values() if run), default=None)
    return {path: run for path, run in latest.items() if run and run.invoked_at == last}


def _pending(store: Store, sessions: Collection[str] | None) -> Iterator[Run]:
    """Latest first. A run is passed over once `undo` has said that it cannot go further, until it can."""
    touched = history.sessions_by_run(store)
    for run in history.runs(store):
        own = (Merges(store, name) for name in touched[run.id] if sessions is None or name in sessions)
        rows = ((row, merges) for merges in own for row in merges.of_run(run.id)) if run.standing else ()
        if (
            (only_put_back(run) and sessions is None)
            or any(sessions is None or name in sessions for name in answers.sessions(store, run.id))
            or any(
                row.state == RowState.MERGED or (row.stands and not merges.obstacle(row))
                for row, merges in rows
            )
        ):
            yield run


def only_put_back(run: Run) -> bool:
    return not (run.removed or run.kept_real)


@dataclass
class _Plan:
    """By session."""

    back: dict[str, list[int]] = field(default_factory=dict)
    stranded: dict[str, list[Removed]] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    held: list[Held] = field(default_factory=list)
    copies: Counter[int] = field(default_factory=Counter)  # how many each survivor gets back
    inactive: int = 0  # rows that were live, and that return archived or taken back
    pinned: dict[str, list[Removed]] = field(default_factory=dict)  # they are back, and now stay for good
    reopened: dict[str, int] = field(default_factory=dict)  # rows that the user had called real
    notes: list[str] = field(default_factory=list)

    def add(self, merges: Merges, rows: Iterable[Removed], obstacles: Obstacles) -> None:
        session_id, reasons = merges.session_id, {row: merges.obstacle(row) for row in rows if row.stands}
        if stranded := [row for row, reason in reasons.items() if reason]:
            self.stranded[session_id] = stranded
            self.skipped += (
                Skipped(session_id=session_id, reason=r) for r in dict.fromkeys(reasons.values()) if r
            )
        free = [row for row, reason in reasons.items() if not reason]
        survivors = Counter(filter(None, (merges.survivor(row.kept_id) for row in free)))
        if misread := obstacles.to_indexing(survivors):
            self.held += count_held(session_id, [min(misread.values())] * len(free))
            self.skipped.append(Skipped(session_id=session_id, reason=_OTHER_SQLITE))
        elif free:
            self.back[session_id] = [row.id for row in free]
            self.inactive += sum(not (row.archived or merges.returns_live(row)) for row in free)
            self.copies += survivors

    def weight(self, store: Store) -> Weight:
        ids = sorted(self.copies)
        sizes = messages.fetch(store, store.layout.payload, ids, lambda cells: sum(map(length_hint, cells)))
        return Weight(
            self.copies.total(), sum(size * self.copies[i] for i, size in zip(ids, sizes, strict=True))
        )


def undo(
    path: StrPath,
    *,
    sessions: Collection[str] | None = None,
    run: int | None = None,
    row: int | Collection[int] | None = None,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> UndoResult:
    """Reverse the run with this number, or else the latest; with `sessions`, only what it did to those.

    Or put back one `row`, or several, for good and with the rest of their repeated turns.
    """
    asked = tuple(dict.fromkeys(() if row is None else [row] if isinstance(row, int) else row))
    if row is not None and (not asked or run is not None or sessions is not None):
        raise ValueError("row takes at least one id, and each names its own run and session")
    chosen = options or WriteOptions()

    def start(store: Store, progress: Progress) -> Once[UndoResult]:
        plan = _Plan()
        wanted = None if sessions is None else select_sessions(store, sessions)
        target = _plan_rows(store, asked, plan) if asked else _plan_run(store, run, wanted, plan)
        is_change = bool(plan.back or plan.pinned or plan.reopened)
        if run is not None and not is_change:
            raise _not_restorable(store, f"run {run}", plan)
        if plan.back and store.layout.loses_messages:
            plan.notes.append(_OLD_HERMES)

        def apply(backup: Path | None) -> None:
            if not target:
                return
            migrate.for_journal(store).apply(store)
            reinsert(store, plan.back, RowState.PINNED if asked else RowState.UNDONE, progress)
            for state, marked in ((RowState.STRANDED, plan.stranded), (RowState.PINNED, plan.pinned)):
                for session_id, rows in marked.items():
                    journal.mark(store, session_id, rows, state)
            for session_id in plan.reopened:
                answers.forget(store, session_id, target.id)
            for session_id in (*plan.pinned, *plan.reopened):
                seen.forget(store, session_id)
            if store.layout.constraint:
                keying.key_sessions(store, plan.back, progress)
            journal.purge(store)

        before, restored = messages.row_count(store), {name: len(ids) for name, ids in plan.back.items()}
        described = detailed(store, [target])[0] if target else None

        def result(receipt: Receipt) -> UndoResult:
            return UndoResult(
                **receipt.fields(*plan.notes),
                run=described,
                row=next(iter(asked), None),
                asked=asked,
                rows=Change(before=before, after=before + sum(restored.values())),
                restored=restored,
                inactive=plan.inactive,
                reopened=sum(plan.reopened.values()),
                skipped=tuple(plan.skipped),
                held=tuple(plan.held),
            )

        work = Work(
            apply=apply,
            room=room.to_restore(store, plan.weight(store), space.measure(store)) if restored else 0,
            is_change=is_change or chosen.vacuum,
            edits_messages=bool(restored),
            vacuum=0 if chosen.vacuum else None,
        )
        return Once(work, result)

    return perform(store_at(path), start, dry_run=dry_run, options=chosen, progress=progress)


def _plan_run(
    store: Store, run_id: int | None, wanted: Mapping[str, object] | None, plan: _Plan
) -> Run | None:
    pending = _pending(store, wanted)
    if not (run := next(pending, None) if run_id is None else require_run(store, run_id)):
        return None
    if only_put_back(run):
        plan.notes.append(f"Run {run.id} only put rows back, which `undo` does not reverse.")
    obstacles = Obstacles(store)
    for session_id in history.sessions_by_run(store)[run.id]:
        if wanted is None or session_id in wanted:
            plan.add(merges := Merges(store, session_id), merges.of_run(run.id), obstacles)
    plan.reopened = {
        s: n for s, n in answers.sessions(store, run.id).items() if wanted is None or s in wanted
    }
    if plan.stranded and (backup := history.remaining_backups(store).get(run.id)):
        plan.notes.append(f"The rows that cannot come back are in the backup {backup}.")
    earlier = (other for other in pending if other.id < run.id and not only_put_back(other))
    if (plan.back or only_put_back(run)) and (other := next(earlier, None)):
        where = f" in {', '.join(wanted)}" if wanted else ""
        plan.notes.append(f"Run {other.id} is still in effect{where}. `undo --run {other.id}` reverses that.")
    return None if only_put_back(run) else run


def _plan_rows(store: Store, ids: Sequence[int], plan: _Plan) -> Run:
    """Returns the run of the first. Rows that an undo of their run has put back are only pinned."""
    by_session: dict[str, list[int]] = {}
    for row_id in ids:
        if (session_id := journal.session_of(store, row_id)) is None:
            hint = (
                "`hermes-dedup show --run N` lists the rows that a run removed. Each store numbers its own."
            )
            raise DedupError(
                ErrorCode.NOT_RESTORABLE, store.path, f"No run has removed a row {row_id}.", hint
            )
        by_session.setdefault(session_id, []).append(row_id)
    obstacles, runs = Obstacles(store), list[int]()
    for session_id, own in by_session.items():
        merges = Merges(store, session_id)
        named = list(map({row.id: row for row in merges.removed}.__getitem__, own))
        turns = list(dict.fromkeys(other for row in named for other in merges.turn(row)))
        plan.add(merges, turns, obstacles)
        if undone := [row for row in turns if row.state in (RowState.UNDONE, RowState.UNPROVED)]:
            plan.pinned[session_id] = undone
        if lost := [row for row in named if row.stands and row.id not in plan.back.get(session_id, ())]:
            raise _not_restorable(store, f"row {lost[0].id}", plan)
        runs += (row.run_id for row in named)
    if not (plan.back or plan.pinned):
        raise _not_restorable(store, f"row {ids[0]}", plan)
    return require_run(store, runs[0])


def _not_restorable(store: Store, what: str, plan: _Plan) -> DedupError:
    if not plan.skipped:
        cause, hint = f"Nothing of {what} is still removed here.", "`hermes-dedup undo --list` shows what is."
    else:
        cause = f"Nothing of {what} can be put back: {plan.skipped[0].reason}."
        hint = "A backup from before the run has those rows: `hermes-dedup backups` lists them."
        hint = "Run hermes-dedup with the Python that runs Hermes." if plan.held else hint
    return DedupError(ErrorCode.NOT_RESTORABLE, store.path, cause, hint)
