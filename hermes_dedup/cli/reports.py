"""Results as text."""

import shlex
import sqlite3
import subprocess
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from rich.filesize import decimal

from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import ABOUT, Kind
from hermes_dedup.results import (
    Change,
    DowngradeResult,
    Held,
    Hindrance,
    RepairResult,
    Run,
    RunList,
    ScanResult,
    SessionReport,
    Skipped,
    UndoResult,
    WriteResult,
)

_WORST = 10  # sessions in a scan's table
_AFFECTED = 25  # sessions in a repair's table
_HINDRANCES = {
    Hindrance.TOKENIZER: "Another version of SQLite indexed them, and this one "
    f"({sqlite3.sqlite_version}) would corrupt the search index {{name}}. To get them too, install "
    "hermes-dedup with the Python that runs Hermes, and run it again from there.",
    Hindrance.REFERENCED: "The foreign key {name} refers to copies among them. Point it at the rows that "
    "stay, which `hermes-dedup show` names, and run again.",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def inflation(session: SessionReport) -> str:
    factor = session.rows / session.messages if session.messages else 1
    return f"{count(session.rows, 'row')} for {count(session.messages, 'message')}, {factor:.1f}x"


def command(*words: object) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["hermes-dedup", *map(str, words)])


def headline(result: object) -> str:
    """A few words for the summary of many stores."""
    would = "to be " if isinstance(result, WriteResult) and result.dry_run else ""
    match result:
        case ScanResult():
            return count(result.duplicates, "duplicate")
        case RepairResult():
            return f"{result.removed:,} {would}removed" + (", some deferred" if result.deferred else "")
        case UndoResult():
            return f"{sum(result.restored.values()):,} {would}restored"
        case DowngradeResult():
            return f"{would}downgraded" if result.migrations else "nothing to remove"
        case RunList():
            return count(len(result.runs), "run")
    return ""


def scan(out: Terminal, result: ScanResult) -> None:
    schema = "" if result.schema_version is None else f"; schema {result.schema_version}"
    constraint = "installed" if result.constraint else "not installed"
    size = f"{count(result.rows, 'row')} in {count(result.session_count, 'session')}"
    out.say(f"{size}{schema}; constraint {constraint}.")
    if result.duplicates:
        out.say(f"{count(result.duplicates, 'duplicate row')} found.", "bold yellow")
        _kinds(out, result.by_kind)
        _sessions(out, result.sessions, _WORST, "Worst sessions")
    elif result.undone:
        out.say("No duplicates found, apart from merges that were undone.", "bold")
    else:
        out.say("No duplicates found.", "bold green")
    _left_alone(out, result.sessions)
    if result.archive.copies:
        out.line()
        out.say(
            f"By design: {result.archive.copies:,} of {count(result.archive.rows, 'archived row')} "
            f"({decimal(result.archive.copy_bytes)}) are copies that compaction left behind. "
            "The model does not see them, and hermes-dedup does not remove them."
        )
    _at_risk(out, result.sessions, "Once repaired, these sessions are at risk")
    _skipped(out, result.skipped)
    out.line()
    if result.duplicates:
        only = ("--session", result.sessions[0].session_id) if result.session_count == 1 else ()
        out.line(f"Next: {command('repair', '--dry-run', *only, result.path)}", "bold")
    elif not result.constraint:
        out.line(f"Next, only if you want the constraint: {command('upgrade', result.path)}")
    else:
        out.line("Nothing to do.")


def repair(out: Terminal, result: RepairResult) -> None:
    _merges(out, result)
    _at_risk(out, result.sessions, f"These sessions {'would be' if result.dry_run else 'are now'} at risk")
    _close_merge(out, result)


def upgrade(out: Terminal, result: RepairResult) -> None:
    _merges(out, result)
    waiting = count(sum(session.duplicates for session in result.deferred), "duplicate row")
    _at_risk(out, result.deferred, f"Deferred: {waiting}, since merging would put these sessions at risk")
    if result.deferred:
        out.say("The next upgrade after that merges them.")
    out.line()
    if result.migrations:
        out.say(f"{'Would migrate' if result.dry_run else 'Migrated'} to revision {result.migrations[-1]}.")
    keys = "The keys are up to date."
    if result.keyed_sessions:
        keys = f"{'Would key' if result.dry_run else 'Keyed'} {count(result.keyed_sessions, 'session')}."
    out.say(
        f"{keys} The constraint {'would be' if result.dry_run and result.migrations else 'is'} installed."
    )
    _close_merge(out, result)


