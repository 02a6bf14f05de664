"""`show`: one conversation, with the verdict on each row and the evidence for it."""

import json
from collections.abc import Iterator

from hermes_dedup.commands import survey
from hermes_dedup.detect.plan import Plan
from hermes_dedup.detect.row import META, Link, Row
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import ShownRow, ShowResult, Skipped, Verdict, no_progress
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes.layout import Store

_STRUCTURED = "\0json:"


def show(path: StrPath, session_id: str) -> ShowResult:
    return read_store(store_at(path), lambda store: _show(store, session_id))


def _show(store: Store, session_id: str) -> ShowResult:
    [session] = survey.examine(store, survey.select_sessions(store, [session_id]), no_progress)
    if isinstance(session, Skipped):
        cause = f"Session {session_id} cannot be shown: {session.reason}."
        raise DedupError(ErrorCode.UNSUPPORTED, store.path, cause, "Other sessions are not affected.")
    rows = tuple(_verdicts(session.live, session.plan))
    return ShowResult(path=store.path, session=survey.report(store, session), rows=rows)


def _verdicts(live: list[Row], plan: Plan) -> Iterator[ShownRow]:
    findings = {link.copy.id: (Verdict.DOUBTFUL, link.original.id, link) for link in plan.doubtful}
    findings |= {link.copy.id: (Verdict.UNDONE, link.original.id, link) for link in plan.undone}
    findings |= {remove.id: (Verdict.GOES, keep.id, link) for remove, keep, link in plan.removals}
    survivors = {removal.keep.id for removal in plan.removals}
    for row in live:
        if row.role == META:
            continue
        verdict, copy_of, link = findings.get(row.id, (Verdict.STAYS, None, None))
        yield ShownRow(
            id=row.id,
            role=_text(row.role),
            text=_describe(row),
            platform_message_id=_text(row.platform_id) or None,
            verdict=verdict,
            survivor=row.id in survivors,
            copy_of=copy_of,
            kind=link.evidence.kind.value if link else None,
            evidence=link.evidence.words.format(gap=_gap(link)) if link else None,
        )


def _text(cell: object) -> str:
    return "" if cell is None else as_bytes(cell).decode("utf-8", "replace")


def _describe(row: Row) -> str:
    text = _text(row.content).removeprefix(_STRUCTURED)
    if not row.is_call:
        return text
    try:
        names = ", ".join(call.get("function", call)["name"] for call in json.loads(_text(row.tool_calls)))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        names = "a tool"
    return f"(calls {names}) {text}".rstrip()


def _gap(link: Link) -> str:
    first, second = link.original.time, link.copy.time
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
