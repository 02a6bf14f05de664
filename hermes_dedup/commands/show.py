"""`show`: one conversation, with the verdict on each row and the evidence for it."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hermes_dedup.commands import archive, survey
from hermes_dedup.detect.archive.plan import KIND
from hermes_dedup.detect.plan import Plan
from hermes_dedup.detect.row import META, Link
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.kinds import ABOUT
from hermes_dedup.results import PastMerge, ShownRow, ShowResult, Skipped, Verdict, no_progress
from hermes_dedup.sqltext import readable
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.change.obstacles import Obstacles
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.chats import iso_time
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal

_STRUCTURED = "\0json:"
_ARCHIVED_TEXT = 200  # characters of each archived row, of which there can be gigabytes
_SUMMARIES: dict[str, str] = {kind: about.summary for kind, about in ABOUT.items()}


class _Finding(NamedTuple):
    verdict: Verdict = Verdict.STAYS
    copy_of: int | None = None
    kind: str | None = None
    evidence: str | None = None


def show(path: StrPath, session_id: str, *, archived: bool = False) -> ShowResult:
    """The live rows as `repair` sees them, or the archived ones as `reclaim` does."""
    return read_store(store_at(path), lambda store: _show(store, session_id, archived))


def _show(store: Store, session_id: str, archived: bool) -> ShowResult:
    [session] = survey.examine(store, survey.select_sessions(store, [session_id]), no_progress)
    if isinstance(session, Skipped):
        cause = f"Session {session_id} cannot be shown: {session.reason}."
        raise DedupError(ErrorCode.UNSUPPORTED, store.path, cause, "Other sessions are not affected.")
    report = survey.report(store, session)
    if archived:
        found = archive.examine(store, session_id, Obstacles(store))
        ids = [row.id for row in found.rows]
        findings = {c.remove.id: _Finding(Verdict.GOES, c.keep.id, KIND, c.evidence) for c in found.copies}
    else:
        ids, findings = [row.id for row in session.live if row.role != META], _findings(session.plan)
    del session  # its text is read again, row by row, and need not be held twice
    rows = _rows(store, ids, findings, _ARCHIVED_TEXT if archived else None)
    merged = tuple(_past_merges(store, session_id, archived))
    return ShowResult(path=store.path, session=report, rows=rows, archived=archived, merged=merged)


def _findings(plan: Plan) -> dict[int, _Finding]:
    def finding(verdict: Verdict, copy_of: int, link: Link) -> _Finding:
        words = _with_gap(link.evidence.words, link.original.time, link.copy.time)
        return _Finding(verdict, copy_of, link.evidence.kind, words)

    return (
        {link.copy.id: finding(Verdict.DOUBTFUL, link.original.id, link) for link in plan.doubtful}
        | {link.copy.id: finding(Verdict.UNDONE, link.original.id, link) for link in plan.undone}
        | {r.remove.id: finding(Verdict.GOES, r.keep.id, r.link) for r in plan.removals}
    )


def _rows(
    store: Store, ids: list[int], findings: Mapping[int, _Finding], limit: int | None
) -> tuple[ShownRow, ...]:
    survivors = {finding.copy_of for finding in findings.values() if finding.verdict == Verdict.GOES}

    def shown(record: tuple[int, object, object, object, object, object]) -> ShownRow:
        row_id, time, role, content, tool_calls, platform_id = record
        return ShownRow(
            id=row_id,
            time=iso_time(time, "milliseconds"),
            role=readable(role),
            text=_describe(content, tool_calls)[:limit],
            platform_message_id=readable(platform_id) or None,
            survivor=row_id in survivors,
            **findings.get(row_id, _Finding())._asdict(),
        )

    columns = store.layout.select("id", "timestamp", "role", "content", "tool_calls", "platform_message_id")
    return tuple(messages.fetch(store, columns, ids, shown))


def _past_merges(store: Store, session_id: str, archived: bool) -> Iterator[PastMerge]:
    for entry in journal.entries(store, session_id, archived=archived):
        if entry.state == journal.State.UNDONE:
            continue
        sentences = journal.evidence(store, entry.run_id)
        times = dict(messages.fetch(store, "id, timestamp", [row.id for row in entry.kept]))
        for row in entry.removed:
            words = _SUMMARIES.get(row.kind, "") if row.evidence is None else sentences[row.evidence]
            kept_at = times.get(row.kept_id)
            removed_at = json.loads(row.differences).get("timestamp", kept_at)
            words = _with_gap(
                words, *((kept_at, removed_at) if row.kept_id < row.id else (removed_at, kept_at))
            )
            yield PastMerge(run=entry.run_id, keep=row.kept_id, remove=row.id, kind=row.kind, evidence=words)


def _describe(content: object, tool_calls: object) -> str:
    text = readable(content).removeprefix(_STRUCTURED)
    if readable(tool_calls) in ("", "[]"):
        return text
    try:
        names = ", ".join(call.get("function", call)["name"] for call in json.loads(readable(tool_calls)))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        names = "a tool"
    return f"(calls {names}) {text}".rstrip()


def _with_gap(words: str, first: object, second: object) -> str:
    return words.replace("{gap}", _gap(first, second))


def _gap(first: object, second: object) -> str:
    if not (isinstance(first, int | float) and isinstance(second, int | float)):
        return "at an unknown time"
    seconds, direction = abs(second - first), "later" if second > first else "earlier"
    if seconds == 0:
        return "with the same timestamp"
    if seconds < 0.001:
        return f"under 1 ms {direction}"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms {direction}"
    return f"{seconds:.1f} s {direction}" if seconds < 120 else f"{seconds / 60:,.0f} min {direction}"
