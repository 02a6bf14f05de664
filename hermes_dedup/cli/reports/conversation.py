"""`show`: a conversation drawn like a diff."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from hermes_dedup.cli.reports.words import command, count, inflation, known_as, local
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import PastMerge, ShownRow, ShowResult, Verdict

_CONTEXT = 3  # rows kept on each side of a folded stretch
_IDS = 6  # of the rows that one run merged into a survivor
_ROLE_WIDTH = len("assistant")
_MARKS = {
    Verdict.STAYS: (" ", ""),
    Verdict.GOES: ("-", "red"),
    Verdict.DOUBTFUL: ("?", "yellow"),
    Verdict.UNDONE: ("~", "blue"),
    Verdict.HELD: ("!", "yellow"),
}


def show(out: Terminal, result: ShowResult) -> None:
    out.line(str(result.path), "dim")
    _heading(out, result)
    out.line()
    _Drawing(out, result).draw()
    out.line()
    out.say("- goes   + stays, and absorbs its copies   ? doubtful   ~ merge undone   ! held back", "dim")
    if result.session.doubtful and not result.archived:
        first = next(row.id for row in result.rows if row.verdict == Verdict.DOUBTFUL)
        out.say("If you are sure that a doubtful row is a copy, merge it. A repeated turn goes whole:")
        out.line("  " + command("repair", "--row", first, result.path))
        out.say("Or merge them all:")
        out.line(
            "  "
            + command("repair", "--session", result.session.session_id, "--include-doubtful", result.path)
        )


def _heading(out: Terminal, result: ShowResult) -> None:
    session = result.session
    if result.archived:
        rows, copies = len(result.rows), sum(row.verdict == Verdict.GOES for row in result.rows)
        out.say(f"Session {session.session_id}: {count(rows, 'archived row')}, {copies:,} of them copies.")
    else:
        out.say(f"Session {session.session_id}: {inflation(session)}.")
    if described := known_as(out, session):
        out.say(described)
    if session.duplicates and not result.archived:
        out.say(f"Merging saves about {session.tokens_saved:,} tokens per request (an estimate).")
    if session.transcript_messages is not None:
        out.say(f"Its JSONL transcript has {count(session.transcript_messages, 'message')}.")
    if result.merged:
        shown = {row.id for row in result.rows}
        moved = sum(merge.keep not in shown for merge in result.merged)
        since = f" Hermes has since archived or rewritten the survivors of {moved:,}." if moved else ""
        out.say(f"Earlier runs removed {count(len(result.merged), 'copy', 'copies')}.{since}")


class _Drawing:
    def __init__(self, out: Terminal, result: ShowResult) -> None:
        self._out = out
        self._rows = result.rows
        self._id_width = max((len(str(row.id)) for row in result.rows), default=1)
        self._day = self._why = ""
        self._merged: dict[int, list[PastMerge]] = defaultdict(list)
        for merge in result.merged:
            self._merged[merge.keep].append(merge)

    def draw(self) -> None:
        for (verdict, evidence), group in groupby(self._rows, lambda row: (row.verdict, row.evidence)):
            rows = list(group)
            for row in _folded(rows, self._merged) if verdict == Verdict.STAYS else rows:
                if isinstance(row, int):
                    self._out.line(f"  ... {count(row, 'row')} without duplicates ...", "dim")
                else:
                    self._row(row)
            if evidence:
                self._remark(f"{rows[0].kind}: {evidence}")

    def _row(self, row: ShownRow) -> None:
        out, width = self._out, self._id_width
        if (day := local(row.time, "%Y-%m-%d")) and day != self._day:
            out.line(f"{' ' * (width + 3)}{day}", "dim")
            self._day = day
        absorbs = row.verdict == Verdict.STAYS and (row.survivor or row.id in self._merged)
        mark, style = ("+", "green") if absorbs else _MARKS[row.verdict]
        left = f"{mark} {row.id:>{width}} {local(row.time, '%H:%M:%S'):8} {out.fit(row.role, _ROLE_WIDTH)} "
        note = "platform id" if row.platform_message_id else ""
        if row.copy_of is not None:
            note = f"{'same as' if row.verdict == Verdict.DOUBTFUL else 'copy of'} {row.copy_of}"
        room = out.width - len(left) - max(len("platform id"), len("copy of ") + width) - 3
        out.line(f"{left}{out.fit(row.text, max(room, 10))}  {note}".rstrip(), style)
        for (run, kind), group in groupby(
            self._merged.get(row.id, ()), lambda merge: (merge.run, merge.kind)
        ):
            merges = list(group)
            ids = ", ".join(str(merge.remove) for merge in merges[:_IDS])
            more = f" and {len(merges) - _IDS:,} more" if len(merges) > _IDS else ""
            why = f"{kind}: {merges[0].evidence}"
            self._remark(f"run {run} removed {ids}{more}; {'likewise' if why == self._why else why}")
            self._why = why

    def _remark(self, words: str) -> None:
        self._out.say(f"^ {words}", "dim", indent=self._id_width + 3)


def _folded(rows: Sequence[ShownRow], merged: Collection[int]) -> Iterator[ShownRow | int]:
    """The rows to draw, with a count in place of the middle of each long stretch that no merge touches."""
    for survivor, group in groupby(rows, lambda row: row.survivor or row.id in merged):
        stretch = list(group)
        hidden = len(stretch) - 2 * _CONTEXT
        if survivor or hidden < _CONTEXT:
            yield from stretch
        else:
            yield from stretch[:_CONTEXT]
            yield hidden
            yield from stretch[-_CONTEXT:]
