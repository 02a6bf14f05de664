"""Going back: `undo`, its list of runs, `restore`, `backups` and `downgrade`."""

from collections.abc import Sequence
from itertools import islice

from hermes_dedup.cli.reports import Context, View, remarks
from hermes_dedup.cli.reports.words import CHATS, command, count, list_chats, listed, local, size, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import (
    Backup,
    BackupList,
    DowngradeResult,
    RestoreResult,
    Run,
    RunList,
    Starter,
    UndoResult,
    WriteResult,
)

_STARTERS: dict[str | None, str] = {
    Starter.PLUGIN: " by the plugin",
    Starter.INCREMENTAL: " --incremental",
    Starter.MANUAL: " by hand",
}
_LISTED = 8  # runs or backups, over all stores
_FORGETS = (
    "Merged copies stay merged, and no `undo` reaches them after a downgrade. Without the memory of what was "
    "merged, a later repair can take an unanswered message for a copy of its resend."
)


def _undo(out: Terminal, result: UndoResult) -> None:
    if (run := result.run) is None:
        return
    rows = f"{count(sum(result.restored.values()), 'row')} in {count(len(result.restored), 'chat')}"
    if result.row is None:
        verb = (
            ("Would undo" if result.dry_run else "Undid")
            if result.restored or result.reopened
            else "Cannot undo"
        )
        out.say(f"{verb} run {run.id} ({run.command}, {local(run.started_at)}).")
    out.say(f"{'Would restore' if result.dry_run else 'Restored'} {rows}.", "bold")
    if result.restored:
        restored = [chat for chat in run.chats if chat.session_id in result.restored]
        list_chats(out, [(chat, count(result.restored[chat.session_id], "row")) for chat in restored])
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
    if result.row is not None:
        again = " ".join(f"--row {row_id}" for row_id in result.asked)
        out.say(f"From then on, only `repair {again}` removes these rows.")
    elif result.restored and run.command != "review":
        out.say("The plugin and `upgrade` now leave these copies. `repair` and `reclaim` remove them again.")
    _compacted(out, result)


def _undone(out: Terminal, results: Sequence[UndoResult]) -> None:
    rows = count(sum(sum(result.restored.values()) for result in results), "row")
    out.say(f"{'Would restore' if results[0].dry_run else 'Restored'} {rows}.", "bold")


def _left(out: Terminal, results: Sequence[UndoResult], context: Context) -> None:
    remarks.inactive(out, sum(result.inactive for result in results))
    if reopened := sum(result.reopened for result in results):
        out.say(f"Doubtful again: {count(reopened, 'row')} that you had called real.")
    remarks.skipped(out, [session for result in results for session in result.skipped], "Not all is back in")


def _nothing_undone(results: Sequence[UndoResult]) -> DedupError | None:
    if not results or any(result.restored or result.reopened or result.asked for result in results):
        return None
    cause = (
        "Nothing could be put back." if any(result.run for result in results) else "There is nothing to undo."
    )
    return DedupError(ErrorCode.NOT_RESTORABLE, None, cause, "`hermes-dedup undo --list` shows the runs.")


def _compacted(out: Terminal, result: WriteResult) -> None:
    if result.file_bytes:
        out.say(f"The file went from {size(result.file_bytes.before)} to {size(result.file_bytes.after)}.")


def introduce(run: Run) -> str:
    how = run.command + _STARTERS.get(run.started_by, "")
    return f"Run {run.id}: {how}, {local(run.started_at)}, {_state(run)}"


