"""`show`: a conversation drawn like a diff."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from hermes_dedup.cli import reports
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import ShownRow, ShowResult

_CONTEXT = 3  # rows kept on each side of a folded stretch
_ROLE_WIDTH = len("assistant")
_MARKS = {"stays": (" ", ""), "goes": ("-", "red"), "doubtful": ("?", "yellow"), "undone": ("~", "blue")}


def show(out: Terminal, result: ShowResult) -> None:
    session = result.session
    out.say(f"Session {session.session_id}: {reports.inflation(session)}.")
    if session.duplicates:
        out.say(f"Merging saves about {session.tokens_saved:,} tokens per request (an estimate).")
    if session.transcript_messages is not None:
        out.say(f"Its JSONL transcript has {reports.count(session.transcript_messages, 'message')}.")
    out.line()
    id_width = max((len(str(row.id)) for row in result.rows), default=1)
    for (verdict, evidence), group in groupby(result.rows, lambda row: (row.verdict, row.evidence)):
        rows = list(group)
        for row in _folded(rows) if verdict == "stays" else rows:
            if isinstance(row, int):
                out.line(f"  ... {reports.count(row, 'row')} without duplicates ...", "dim")
            else:
                _draw(out, row, id_width)
        if evidence:
            out.say(f"^ {rows[0].kind}: {evidence}", "dim", indent=id_width + 3)
    out.line()
    out.say("- goes   + stays, and absorbs its copies   ? doubtful   ~ merge undone", "dim")
    if session.doubtful:
        out.say("If you are sure that every doubtful row is a copy:")
        out.line(
            "  "
            + reports.command("repair", "--session", session.session_id, "--include-doubtful", result.path)
        )


def _folded(rows: Sequence[ShownRow]) -> Iterator[ShownRow | int]:
    """The rows to draw, with a count in place of the middle of each long stretch that no merge touches."""
    for survivor, group in groupby(rows, lambda row: row.survivor):
        stretch = list(group)
        hidden = len(stretch) - 2 * _CONTEXT
        if survivor or hidden < _CONTEXT:
            yield from stretch
        else:
            yield from stretch[:_CONTEXT]
            yield hidden
            yield from stretch[-_CONTEXT:]


def _draw(out: Terminal, row: ShownRow, id_width: int) -> None:
    mark, style = ("+", "green") if row.survivor and row.verdict == "stays" else _MARKS[row.verdict]
    left = f"{mark} {row.id:>{id_width}} {out.fit(row.role, _ROLE_WIDTH)} "
    note = "platform id" if row.platform_message_id else ""
    if row.copy_of is not None:
        note = f"{'same as' if row.verdict == 'doubtful' else 'copy of'} {row.copy_of}"
    room = out.width - len(left) - max(len("platform id"), len("copy of ") + id_width) - 3
    out.line(f"{left}{out.fit(row.text, max(room, 10))}  {note}".rstrip(), style)
