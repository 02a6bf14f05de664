"""Going back: `undo`, its list of runs, `restore` and `downgrade`."""

from hermes_dedup.cli.reports import closing
from hermes_dedup.cli.reports.words import command, count, list_chats, local
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import DowngradeResult, RestoreResult, Run, RunList, UndoResult

_LISTED = 5


def undo(out: Terminal, result: UndoResult) -> None:
    if (run := result.run) is None:
        out.say("There is nothing to undo.")
    else:
        verb = ("Would undo" if result.dry_run else "Undid") if result.restored else "Cannot undo"
        out.say(f"{verb} run {run.id} ({run.command}, {local(run.started_at)}).")
        rows = f"{count(sum(result.restored.values()), 'row')} in {count(len(result.restored), 'session')}"
        out.say(f"{'Would restore' if result.dry_run else 'Restored'} {rows}.", "bold")
    if run and result.restored and not out.brief:
        restored = [
            (c, count(result.restored[c.session_id], "row"))
            for c in run.chats
            if c.session_id in result.restored
        ]
        list_chats(out, restored, _LISTED)
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
        if run.command != "reclaim":
            out.say("`scan` and `upgrade` now pass over these copies; `repair` merges them again.")
    closing.skipped(out, result.skipped)
    closing.close(out, result)


def runs(out: Terminal, result: RunList) -> None:
    if not result.runs:
        out.say("No run has removed rows from this store.")
    for run in result.runs:
        out.gap()
        out.line(f"Run {run.id}: {run.command}, {local(run.started_at)}, {_state(run)}", "bold")
        kinds = ", ".join(f"{rows:,} {kind}" for kind, rows in run.by_kind.items())
        removed = f"{count(run.removed, 'row')} from {count(run.sessions, 'session')}"
        out.say(f"Removed {removed}{f': {kinds}' if kinds else ''}.")
        if not out.brief:
            list_chats(out, [(chat, "") for chat in run.chats], _LISTED)
        if run.backup:
            out.line(f"Backup: {run.backup}{'' if run.backup.exists() else ' (no longer there)'}")


def _state(run: Run) -> str:
    if run.sessions_skipped == run.sessions:
        return "cannot be undone"
    if run.sessions_undone == run.sessions:
        return "undone"
    return "partly undone" if run.sessions_undone else "in effect"


def restore(out: Terminal, result: RestoreResult) -> None:
    out.line(f"{'Would restore' if result.dry_run else 'Restored'} {result.source}", "bold green")
    if result.newer_messages is None:
        out.say(f"The store could not be read. The backup has {count(result.rows.after, 'row')}.")
    else:
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
        newer = count(result.newer_messages, "newer message")
        out.say(
            f"{newer}, written since that backup, will go." if result.dry_run else f"Taken out: {newer}.",
            "bold",
        )
    out.say("If you use the plugin or another start-up step, it will merge this backup's copies again.")
    closing.close(out, result)
    if result.backup and result.newer_messages is not None:
        out.line(f"To reverse it: {command('restore', result.backup, result.path)}")


def downgrade(out: Terminal, result: DowngradeResult) -> None:
    if result.migrations:
        removed, goes = ("Would remove", "would go") if result.dry_run else ("Removed", "went")
        out.say(f"{removed} everything that hermes-dedup added.", "bold")
        out.say(
            f"The undo history ({count(result.runs_forgotten, 'run')}) and the memory of what was merged "
            f"{goes} with it. Merged rows stay merged. Without that memory, a later repair can take an "
            "unanswered message for a copy of its resend."
        )
    else:
        out.say("hermes-dedup has added nothing to this store.")
    closing.close(out, result)
