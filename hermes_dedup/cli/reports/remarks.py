"""What several commands say alike: which rows they left and why, and who is in the way."""

import sqlite3
from collections.abc import Sequence

from hermes_dedup.cli.reports.words import CHATS, command, count, listed
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import Held, Hindrance, SessionReport, Skipped

_HINDRANCES = {
    Hindrance.TOKENIZER: "Another version of SQLite indexed them, and this one "
    f"({sqlite3.sqlite_version}) would corrupt the search index {{name}}. To get them too, install "
    "hermes-dedup with the Python that runs Hermes, and run it again from there.",
    Hindrance.REFERENCED: "The foreign key {name} refers to copies among them. Point it at the rows that "
    "stay, which `hermes-dedup show` names, and run again.",
}
AT_RISK = (
    "After a merge, Hermes 0.13 to 0.16 can lose their later messages. Upgrade Hermes to 0.17 or newer, "
    "or send /new in those chats."
)


def left_alone(out: Terminal, sessions: Sequence[SessionReport]) -> None:
    if doubtful := sorted((s for s in sessions if s.doubtful), key=lambda s: -s.doubtful):
        rows = f"{count(sum(s.doubtful for s in doubtful), 'row')} in {count(len(doubtful), 'chat')}"
        look = command("show", doubtful[0].session_id)
        out.say(f"Doubtful, and left alone: {rows}, which may be real repeats. Look with `{look}`.")
    if undone := sum(session.undone for session in sessions):
        out.say(f"Not counted: {count(undone, 'row')} that `undo` put back. Only `repair` merges them again.")


def at_risk(out: Terminal, sessions: Sequence[SessionReport], title: str) -> None:
    if risky := [session.session_id for session in sessions if session.at_risk]:
        out.say(f"{title}: {listed(risky, 2 * CHATS)}. {AT_RISK}", "yellow")


def skipped(out: Terminal, sessions: Sequence[Skipped]) -> None:
    for reason in dict.fromkeys(session.reason for session in sessions):
        ids = [session.session_id for session in sessions if session.reason == reason]
        out.say(f"Skipped session {listed(ids, CHATS)}: {reason}.", "yellow")


def held(out: Terminal, entries: Sequence[Held]) -> None:
    for reason, name in dict.fromkeys((entry.reason, entry.name) for entry in entries):
        alike = [entry for entry in entries if (entry.reason, entry.name) == (reason, name)]
        chats = count(len({entry.session_id for entry in alike}), "chat")
        rows = f"{count(sum(entry.rows for entry in alike), 'row')} in {chats}"
        out.say(f"Held back: {rows}. {_HINDRANCES[reason].format(name=name)}", "yellow")


def running(out: Terminal, users: Sequence[str]) -> None:
    if users:
        out.say(
            f"Hermes seems to be running: {users[0]}. Before a command that writes, close any CLI or TUI and "
            "run `hermes gateway stop`; afterwards, run `hermes gateway start`.",
            "yellow",
        )