def undo(out: Terminal, result: UndoResult) -> None:
    if result.run is None:
        out.say("There is nothing to undo.")
    else:
        run = result.run
        verb = ("Would undo" if result.dry_run else "Undid") if result.restored else "Cannot undo"
        out.say(f"{verb} run {run.id} ({run.command}, {run.started_at}).")
        restored = (
            f"{count(sum(result.restored.values()), 'row')} in {count(len(result.restored), 'session')}"
        )
        out.say(f"{'Would restore' if result.dry_run else 'Restored'} {restored}.", "bold")
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
    if result.restored:
        out.say("`upgrade` and `scan --check` pass over undone merges; `repair` redoes them.")
    _skipped(out, result.skipped)
    _close(out, result)


def runs(out: Terminal, result: RunList) -> None:
    if not result.runs:
        out.say("No run has merged rows in this store.")
        return
    rows = [
        (
            str(r.id),
            r.command,
            r.started_at,
            f"{r.sessions:,}",
            f"{r.removed:,}",
            _state(r),
        )
        for r in result.runs
    ]
    out.table(("Run", "Command", "Started", "Sessions", "Removed", "State"), rows, numbers=(0, 3, 4))


def _state(run: Run) -> str:
    if not run.undone:
        return "in effect"
    if run.sessions_skipped == run.sessions:
        return "cannot be undone"
    return "partly undone" if run.sessions_skipped else "undone"


def downgrade(out: Terminal, result: DowngradeResult) -> None:
    if result.migrations:
        removed, goes = ("Would remove", "would go") if result.dry_run else ("Removed", "went")
        out.say(
            f"{removed} everything that hermes-dedup added (migrations {', '.join(result.migrations)}).",
            "bold",
        )
        out.say(
            f"The undo history ({count(result.runs_forgotten, 'run')}) and the memory of what was merged "
            f"{goes} with it. Merged rows stay merged. Without that memory, a later repair can take an "
            "unanswered message for a copy of its resend."
        )
    else:
        out.say("hermes-dedup has added nothing to this store.")
    _close(out, result)


def _merges(out: Terminal, result: RepairResult) -> None:
    if not result.removed:
        out.say(
            f"Nothing {'to remove' if result.dry_run else 'removed'}; {count(result.rows.after, 'row')}.",
            "bold",
        )
    else:
        _stay_and_go(out, result.sessions)
        removed = count(result.removed, "duplicate row")
        out.say(f"{'Would remove' if result.dry_run else 'Removed'} {removed}.", "bold green")
        _kinds(out, result.by_kind)
        out.line()
        changes: dict[str, Change] = {f"live {role}": change for role, change in result.by_role.items()}
        rows = [
            (name, f"{change.before:,}", f"{change.after:,}", f"{change.before - change.after:,}")
            for name, change in (changes | {"all rows": result.rows}).items()
        ]
        out.table(("Rows", "Before", "After", "Removed"), rows, numbers=(1, 2, 3))
        _sessions(out, result.sessions, _AFFECTED, "Session", before_and_after=True)
    _left_alone(out, result.sessions)


def _stay_and_go(out: Terminal, sessions: Sequence[SessionReport]) -> None:
    for session in sessions:
        copies = defaultdict(list)
        for merge in session.merges:
            copies[merge.keep].append(str(merge.remove))
        if copies:
            out.line(f"Session {session.session_id}, by row id (stays<-go):", "dim")
            out.say("  ".join(f"{keep}<-{','.join(copies[keep])}" for keep in sorted(copies)), indent=2)
    if any(session.merges for session in sessions):
        out.line()


def _kinds(out: Terminal, by_kind: Mapping[str, int]) -> None:
    out.line()
    name_width, number_width = max(map(len, by_kind)), len(f"{max(by_kind.values()):,}")
    for kind, rows in by_kind.items():
        about = ABOUT[Kind(kind)]
        left = f"  {rows:>{number_width},}  {kind:<{name_width}}  "
        out.line(left + about.summary)
        if about.report:
            fixed = f", fixed in {about.fixed_in}" if about.fixed_in else ""
            out.line(" " * len(left) + about.report + fixed, "dim")


