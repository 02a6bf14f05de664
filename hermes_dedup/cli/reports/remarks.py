"""What several commands say alike: which rows they left and why, who is in the way, and how a write ends."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from hermes_dedup.cli.reports import Context, View
from hermes_dedup.cli.reports.words import (
    CHATS,
    by_remark,
    count,
    listed,
    rounded,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import Healing, Held, Hindrance, Holder, SessionReport, Skipped, WriteResult
from hermes_dedup.store.advice import while_stopped

W = TypeVar("W", bound=WriteResult)

_HINDRANCES = {
    Hindrance.TOKENIZER: "Another version of SQLite indexed them, and this one "
    f"({sqlite3.sqlite_version}) would corrupt the search index {{name}}. To get them too, install "
    "hermes-dedup with the Python that runs Hermes, and run it again from there.",
    Hindrance.REFERENCED: "The column {name} refers to copies among them. Point it at the rows that "
    "stay, which `hermes-dedup show` names, and run again.",
    Hindrance.TURN: "They are copies, but the rest of their turn is not, and needs them.",
}
_UNPROVED = "They cannot be proved to be copies."
_SHOW_AND_UNDO = "`show SESSION` lists what was merged, and `undo --row ID` restores a row."
AT_RISK = "Hermes 0.13 to 0.16 could then lose their later messages. Update Hermes, or send /new in them."


def likely_cost(sessions: Sequence[SessionReport]) -> str:
    chats = [session for session in sessions if session.likely]
    tokens = count(rounded(sum(session.likely_tokens for session in chats)), "token")
    if len(chats) == 1:
        return f"They add about {tokens} to every request in 1 chat."
    worst = rounded(max(session.likely_tokens for session in chats))
    return f"They fill about {tokens} in {len(chats):,} chats, and add up to {worst:,} to a request."


def healed(out: Terminal, results: Sequence[Healing], verb: str, way_back: str = _SHOW_AND_UNDO) -> None:
    """`verb` is "Put back", or what a preview says in its place."""
    if back := sum(result.put_back for result in results):
        tokens = count(rounded(sum(result.tokens for result in results)), "token")
        out.say(
            f"{verb} {count(back, 'row')} (about {tokens}) that an earlier release merged. {_UNPROVED}",
            "bold",
        )
        inactive(out, sum(result.inactive for result in results))
    if likely := sum(result.likely for result in results):
        chats = listed([name for result in results for name in result.likely_in], CHATS - 1)
        out.say(f"Still merged, as likely copies: {count(likely, 'row')} in {chats}. {way_back}")
    for result in results:
        if result.unchecked:
            out.say(unchecked(result.unchecked, result.backup), "yellow")


def inactive(out: Terminal, rows: int) -> None:
    if rows:
        out.say(
            f"{rows:,} of them return as archived rows, outside the model's history: Hermes has since "
            "summarised, carried on or taken back that part of the chat."
        )


def unchecked(rows: int, backup: Path | None) -> str:
    where = f"They are in the backup {backup}." if backup else "No backup from before that run is left."
    return (
        f"{count(rows, 'row')} that an earlier release merged may be real, and cannot come back: Hermes has "
        f"since rewritten or deleted the rows that stayed. {where}"
    )


def left_alone(out: Terminal, every: Sequence[SessionReport], *, unclear: bool = True) -> None:
    """All but the likely copies that can go, which belong in a report's verdict."""
    doubts = [rows for s in every if unclear and (rows := s.doubtful - s.likely - s.likely_deferred)]
    if doubts:
        rows_in_chats = f"{count(sum(doubts), 'row')} in {count(len(doubts), 'chat')}"
        out.say(f"Unclear, and left alone: {rows_in_chats}. `review` can go through them.", "dim")
    for what, waiting in (
        ("Not merged", {s.session_id: s.duplicates * s.at_risk + s.likely_deferred for s in every}),
        ("Not put back yet, though they may be real", {s.session_id: s.unproved * s.at_risk for s in every}),
    ):
        if ids := [name for name, rows in waiting.items() if rows]:
            rows_in_chats = f"{count(sum(waiting.values()), 'row')} in {listed(ids, CHATS - 1)}"
            out.say(f"{what}: {rows_in_chats}. {AT_RISK}", "yellow")


