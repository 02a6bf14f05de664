"""`repair`, `reclaim` and `upgrade`: what went, the figures before and after, and the way back."""

from collections.abc import Sequence

from hermes_dedup.cli.reports import remarks
from hermes_dedup.cli.reports.words import CHATS, copies, count, damage, list_chats, listed, size
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.detect.archive.plan import KIND
from hermes_dedup.results import Change, Chat, ReclaimedSession, ReclaimResult, RepairResult

Removal = RepairResult | ReclaimResult


def verdict(results: Sequence[Removal]) -> str:
    archived = sum(r.by_kind.get(KIND, 0) if isinstance(r, RepairResult) else r.removed for r in results)
    dry_run = results[0].dry_run
    if removed := copies(sum(result.removed for result in results) - archived, archived):
        return f"{'Would remove' if dry_run else 'Removed'} {removed}"
    return (
        "No copies to remove"
        if not any(isinstance(r, RepairResult) and (r.remaining or r.deferred) for r in results)
        else "Nothing removed"
    )


def report(out: Terminal, result: Removal) -> None:
    kinds = result.by_kind if isinstance(result, RepairResult) else {}
    which = ", ".join(f"{rows:,} {kind}" for kind, rows in kinds.items() if kind != KIND)
    out.say(
        f"{verdict([result])}{f' ({which})' if which else ''}.", "bold green" if result.removed else "bold"
    )
    if result.removed or result.file_bytes:
        out.line()
        _before_and_after(out, result)
        out.line()
    if chats := _chats(result):
        list_chats(out, chats)
        out.line()
    if result.removed and not result.file_bytes:
        out.say(f"That frees about {size(result.freed_bytes)}. Only `reclaim` shrinks the file.")


def _before_and_after(out: Terminal, result: Removal) -> None:
    changes: dict[str, Change] = {"rows": result.rows}
    if isinstance(result, RepairResult):
        roles = {
            f"  live {role}": change
            for role, change in result.by_role.items()
            if change.before != change.after
        }
        changes |= roles | {"tokens in all chats, about": result.tokens}
    rows = [(name, f"{change.before:,}", f"{change.after:,}") for name, change in changes.items()]
    if file := result.file_bytes:
        rows.append((f"file size{', about' if result.dry_run else ''}", size(file.before), size(file.after)))
    out.table(("", "Before", "After"), rows, numbers=(1, 2))


def _chats(result: Removal) -> list[tuple[Chat, str]]:
    if isinstance(result, ReclaimResult):
        return [(session, _shrinking(session)) for session in result.sessions]
    live: dict[str, tuple[Chat, str]] = {
        s.session_id: (s, damage(s)) for s in result.sessions if s.duplicates
    }
    return [*live.values(), *((s, _shrinking(s)) for s in result.reclaimed if s.session_id not in live)]


def _shrinking(session: ReclaimedSession) -> str:
    rows, text = session.rows, session.text_bytes
    return (
        f"{rows.before:,} to {count(rows.after, 'archived row')}, {size(text.before)} to {size(text.after)}"
    )


def left(out: Terminal, results: Sequence[RepairResult], *, upgrade: bool) -> None:
    """What these runs have left, and for `upgrade` what it has installed."""
    sessions, deferred = [s for r in results for s in r.sessions], [s for r in results for s in r.deferred]
    dry_run = results[0].dry_run
    remarks.left_alone(out, sessions)
    remarks.at_risk(out, sessions, f"These chats {'would be' if dry_run else 'are now'} at risk")
    waiting = count(sum(session.duplicates for session in deferred), "duplicate row")
    remarks.at_risk(out, deferred, f"Deferred: {waiting}, since merging would put these chats at risk")
    if remaining := sum(result.remaining for result in results):
        out.say(f"{count(remaining, 'session remains', 'sessions remain')}, for the next run.")
    if too_large := [session_id for result in results for session_id in result.passed_over]:
        out.say(f"Passed over, since they did not fit in the time: {listed(too_large, CHATS)}.", "yellow")
    if upgrade:
        migrations = ", ".join(sorted({revision for result in results for revision in result.migrations}))
        keyed = f"{count(sum(result.keyed_sessions for result in results), 'session')} keyed"
        state = "would be" if dry_run and migrations else "is"
        out.say(
            f"The constraint {state} installed ({f'migrations {migrations}; ' if migrations else ''}{keyed})."
        )
