"""How the report of any command ends: what it left, who is in the way, and how to go back."""

import sqlite3
from collections.abc import Sequence

from rich.filesize import decimal

from hermes_dedup.cli.reports.words import command, count
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import Held, Hindrance, Skipped, WriteResult

_HINDRANCES = {
    Hindrance.TOKENIZER: "Another version of SQLite indexed them, and this one "
    f"({sqlite3.sqlite_version}) would corrupt the search index {{name}}. To get them too, install "
    "hermes-dedup with the Python that runs Hermes, and run it again from there.",
    Hindrance.REFERENCED: "The foreign key {name} refers to copies among them. Point it at the rows that "
    "stay, which `hermes-dedup show` names, and run again.",
}


def skipped(out: Terminal, sessions: Sequence[Skipped]) -> None:
    for session in sessions:
        out.say(f"Skipped session {session.session_id}: {session.reason}.", "yellow")


def running(out: Terminal, users: Sequence[str]) -> None:
    if users:
        advice = (
            ""
            if out.brief
            else " Before a command that writes, run `hermes gateway stop` and close any CLI or TUI."
        )
        out.say(f"Hermes seems to be running: {users[0]}.{advice}", "yellow")


def close(out: Terminal, result: WriteResult, *, reversible: bool = False) -> None:
    held(out, result.held)
    if result.dry_run or result.backup or result.file_bytes or result.notes:
        out.gap()
    if result.dry_run:
        out.say("This was a dry run: nothing was written.", "bold")
    running(out, result.in_use_by)
    for note in (
        () if out.brief else result.notes[bool(result.restart) :]
    ):  # a summary gives those of all stores together
        out.say(note)
    if size := result.file_bytes:
        out.say(f"File size: {decimal(size.before)} before, {decimal(size.after)} after.")
        if size.after > size.before:
            out.say("It grew, because the journal for `undo` takes more than was freed.")
    if result.pruned:
        out.say(f"Deleted {count(len(result.pruned), 'older backup')}.")
    if result.backup:
        out.line(f"Backup: {result.backup}")
    if reversible and not result.dry_run:
        out.line(f"To reverse it: {command('undo', result.path)}")


def held(out: Terminal, entries: Sequence[Held]) -> None:
    for reason, name in dict.fromkeys((entry.reason, entry.name) for entry in entries):
        alike = [entry for entry in entries if (entry.reason, entry.name) == (reason, name)]
        rows = f"{count(sum(entry.rows for entry in alike), 'row')} in {count(len(alike), 'session')}"
        out.gap()
        out.say(f"Held back: {rows}. {_HINDRANCES[reason].format(name=name)}", "yellow")