def _runs(out: Terminal, results: Sequence[RunList], context: Context) -> None:
    if not (lists := [result for result in results if result.runs]):
        out.say("No run has removed rows.")
        return
    limit = max(_LISTED // len(lists), 1)
    for result in lists:
        out.line(str(result.path), "bold")
        for run in result.runs[:limit]:
            out.say(introduce(run), indent=2, hang=2)
            out.say(_deeds(run), "dim", indent=4)
        if earlier := result.runs[limit:]:
            out.say(f"and {count(len(earlier), 'earlier run')}; --json lists them all.", "dim", indent=2)
    for store, run in islice(((r.path, run) for r in lists for run in r.runs if run.removed), 1):
        out.line(f"To read one: {command('show', '--run', run.id, *context.naming(store))}")


def _deeds(run: Run) -> str:
    kinds = ", ".join(f"{rows:,} {kind}" for kind, rows in run.by_kind.items())
    chats = listed([chat.session_id for chat in run.chats], CHATS - 1)
    sentences = (
        run.removed and f"Removed {count(run.removed, 'row')} ({kinds}) from {chats}.",
        run.put_back and f"Put back {count(run.put_back, 'row')}.",
        run.kept_real and f"Kept {count(run.kept_real, 'row')} as real.",
    )
    return " ".join(sentence for sentence in sentences if sentence)


def _state(run: Run) -> str:
    if not run.standing:
        return "undone" if run.removed else "in effect"
    state = "in effect" if run.standing == run.removed else "partly undone"
    if lost := run.standing - (run.restorable or 0):
        which = f"{lost:,} of its rows cannot be put back" if run.restorable else "cannot be undone"
        return f"{which}: Hermes has deleted or edited the survivors"
    return state


def backups_view(keep: int | None, folder: str | None) -> View[BackupList]:
    where = ("--backup-dir", folder) if folder else ()
    return View(lambda out, results, context: _backups(out, results, (*context.selection, *where), keep))


def _backups(
    out: Terminal, results: Sequence[BackupList], selection: Sequence[str], keep: int | None
) -> None:
    kept, deleted = [b for r in results for b in r.backups], [b for r in results for b in r.deleted]
    if keep is not None:
        verb, stay = ("Would delete", "would stay") if results[0].dry_run else ("Deleted", "left")
        out.say(f"{verb} {_amount(deleted)}; {_amount(kept)} {stay}.", "bold")
    else:
        out.say(f"Found {_amount(kept)}.", "bold")
    lists = [result for result in results if result.backups or result.deleted]
    names, _ = store_names([result.path for result in results])
    for result in lists:
        entries = [*((b, "-") for b in result.deleted), *((b, " ") for b in result.backups)][::-1]
        limit = max(_LISTED // len(lists), 1)
        for entry, mark in entries[:limit]:
            facts = f"{local(entry.taken_at)}, {size(entry.size_bytes)}, {_taken_by(entry)}"
            out.say(f"{mark} {names[result.path]}: {facts}", hang=4)
            if mark != "-" or result.dry_run:
                out.line(f"    {entry.path}", "dim")
        if len(entries) > limit:
            out.say(f"and {len(entries) - limit:,} older; --json lists them all.", "dim", indent=2)
    if keep is None and kept:
        out.say("`undo` works without them. They keep the text of chats that you have deleted since.")
        out.line(f"To delete them: {command('backups', '--keep', 0, *selection)}")
    elif keep is not None:
        if any(entry.before_restore for entry in kept):
            out.say(
                "Only a backup from before a restore has what that took out. It goes with --before-restore."
            )
        if any(sum(not entry.before_restore for entry in result.backups) > keep for result in results):
            out.say("A backup that nothing shows to be of this store may be another's, and stays.")


def _amount(entries: Sequence[Backup]) -> str:
    return (
        f"{count(len(entries), 'backup')} ({size(sum(b.size_bytes for b in entries))})"
        if entries
        else "no backups"
    )


def _taken_by(entry: Backup) -> str:
    if entry.run:
        return f"before run {entry.run} ({entry.command})"
    verb = "restore" if entry.before_restore else entry.command
    return f"before {verb}" if verb else "of an unknown run"


def _restore(out: Terminal, result: RestoreResult) -> None:
    out.line(f"{'Would restore' if result.dry_run else 'Restored'} {result.source}", "bold green")
    if result.newer_messages is None:
        out.say(f"The store could not be read. The backup has {count(result.rows.after, 'row')}.")
    else:
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
        newer = f"{count(result.newer_messages, 'message')} that the backup lacks"
        out.say(f"{newer} will go." if result.dry_run else f"Taken out: {newer}.", "bold")
    _compacted(out, result)
    out.say("The plugin and `upgrade` leave this backup's copies. `repair` and `reclaim` remove them again.")
    if result.backup and result.newer_messages is not None:
        out.line(f"To reverse it: {command('restore', result.backup, result.path)}")


def _downgrade(out: Terminal, result: DowngradeResult) -> None:
    if result.migrations:
        out.say(
            f"{'Would remove' if result.dry_run else 'Removed'} everything that hermes-dedup added.", "bold"
        )
        out.say(f"That includes the undo history ({count(result.runs_forgotten, 'run')}). {_FORGETS}")
    else:
        out.say("hermes-dedup has added nothing to this store.")
    _compacted(out, result)


def _would(result: WriteResult) -> str:
    return "to be " * result.dry_run


RUNS = View(_runs)
UNDO = remarks.written(
    _undo,
    lambda r: [f"{sum(r.restored.values()):,} {_would(r)}restored{f' (run {r.run.id})' if r.run else ''}"],
    lambda result: result.restored or result.reopened,
    opening=_undone,
    left=_left,
    failure=_nothing_undone,
    skipped=lambda result: bool(result.skipped),
    skipping_fails=False,  # it has done all that it can
)
RESTORE = remarks.written(
    _restore, lambda r: [f"{_would(r)}restored from {r.source.name}"], lambda result: True
)
DOWNGRADE = remarks.written(
    _downgrade,
    lambda result: [f"{_would(result)}downgraded" if result.migrations else "nothing to remove"],
    lambda result: result.migrations,
    opening=lambda out, results: out.say(_FORGETS) if any(result.migrations for result in results) else None,
    left=lambda out, results, _: remarks.healed(
        out,
        [result.healing for result in results],
        "Would put back" if results[0].dry_run else "Put back",
        "After a downgrade, only a backup has them.",
    ),
)