def _sessions(
    out: Terminal,
    sessions: Sequence[SessionReport],
    limit: int,
    title: str,
    *,
    before_and_after: bool = False,
) -> None:
    affected = [session for session in sessions if session.duplicates]
    shown = affected[:limit]
    header = [title, *(("Before", "After") if before_and_after else ("Inflation",)), "Tokens"]
    rows = [
        [
            s.session_id,
            *((f"{s.rows:,}", f"{s.messages:,}") if before_and_after else (inflation(s),)),
            f"{s.tokens_saved:,}",
        ]
        for s in shown
    ]
    tokens = sum(session.tokens_saved for session in affected)
    legend = f"Tokens: an estimate of the context saved per request ({tokens:,} in all)."
    if any(session.transcript_messages is not None for session in shown):
        header.append("JSONL")
        for row, session in zip(rows, shown, strict=True):
            row.append("-" if session.transcript_messages is None else f"{session.transcript_messages:,}")
        legend += " JSONL: messages in the transcript file, which can have gaps or copies of its own."
    out.line()
    out.table(header, rows, numbers=range(1 if before_and_after else 2, len(header)))
    if len(affected) > limit:
        out.say(f"and {len(affected) - limit:,} more; --json lists them all.", indent=2)
    out.say(legend, "dim", indent=2)


def _left_alone(out: Terminal, sessions: Sequence[SessionReport]) -> None:
    if doubtful := sorted((s for s in sessions if s.doubtful), key=lambda s: -s.doubtful):
        out.line()
        out.say(
            f"Doubtful, and left alone: {count(sum(s.doubtful for s in doubtful), 'row')} in "
            f"{count(len(doubtful), 'session')}. The file shows neither a copy nor a real repeat. "
            "Look with `hermes-dedup show SESSION`:"
        )
        for session in doubtful[:_WORST]:
            out.line(f"  {session.session_id} ({count(session.doubtful, 'row')})")
        if len(doubtful) > _WORST:
            out.line(f"  and {len(doubtful) - _WORST:,} more; --json lists them all.")
    if undone := sum(session.undone for session in sessions):
        out.line()
        out.say(f"Not counted: {count(undone, 'row')} that `undo` put back. Only `repair` merges them again.")


def _at_risk(out: Terminal, sessions: Sequence[SessionReport], title: str) -> None:
    if risky := [session for session in sessions if session.at_risk]:
        out.line()
        out.say(f"{title}:", "bold yellow")
        for session in risky:
            out.line(f"  {session.session_id}")
        out.say(
            "After a merge, Hermes 0.13 to 0.16 can lose their later messages. Upgrade Hermes to 0.17 "
            "or newer, or send /new in those chats."
        )


def _skipped(out: Terminal, skipped: Sequence[Skipped]) -> None:
    for session in skipped:
        out.say(f"Skipped session {session.session_id}: {session.reason}.", "yellow")


def _close_merge(out: Terminal, result: RepairResult) -> None:
    _skipped(out, result.skipped)
    _close(out, result)
    if result.removed and not result.dry_run:
        out.line(f"To reverse it: {command('undo', result.path)}")


def _held(out: Terminal, held: Sequence[Held]) -> None:
    for reason, name in dict.fromkeys((entry.reason, entry.name) for entry in held):
        alike = [entry for entry in held if (entry.reason, entry.name) == (reason, name)]
        rows = f"{count(sum(entry.rows for entry in alike), 'row')} in {count(len(alike), 'session')}"
        out.line()
        out.say(f"Held back: {rows}. {_HINDRANCES[reason].format(name=name)}", "yellow")


def _close(out: Terminal, result: WriteResult) -> None:
    _held(out, result.held)
    if result.dry_run or result.backup or result.file_bytes or result.notes:
        out.line()
    if result.dry_run:
        out.say("This was a dry run: nothing was written.", "bold")
    for note in result.notes:
        out.say(note)
    if size := result.file_bytes:
        out.say(f"File size: {decimal(size.before)} before, {decimal(size.after)} after.")
    if result.backup:
        out.line(f"Backup: {result.backup}")
