"""Archived copies: what `scan` says of them, and the report of `reclaim`."""

from rich.filesize import decimal

from hermes_dedup.cli.reports import closing
from hermes_dedup.cli.reports.words import count, list_chats
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import ReclaimedSession, ReclaimResult, ScanResult

_LISTED = 25
# A backup, a rewrite of the file and a stop of Hermes are worth this share of it, or this many bytes.
_WORTH_SHARE, _WORTH_BYTES = 0.1, 100_000_000


def worth_it(result: ScanResult) -> bool:
    return result.archive.copy_bytes > min(_WORTH_SHARE * result.size_bytes, _WORTH_BYTES)


def found(out: Terminal, result: ScanResult) -> None:
    if result.archive.copies:
        out.gap()
        out.say(
            f"{result.archive.copies:,} of {count(result.archive.rows, 'archived row')} are copies that "
            f"compaction left behind. The model does not see them, but with the search indexes they fill "
            f"about {decimal(result.archive.copy_bytes)} of {decimal(result.size_bytes)}."
        )


def reclaim(out: Terminal, result: ReclaimResult) -> None:
    if result.removed:
        copies = count(result.removed, "archived copy", "archived copies")
        out.say(f"{'Would remove' if result.dry_run else 'Removed'} {copies}.", "bold green")
        out.say(f"Rows: {result.rows.before:,} before, {result.rows.after:,} after.")
    else:
        out.say(f"No archived copies to remove; {count(result.rows.after, 'row')}.", "bold")
    if result.sessions and not out.brief:
        out.gap()
        out.say("Archived rows and their text, by session:")
        list_chats(out, [(session, _shrinking(session)) for session in result.sessions], _LISTED)
    if result.removed and not result.file_bytes:
        out.gap()
        freed = f"About {decimal(result.freed_bytes)}"
        out.say(
            f"{freed} would be freed."
            if result.dry_run
            else f"{freed} are free for Hermes to use again. The file itself shrinks only with a vacuum."
        )
    closing.skipped(out, result.skipped)
    closing.close(out, result, reversible=bool(result.removed))
    if result.backup_bytes:
        out.say(
            f"The backup still holds the old size, {decimal(result.backup_bytes)}. That space comes back "
            "only when you delete it or move it to another disk. `undo` does not need it.",
            "yellow",
        )


def _shrinking(session: ReclaimedSession) -> str:
    rows, size = session.rows, session.text_bytes
    return f"{rows.before:,} to {count(rows.after, 'row')}, {decimal(size.before)} to {decimal(size.after)}"
