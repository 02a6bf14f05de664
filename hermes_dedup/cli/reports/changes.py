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
    in_chats = any(s.undone or s.likely or s.likely_deferred for r in results for s in r.sessions)
    left = any(r.remaining or r.deferred or r.held or r.kept_real or r.unanswered for r in results)
    return "Nothing removed" if in_chats or left else "No copies to remove"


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
    remarks.healed(out, [result.healing for result in results], "Would put back" if dry_run else "Put back")
    if real := sum(result.kept_real for result in results):
        out.say(f"{'Would keep' if dry_run else 'Kept'} {count(real, 'row')} as real, for good.")
    if changed := [name for result in results for name in result.unanswered]:
        out.say(
            f"An answer no longer fits its rows in {listed(changed, CHATS)}. `review` asks anew.", "yellow"
        )
    if any(r.removed and r.file_bytes and r.file_bytes.after > r.file_bytes.before for r in results):
        out.say("A small file can grow, since the journal for `undo` takes more than its copies did.")
    if again := sum(result.merged_again for result in results):
        out.say(f"`undo` had put back {again:,} of these rows. `undo --row ID` puts one back for good.")
    every = [session for result in results for session in (*result.sessions, *result.deferred)]
    if likely := sum(session.likely for session in every):
        out.say(f"Left: {copies(0, 0, likely)}. {remarks.likely_cost(every)}", "yellow")
        out.line(f"To decide about them: {command('review', *context.selection)}")
    remarks.left_alone(out, every, unclear=context.command != "review")  # which has read only some chats
    if undone := sum(session.undone for session in every):
        out.say(f"Left: {count(undone, 'row')} that you put back.")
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
        out.say(f"{still} the old size, {size(sum(taken))}. `undo` does not need that.", "yellow")
        out.line(f"Once all is well, free it: {command('backups', '--keep', 0, *context.selection)}")
    upgraded = context.command == "upgrade" and any(result.saved for result in results)
    if runs := [result for result in results if result.run_id]:
        which = (
            context.selection if len(runs) > 1 else ("--run", runs[0].run_id, *context.naming(runs[0].path))
        )
        out.line(f"To {'put the rows back' if upgraded else 'reverse it'}: {command('undo', *which)}")
    if upgraded:
        out.line(f"To remove the constraint: {command('downgrade', *context.selection)}")


def _words(result: RepairResult) -> Sequence[object]:
    would = "to be " * result.dry_run
    return (
        f"{result.removed:,} {would}removed",
        result.put_back and f"{sum(result.put_back.values()):,} {would}put back",
        result.kept_real and f"{result.kept_real:,} {would}kept as real",
        result.merged_again and f"{result.merged_again:,} of them undone before",
        result.migrations and result.constraint and f"{would}migrated",
        result.deferred and "some deferred",
        result.remaining and f"{count(result.remaining, 'session')} to go",
    )


# New keys alone are no change: most starts write some.
REPAIR = remarks.written(
    _one,
    _words,
    lambda r: r.removed or r.put_back or r.kept_real or r.remaining or (r.migrations and r.constraint),
    opening=lambda out, results: out.say(f"{_verdict(results)} in {count(len(results), 'store')}.", "bold"),
    left=_left,
    closing=_way_back,
    recorded=lambda r: {
        "remaining": r.remaining,
        "stalled": r.stalled,
        "run": r.run_id,
        "clean": not (r.removed or r.remaining or r.deferred or r.held or r.skipped),
    },
    skipped=lambda result: bool(result.skipped),
)
RECLAIM = replace(REPAIR, plain=ReclaimResult.of)