def skipped(out: Terminal, sessions: Sequence[Skipped], verb: str = "Skipped session") -> None:
    for reason in dict.fromkeys(session.reason for session in sessions):
        ids = [session.session_id for session in sessions if session.reason == reason]
        out.say(f"{verb} {listed(ids, CHATS)}: {reason}.", "yellow")


def held(out: Terminal, entries: Sequence[Held]) -> None:
    for reason, name in dict.fromkeys((entry.reason, entry.name) for entry in entries):
        alike = [entry for entry in entries if (entry.reason, entry.name) == (reason, name)]
        chats = count(len({entry.session_id for entry in alike}), "chat")
        rows = f"{count(sum(entry.rows for entry in alike), 'row')} in {chats}"
        out.say(f"Held back: {rows}. {_HINDRANCES[reason].format(name=name)}", "yellow")


def running(holders: Mapping[Path, Sequence[Holder]]) -> str:
    in_use = [path for path, own in holders.items() if own]
    return f"Hermes seems to be running. {while_stopped(*in_use)}" if in_use else ""


def written(
    one: Callable[[Terminal, W], None],
    words: Callable[[W], Sequence[object]],
    changed: Callable[[W], object],
    *,
    opening: Callable[[Terminal, Sequence[W]], None] = lambda out, results: None,
    left: Callable[[Terminal, Sequence[W], Context], None] = lambda out, results, context: None,
    closing: Callable[[Terminal, Sequence[W], Context], None] = lambda out, results, context: None,
    recorded: Callable[[W], Mapping[str, Any]] = lambda result: {},
    skipped: Callable[[W], bool] = lambda result: False,
    **more: Any,
) -> View[W]:
    """The view of a command that writes. `one` reports a single store. `words` name no chat."""

    def is_change(result: W) -> bool:
        return bool(result.saved or result.pruned or result.file_bytes or changed(result))

    def headline(result: W) -> str:
        parts = (
            *words(result),
            result.file_bytes and f"{size(result.file_bytes.before)} to {size(result.file_bytes.after)}",
            result.pruned and f"{count(len(result.pruned), 'older backup')} deleted",
            result.held and "some held back",
            skipped(result) and "some skipped",
        )
        return ", ".join(str(part) for part in parts if part)

    def text(out: Terminal, results: Sequence[W], context: Context) -> None:
        names, home = store_names([result.path for result in results])
        if context.stores == 1:
            out.line(str(results[0].path), "dim")
            one(out, results[0])
        else:
            opening(out, results)
            if home:
                out.line(str(home), "dim")
            for result in filter(is_change, results):
                out.say(f"{names[result.path]}: {headline(result)}", indent=2, hang=2)
            if same := [names[result.path] for result in results if not is_change(result)]:
                out.say(f"Unchanged: {listed(same, 8)}.", indent=2)
        left(out, results, context)
        _ending(out, results, names)
        closing(out, results, context)

    def brief(result: W) -> str | None:
        backup = f"; backup: {result.backup}" if result.backup else ""
        return headline(result) + backup if is_change(result) or skipped(result) else None

    def record(result: W) -> dict[str, Any]:
        return {
            "outcome": headline(result),
            "backup": result.backup and str(result.backup),
            **recorded(result),
        }

    return View(text, brief, skipped=skipped, recorded=record, writes=True, **more)


def _ending(out: Terminal, results: Sequence[WriteResult], names: Mapping[Path, str]) -> None:
    """The warnings have come first."""
    held(out, [entry for result in results for entry in result.held])
    notes = [(names[r.path], note) for r in results for note in r.notes if note not in r.warnings]
    for sentence in by_remark(notes) if len(results) > 1 else (note for _, note in notes):
        out.say(sentence)
    if results[0].dry_run:
        if sentence := running({result.path: result.holders for result in results}):
            out.say(sentence, "yellow")
        out.say(
            "This was a dry run: nothing was written. To do it, stop Hermes and leave out --dry-run.", "bold"
        )
    if pruned := sum(len(result.pruned) for result in results):
        out.say(f"Deleted {count(pruned, 'older backup')}.")
    if len(results) == 1 and results[0].backup:
        out.line(f"Backup: {results[0].backup}")
    elif any(result.backup for result in results):
        out.say("Each changed store was backed up first. `hermes-dedup backups` lists the files.")
