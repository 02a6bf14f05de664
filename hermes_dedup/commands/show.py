"""`show`: one conversation, with the verdict on each row and the evidence for it."""

import json
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.kinds import ABOUT
from hermes_dedup.planning.plan import select_sessions
from hermes_dedup.planning.session import Part, Planner, Scope, report
from hermes_dedup.results import PastMerge, ShownRow, ShowResult, Skipped, Verdict
from hermes_dedup.sqltext import readable
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import iso_time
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
    extent = select_sessions(store, [session_id])[session_id]
    session = Planner(store, Scope(archived=archived)).session(session_id, extent)
    if isinstance(session, Skipped):
        cause = f"Session {session_id} cannot be shown: {session.reason}."
        raise DedupError(ErrorCode.UNSUPPORTED, store.path, cause, "Other sessions are not affected.")
    which = f"{'NOT ' if archived else ''}{store.layout.live} AND role IS NOT 'session_meta'"
    ids = messages.row_ids(store, session_id, which)
    findings = _findings(
        session.archive if archived else session.live, dict(messages.fetch(store, "id, timestamp", ids))
    )
    return ShowResult(
        path=store.path,
        session=report(store, session_id, session.live),
        rows=_rows(store, ids, findings, _ARCHIVED_TEXT if archived else None),
        archived=archived,
        merged=tuple(_past_merges(store, session_id, archived)),
    )


def _findings(part: Part, times: Mapping[int, object]) -> dict[int, _Finding]:
    verdicts = {
        Verdict.DOUBTFUL: part.doubtful,
        Verdict.UNDONE: part.undone,
        Verdict.HELD: part.held,
        Verdict.GOES: part.going,
    }
    return {
        copy: _Finding(verdict, original, kind, _with_gap(words, {i: times.get(i) for i in (copy, original)}))
        for verdict, copies in verdicts.items()
        for copy, original, (kind, words) in copies
    }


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
            words = _with_gap(words, {row.kept_id: kept_at, row.id: removed_at})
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


def _with_gap(words: str, times: Mapping[int, object]) -> str:
    """`times` has those of two rows, by id."""
    return words.replace("{gap}", _gap(times[min(times)], times[max(times)]))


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
