"""`show`: a conversation drawn like a diff, or all that one run removed."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import groupby, pairwise

from hermes_dedup.cli.reports import Context, View
from hermes_dedup.cli.reports.history import introduce
from hermes_dedup.cli.reports.remarks import AT_RISK
from hermes_dedup.cli.reports.words import command, count, inflation, known_as, listed, local
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.detect.row import Mark
from hermes_dedup.results import PastMerge, RemovedRow, RowState, RunResult, ShownRow, ShowResult, Verdict

_CONTEXT = 2  # rows kept on each side of a folded stretch
_IDS = 6  # of the rows that one run merged into a survivor
_ROLE_WIDTH = len("assistant")
_LEAST_TEXT = 30  # characters. With less room than this, the text gets a line of its own
_MOST_LINES = 80  # of rows. With the heading and the advice, a listing stays under 100
_SCREEN = 16  # of rows, beside a question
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
    _draw(_Lines(out, [row.id for row in result.rows], full), result.rows, result.merged)
    out.line()
    out.say("- goes, + stays and absorbs its copies, ? doubtful, ~ put back, ! held back", "dim")
    if result.session.at_risk:
        out.say(f"The copies are not merged. {AT_RISK}", "yellow")
    elif result.session.doubtful and not result.archived:
        out.say("To decide about the doubtful rows, or to merge one with its turn:")
        out.line("  " + command("review", "--session", result.session.session_id, *store))
        first = next((row.id for row in result.rows if row.verdict == Verdict.DOUBTFUL), "ID")
        out.line("  " + command("repair", "--row", first, *store))


def excerpt(out: Terminal, result: ShowResult, ids: Sequence[int]) -> None:
    """One screen of the chat: the first of these rows, with what they repeat, and a little around both."""
    places = {row.id: n for n, row in enumerate(result.rows)}
    copies = [row for row in result.rows if row.id in ids[: _SCREEN // 4]]
    wanted = {places[i] for row in copies for i in (row.id, row.copy_of) if i in places}
    around = sorted({n + step for n in wanted for step in (-1, 0, 1)}.intersection(places.values()))
    lines = _Lines(out, places, full=False, most=_SCREEN)
    for before, place in pairwise([-1, *around]):
        if place > before + 1:
            lines.note(f"  ... {count(place - before - 1, 'row')} ...", "dim")
        _row(lines, result.rows[place], absorbs=False)
    out.line(f"  All of it: {command('show', result.session.session_id, result.path, '--full')}", "dim")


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
    if session.likely and not result.archived:
        out.say(f"Likely copies: {count(session.likely, 'row')}, about {session.likely_tokens:,} tokens.")
    if session.transcript_messages is not None:
        out.say(f"Its JSONL transcript has {count(session.transcript_messages, 'message')}.")
    if result.merged:
        shown = {row.id for row in result.rows}
        moved = sum(merge.keep not in shown for merge in result.merged)
        since = f" Hermes has since archived or rewritten the survivors of {moved:,}." if moved else ""
        out.say(f"Earlier runs removed {count(len(result.merged), 'copy', 'copies')}.{since}")
    if session.unproved:
        out.say(f"`repair` puts {session.unproved:,} of them back.")


class _Lines:
    """One row on one line, or with its text below. Unless it is `full`, it stops after so many lines."""

    def __init__(self, out: Terminal, ids: Collection[int], full: bool, most: int = _MOST_LINES) -> None:
        self.full, self._out, self._left, self._day = full, out, most, ""
        self._width, self._remarks = len(str(max(ids, default=0))), set[str]()

    def _print(self, lines: Callable[[Terminal], None]) -> None:
        if self.full or self._left > 0:
            lines(self._out)
        if not self.full and self._left > 0:
            self._left -= self._out.height(lines)
            if self._left <= 0:
                self._out.say("... and perhaps more. --full shows every row.", "dim", indent=2)

    def note(self, words: str, style: str = "") -> None:
        self._print(lambda out: out.say(words, style, hang=4))

    def row(self, sign: str, style: str, row: ShownRow | RemovedRow, note: str) -> None:
        out, width = self._out, self._width
        if (day := local(row.time, "%Y-%m-%d")) and day != self._day:
            self._print(lambda out: out.line(f"{' ' * (width + 3)}{day}", "dim"))
            self._day = day
        role, text = out.fit(row.role or "", _ROLE_WIDTH), row.text or ""
        left = f"{sign} {row.id:>{width}} {local(row.time, '%H:%M:%S'):8} {role} "
        room = out.width - len(left) - max(len("platform id"), len("copy of ") + width) - 3
        if room >= _LEAST_TEXT and not self.full:
            lines = [f"{left}{out.fit(text, room)}  {note}"]
        else:
            below = text.split("\n") if self.full else [out.fit(text, out.width - 5)]
            lines = [f"{left}{note}", *(f"  | {line}" for line in below)]
        for line in lines:
            self._print(partial(Terminal.line, text=line if self.full else line.rstrip(), style=style))

    def stretch(self, sign: str, style: str, rows: Sequence[ShownRow | RemovedRow], what: str) -> None:
        start = f"{sign} {rows[0].id} to {rows[-1].id}: {count(len(rows), 'row')}, {what} "
        text = self._out.fit(rows[0].text or "", max(self._out.width - len(start) - 1, 10))
        self._print(lambda out: out.line(f"{start}{text}".rstrip(), style))

    def remark(self, words: str, topic: str = "") -> None:
        """Unless it is `full`, only the first on each topic."""
        if self.full or (topic or words) not in self._remarks:
            self._print(lambda out: out.say(f"^ {words}", "dim", indent=self._width + 3))
        self._remarks.add(topic or words)


def _draw(lines: _Lines, every: Sequence[ShownRow], past: Sequence[PastMerge]) -> None:
    merged: dict[int, list[PastMerge]] = defaultdict(list)
    for merge in past:
        merged[merge.keep].append(merge)
    for (verdict, kind, topic), group in groupby(every, lambda r: (r.verdict, r.grade or r.kind, r.topic)):
        rows = list(group)
        if verdict != Verdict.STAYS and len(rows) > 1 and not lines.full:
            lines.stretch(*_SIGNS[verdict], rows, f"{kind}, as {rows[0].copy_of} on:")
        else:
            for row in rows if lines.full else _folded(rows):
                if isinstance(row, int):
                    lines.note(f"  ... {count(row, 'row')} more ...", "dim")
                else:
                    _row(
                        lines,
                        row,
                        absorbs=row.verdict == Verdict.STAYS and (row.survivor or row.id in merged),
                    )
                    _past(lines, merged.get(row.id, ()))
        if evidence := rows[0].evidence:
            lines.remark(f"{kind}: {evidence}", topic)
        for reason, equal in Counter(row.real_because for row in rows if row.real_because).items():
            lines.remark(f"{count(equal, 'row repeats', 'rows repeat')} earlier ones for real: {reason}")


def _row(lines: _Lines, row: ShownRow, *, absorbs: bool) -> None:
    note = "platform id" if row.platform_message_id else ""
    if row.copy_of is not None:
        note = f"{'same as' if row.verdict == Verdict.DOUBTFUL else 'copy of'} {row.copy_of}"
    lines.row(*(("+", "green") if absorbs else _SIGNS[row.verdict]), row, note)


def _past(lines: _Lines, merges: Sequence[PastMerge]) -> None:
    for (run, kind), group in groupby(merges, lambda merge: (merge.run, merge.kind)):
        alike = list(group)
        ids = listed([str(merge.remove) for merge in alike], len(alike) if lines.full else _IDS)
        lines.remark(f"run {run} removed {ids}; {kind}: {alike[0].evidence}", f"{run} {kind}")


def _folded(rows: Sequence[ShownRow]) -> list[ShownRow | int]:
    """The rows to draw, with a count in place of the middle of a long stretch."""
    hidden = len(rows) - 2 * _CONTEXT
    return [*rows] if hidden <= _CONTEXT else [*rows[:_CONTEXT], hidden, *rows[-_CONTEXT:]]


def run_view(*, full: bool) -> View[RunResult]:
    def text(out: Terminal, results: Sequence[RunResult], context: Context) -> None:
        for result in results:
            _run(out, result, context.naming(result.path), full)

    return View(text)


def _run(out: Terminal, result: RunResult, store: Sequence[object], full: bool) -> None:
    out.line(str(result.path), "dim")
    removed = f"{count(result.run.removed, 'row')} from {count(result.run.sessions, 'chat')}"
    out.say(f"{introduce(result.run)}. It removed {removed}.", "bold")
    every = [row for session in result.sessions for row in session.rows]
    lines = _Lines(out, [row.id for row in every], full)
    for session in result.sessions:
        lines.note(
            f"{session.session_id}: {count(len(session.rows), 'row')}. {known_as(out, session)}", "bold"
        )
        _removed(lines, session.rows)
    if len(result.sessions) > 1:
        chat = result.sessions[0].session_id
        out.line(f"For one chat: {command('show', '--run', result.run.id, '--session', chat, *store)}")
    if first := next((row for row in every if _is_removed(row) and row.text is not None), None):
        out.say("To put a row back for good, with the rest of its turn:")
        out.line("  " + command("undo", "--row", first.id, *store))


def _is_removed(row: RemovedRow) -> bool:
    return row.state in (RowState.MERGED, RowState.STRANDED, RowState.REDONE)


def _removed(lines: _Lines, rows: Sequence[RemovedRow]) -> None:
    def why(row: RemovedRow, evidence: str) -> str:
        mark = f"; the mark is {_MARKS.get(row.mark, row.mark)}" if row.mark else ""
        lost = "; Hermes has since deleted or edited the survivor" * (row.text is None)
        return f"{row.kind}: {evidence}{mark}{'' if _is_removed(row) else '; since put back'}{lost}"

    for topic, group in groupby(rows, lambda row: why(row, row.topic)):
        alike = list(group)
        sign = _SIGNS[Verdict.GOES if _is_removed(alike[0]) else Verdict.UNDONE]
        if len(alike) > 1 and not lines.full:
            lines.stretch(*sign, alike, f"{alike[0].kind}:")
        else:
            for row in alike:
                lines.row(*sign, row, f"copy of {row.survivor}" if row.survivor else "")
        lines.remark(why(alike[0], alike[0].evidence), topic)
