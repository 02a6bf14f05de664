"""`show`: a conversation drawn like a diff, or all that one run removed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from hermes_dedup.cli.reports import Context, View
from hermes_dedup.cli.reports.history import introduce
from hermes_dedup.cli.reports.remarks import AT_RISK
from hermes_dedup.cli.reports.words import command, count, inflation, known_as, listed, local
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.detect.row import Mark
from hermes_dedup.results import PastMerge, RemovedRow, RowState, RunResult, ShownRow, ShowResult, Verdict

_CONTEXT = 3  # rows kept on each side of a folded stretch
_IDS = 6  # of the rows that one run merged into a survivor
_ROLE_WIDTH = len("assistant")
_LEAST_TEXT = 30  # characters. With less room than this, the text gets a line of its own
_RUN_ROWS = 40  # of each chat
_SIGNS = {
    Verdict.STAYS: (" ", ""),
    Verdict.GOES: ("-", "red"),
    Verdict.DOUBTFUL: ("?", "yellow"),
    Verdict.UNDONE: ("~", "blue"),
    Verdict.HELD: ("!", "yellow"),
}
_MARKS: dict[str | None, str] = {
    Mark.UID: "the same message uid",
    Mark.KEPT_TIME: "a kept timestamp",
    Mark.FINISH_REASON: "a dropped finish_reason",
    Mark.PLATFORM_ID: "the same platform id",
    Mark.PAIR: "the agent's time, and then the platform id",
    Mark.ONE_CALL: "two results for one call",
    Mark.TRIPLED: "a marked triple in the same chat",
    Mark.CODEX: "the session's record of Codex",
    Mark.CARRIED: "its place in a compaction's batch",
}


def session_view(*, full: bool) -> View[ShowResult]:
    def text(out: Terminal, results: Sequence[ShowResult], context: Context) -> None:
        for result in results:
            _show(out, result, context.naming(result.path), full)

    return View(text)


def _show(out: Terminal, result: ShowResult, store: Sequence[object], full: bool) -> None:
    out.line(str(result.path), "dim")
    _heading(out, result)
    out.line()
    _Drawing(out, result, full).draw()
    out.line()
    out.say("- goes, + stays and absorbs its copies, ? doubtful, ~ put back, ! held back", "dim")
    if result.session.at_risk:
        out.say(f"The copies are not merged. {AT_RISK}", "yellow")
    elif result.session.doubtful and not result.archived:
        first = next((row.id for row in result.rows if row.verdict == Verdict.DOUBTFUL), "ID")
        out.say("If you are sure that a doubtful row is a copy, merge it. A repeated turn goes whole:")
        out.line("  " + command("repair", "--row", first, *store))
        out.say("Or merge them all:")
        out.line(
            "  " + command("repair", "--session", result.session.session_id, "--include-doubtful", *store)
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
    if session.unproved:
        out.say(f"The next run puts {session.unproved:,} of them back.")


class _Lines:
    """One row on one line, or with its text below."""

    def __init__(self, out: Terminal, ids: Collection[int], full: bool) -> None:
        self._out, self._full, self._day = out, full, ""
        self._width = len(str(max(ids, default=0)))

    def row(self, sign: str, style: str, row: ShownRow | RemovedRow, note: str) -> None:
        out, width = self._out, self._width
        if (day := local(row.time, "%Y-%m-%d")) and day != self._day:
            out.line(f"{' ' * (width + 3)}{day}", "dim")
            self._day = day
        role, text = out.fit(row.role or "", _ROLE_WIDTH), row.text or ""
        left = f"{sign} {row.id:>{width}} {local(row.time, '%H:%M:%S'):8} {role} "
        room = out.width - len(left) - max(len("platform id"), len("copy of ") + width) - 3
        if room >= _LEAST_TEXT and not self._full:
            out.line(f"{left}{out.fit(text, room)}  {note}".rstrip(), style)
            return
        out.line(f"{left}{note}".rstrip(), style)
        for line in text.split("\n") if self._full else [out.fit(text, out.width - 5).rstrip()]:
            out.line(f"  | {line}", style)

    def remark(self, words: str) -> None:
        self._out.say(f"^ {words}", "dim", indent=self._width + 3)


class _Drawing:
    def __init__(self, out: Terminal, result: ShowResult, full: bool) -> None:
        self._out, self._rows, self._full, self._why = out, result.rows, full, ""
        self._lines = _Lines(out, [row.id for row in result.rows], full)
        self._merged: dict[int, list[PastMerge]] = defaultdict(list)
        for merge in result.merged:
            self._merged[merge.keep].append(merge)

    def draw(self) -> None:
        for (verdict, evidence), group in groupby(self._rows, lambda row: (row.verdict, row.evidence)):
            rows = list(group)
            for row in _folded(rows, self._merged) if verdict == Verdict.STAYS and not self._full else rows:
                if isinstance(row, int):
                    self._out.line(f"  ... {count(row, 'row')} without duplicates ...", "dim")
                else:
                    self._row(row)
            if evidence:
                self._lines.remark(f"{rows[0].kind}: {evidence}")
            for reason, equal in Counter(row.real_because for row in rows if row.real_because).items():
                self._lines.remark(
                    f"{count(equal, 'row repeats', 'rows repeat')} earlier ones for real: {reason}"
                )

    def _row(self, row: ShownRow) -> None:
        absorbs = row.verdict == Verdict.STAYS and (row.survivor or row.id in self._merged)
        note = "platform id" if row.platform_message_id else ""
        if row.copy_of is not None:
            note = f"{'same as' if row.verdict == Verdict.DOUBTFUL else 'copy of'} {row.copy_of}"
        self._lines.row(*(("+", "green") if absorbs else _SIGNS[row.verdict]), row, note)
        for (run, kind), group in groupby(
            self._merged.get(row.id, ()), lambda merge: (merge.run, merge.kind)
        ):
            merges = list(group)
            ids = listed([str(merge.remove) for merge in merges], _IDS)
            why = f"{kind}: {merges[0].evidence}"
            self._lines.remark(f"run {run} removed {ids}; {'likewise' if why == self._why else why}")
            self._why = why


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


def run_view(*, full: bool) -> View[RunResult]:
    def text(out: Terminal, results: Sequence[RunResult], context: Context) -> None:
        [result] = results
        out.line(str(result.path), "dim")
        out.say(f"{introduce(result.run)}. It removed {count(result.run.removed, 'row')}.", "bold")
        for session in result.sessions:
            out.line()
            out.say(
                f"{session.session_id}: {count(len(session.rows), 'row')}. {known_as(out, session)}", "bold"
            )
            _removed(out, session.rows[: None if full else _RUN_ROWS], full)
            if not full and (more := session.rows[_RUN_ROWS:]):
                out.say(f"and {len(more):,} more; --full shows them all.", "dim", indent=2)
        rows = (row for session in result.sessions for row in session.rows)
        if first := next((row for row in rows if _is_removed(row) and row.text is not None), None):
            out.line()
            out.say("To put a row back for good, with the rest of its turn:")
            out.line("  " + command("undo", "--row", first.id, *context.naming(result.path)))

    return View(text)


def _is_removed(row: RemovedRow) -> bool:
    return row.state in (RowState.MERGED, RowState.STRANDED, RowState.REDONE)


def _removed(out: Terminal, rows: Sequence[RemovedRow], full: bool) -> None:
    lines = _Lines(out, [row.id for row in rows], full)

    def why(row: RemovedRow) -> str:
        mark = f"; the mark is {_MARKS.get(row.mark, row.mark)}" if row.mark else ""
        lost = "; Hermes has since deleted or edited the survivor" * (row.text is None)
        return f"{row.kind}: {row.evidence}{mark}{'' if _is_removed(row) else '; since put back'}{lost}"

    for words, group in groupby(rows, why):
        alike = list(group)
        if alike[0].text is None and not full:
            out.say(f"- {listed([str(row.id) for row in alike], _IDS)}", "red", hang=2)
        for row in alike if alike[0].text is not None or full else ():
            sign = _SIGNS[Verdict.GOES if _is_removed(row) else Verdict.UNDONE]
            lines.row(*sign, row, f"copy of {row.survivor}" if row.survivor else "")
        lines.remark(words)
