"""`repair`, `reclaim` and `upgrade`: what went, the figures before and after, and the way back."""

from collections.abc import Sequence
from dataclasses import replace

from hermes_dedup.cli.reports import Context, remarks
from hermes_dedup.cli.reports.words import (
    CHATS,
    command,
    copies,
    count,
    damage,
    list_chats,
    listed,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import ARCHIVED
from hermes_dedup.results import Change, Chat, ReclaimedSession, ReclaimResult, RepairResult


def _verdict(results: Sequence[RepairResult]) -> str:
    archived = sum(result.by_kind.get(ARCHIVED, 0) for result in results)
    if removed := copies(sum(result.removed for result in results) - archived, archived):
        return f"{'Would remove' if results[0].dry_run else 'Removed'} {removed}"
    return "Nothing removed" if any(r.remaining or r.deferred for r in results) else "No copies to remove"


def _one(out: Terminal, result: RepairResult) -> None:
    which = ", ".join(f"{rows:,} {kind}" for kind, rows in result.by_kind.items() if kind != ARCHIVED)
    out.say(
        f"{_verdict([result])}{f' ({which})' if which else ''}.", "bold green" if result.removed else "bold"
    )
    if result.removed or result.file_bytes:
        out.line()
        _before_and_after(out, result)
        out.line()
    if chats := _chats(result):
        list_chats(out, [(chat, remark) for _, chat, remark in chats])
        out.line()
    if result.removed and not result.file_bytes:
        out.say(f"That frees about {size(result.freed_bytes)}. Only `reclaim` shrinks the file.")


def _before_and_after(out: Terminal, result: RepairResult) -> None:
    changes: dict[str, Change] = {f"  live {role}": change for role, change in result.by_role.items()}
    changes["tokens in all chats, about"] = result.tokens
    changes = {"rows": result.rows} | {name: c for name, c in changes.items() if c.before != c.after}
    rows = [(name, f"{change.before:,}", f"{change.after:,}") for name, change in changes.items()]
    if file := result.file_bytes:
        rows.append((f"file size{', about' if result.dry_run else ''}", size(file.before), size(file.after)))
    out.table(("", "Before", "After"), rows, numbers=(1, 2))


def _chats(result: RepairResult) -> list[tuple[tuple[int, int], Chat, str]]:
    """Each behind its rank: those that lose live rows come first."""
    live = {s.session_id: ((0, -s.duplicates), s, damage(s)) for s in result.sessions if s.duplicates}
    archived = (s for s in result.reclaimed if s.session_id not in live)
    return [
        *live.values(),
        *(((1, s.text_bytes.after - s.text_bytes.before), s, _shrinking(s)) for s in archived),
    ]


def _shrinking(session: ReclaimedSession) -> str:
    rows, text = session.rows, session.text_bytes
    return (
        f"{rows.before:,} to {count(rows.after, 'archived row')}, {size(text.before)} to {size(text.after)}"
    )


def _left(out: Terminal, results: Sequence[RepairResult], context: Context) -> None:
    """What else these runs did, what they have left, and for `upgrade` what it has installed."""
    dry_run, (names, _) = results[0].dry_run, store_names([result.path for result in results])
    if dry_run and context.stores > 1:
        chats = [
            (rank, chat, f"{words} in {names[r.path]}") for r in results for rank, chat, words in _chats(r)
        ]
        if chats:
            out.say("Chats that would lose most:", "bold")
            list_chats(out, [(chat, words) for _, chat, words in sorted(chats, key=lambda entry: entry[0])])
    if back := [rows for result in results for rows in result.put_back.values()]:
        verb, rows = (
            "Would put" if dry_run else "Put",
            f"{count(sum(back), 'row')} in {count(len(back), 'chat')}",
        )
        out.say(f"{verb} back {rows}, which an earlier release should not have merged.", "bold")
    if any(r.removed and r.file_bytes and r.file_bytes.after > r.file_bytes.before for r in results):
        out.say("A small file can grow, since the journal for `undo` takes more than its copies did.")
    if again := sum(result.merged_again for result in results):
        out.say(f"`undo` had put back {again:,} of these rows. `undo --row ID` puts one back for good.")
    remarks.left_alone(
        out, {result.path: (*result.sessions, *result.deferred) for result in results}, context
    )
    remarks.skipped(out, [session for result in results for session in result.skipped])
    if remaining := sum(result.remaining for result in results):
        out.say(f"{count(remaining, 'session remains', 'sessions remain')}, for the next run.")
    if too_large := [session_id for result in results for session_id in result.passed_over]:
        out.say(f"Passed over, since they did not fit in the time: {listed(too_large, CHATS)}.", "yellow")
    if context.command == "upgrade":
        state = "would be" if dry_run and any(result.migrations for result in results) else "is"
        keyed = count(sum(result.keyed_sessions for result in results), "session")
        out.say(f"The constraint {state} installed ({keyed} keyed).")


def _way_back(out: Terminal, results: Sequence[RepairResult], context: Context) -> None:
    if taken := [result.backup_bytes for result in results if result.backup_bytes and result.file_bytes]:
        still = "The backup still holds" if len(taken) == 1 else "The backups still hold"
        out.say(f"{still} the old size, {size(sum(taken))}. `undo` needs no backup.", "yellow")
        out.line(f"Once all is well, free it: {command('backups', '--keep', 0, *context.selection)}")
    if runs := [result for result in results if result.run_id]:
        which = (
            context.selection if len(runs) > 1 else ("--run", runs[0].run_id, *context.naming(runs[0].path))
        )
        out.line(f"To reverse it: {command('undo', *which)}")


def _words(result: RepairResult) -> Sequence[object]:
    would = "to be " * result.dry_run
    return (
        f"{result.removed:,} {would}removed",
        result.put_back and f"{sum(result.put_back.values()):,} {would}put back",
        result.merged_again and f"{result.merged_again:,} of them undone before",
        result.migrations and result.constraint and f"{would}migrated",
        result.deferred and "some deferred",
        result.remaining and f"{count(result.remaining, 'session')} to go",
    )


# New keys alone are no change: most starts write some.
REPAIR = remarks.written(
    _one,
    _words,
    lambda r: r.removed or r.put_back or r.remaining or (r.migrations and r.constraint),
    opening=lambda out, results: out.say(f"{_verdict(results)} in {count(len(results), 'store')}.", "bold"),
    left=_left,
    closing=_way_back,
    recorded=lambda r: {
        "remaining": r.remaining,
        "stalled": bool(r.remaining and not (r.judged or r.passed_over or r.skipped)),
        "run": r.run_id,
        "clean": not (r.removed or r.remaining or r.deferred or r.held or r.skipped),
    },
    skipped=lambda result: bool(result.skipped),
)
RECLAIM = replace(REPAIR, plain=ReclaimResult.of)
