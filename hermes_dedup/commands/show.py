"""`show`: one conversation with the verdict on each row, or all that one run removed."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from hermes_dedup.commands.undo import detailed, require_run
from hermes_dedup.detect.plan import why_real
from hermes_dedup.doubts import Doubt
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.kinds import about
from hermes_dedup.planning.batches import parts_to_read, select_sessions
from hermes_dedup.planning.part import Part
from hermes_dedup.planning.plan import report
from hermes_dedup.planning.request import Request
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import (
    PastMerge,
    RemovedRow,
    RunResult,
    RunSession,
    ShownRow,
    ShowResult,
    Skipped,
    Verdict,
)
from hermes_dedup.sqltext import readable
from hermes_dedup.store.advice import advising
from hermes_dedup.store.file.locate import StrPath, store_at
from hermes_dedup.store.hermes import messages
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.rows import live_rows, row_columns
from hermes_dedup.store.hermes.sessions import describe, iso_time
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.journal import Removed
from hermes_dedup.store.ledger.merges import Merges
from hermes_dedup.store.readonly import read_store

_STRUCTURED = "\0json:"
_ARCHIVED_TEXT = 200  # characters of each archived row, of which there can be gigabytes


class _Finding(NamedTuple):
    verdict: Verdict = Verdict.STAYS
    copy_of: int | None = None
    kind: str | None = None
    evidence: str | None = None
    real_because: str | None = None
    doubt: Doubt | None = None
    topic: str = ""


def show(path: StrPath, session_id: str, *, archived: bool = False, full: bool = False) -> ShowResult:
    """The live rows as `repair` sees them, or the archived ones as `reclaim` does."""
    with advising(path := store_at(path)):
        return read_store(path, lambda store: _show(store, session_id, archived, full))


def show_run(
    path: StrPath, run: int, *, sessions: Collection[str] | None = None, full: bool = False
) -> RunResult:
    """What the run with this number removed. The text comes from the survivors."""

    def read(store: Store) -> RunResult:
        [described] = detailed(store, [require_run(store, run)])
        chats = (
            RunSession(**describe(store, name), rows=_removed(store, name, run, full))
            for name in (chat.session_id for chat in described.chats)
            if sessions is None or name in sessions
        )
        return RunResult(path=store.path, run=described, sessions=tuple(chats))

    with advising(path := store_at(path)):
        return read_store(path, read)


def _show(store: Store, session_id: str, archived: bool, full: bool) -> ShowResult:
    extent = select_sessions(store, [session_id])[session_id]
    planner = Planner(store, Request(command="show", archived=archived), every_row=True)
    if isinstance(session := planner.session(session_id, extent, parts_to_read(archived)), Skipped):
        cause = f"Session {session_id} cannot be shown: {session.reason}."
        raise DedupError(ErrorCode.UNSUPPORTED, store.path, cause, "Other sessions are not affected.")
    which = f"{'NOT ' if archived else ''}{store.layout.live} AND role IS NOT 'session_meta'"
    ids = messages.row_ids(store, session_id, which)
    findings = _findings(
        session.archive if archived else session.live, dict(messages.fetch(store, "id, timestamp", ids))
    )
    if not archived:
        live = live_rows(store, row_columns(store.layout), session_id, extent.rows)
        real = why_real(live, planner.origin(session_id, extent, live), findings)
        findings |= {row_id: _Finding(real_because=reason) for row_id, reason in real.items()}
        findings |= dict.fromkeys(session.live.kept.ids, _Finding(real_because="you have said so"))
    return ShowResult(
        path=store.path,
        session=report(store, session_id, session.live),
        rows=_rows(store, ids, findings, _ARCHIVED_TEXT if archived and not full else None),
        archived=archived,
        merged=tuple(_past_merges(store, session_id, archived)),
    )


def _findings(part: Part, times: Mapping[int, object]) -> dict[int, _Finding]:
    verdicts = (
        (Verdict.DOUBTFUL, part.doubtful),
        (Verdict.UNDONE, part.undone),
        (Verdict.HELD, part.held),
        (Verdict.HELD, part.deferred.going if part.deferred else ()),
        (Verdict.GOES, part.going),
    )
    return {
        copy: _Finding(
            verdict,
            first,
            why.kind,
            _with_gap(why.evidence, {i: times.get(i) for i in (copy, first)}),
            doubt=why.doubt if verdict == Verdict.DOUBTFUL else None,
            topic=why.evidence,
        )
        for verdict, copies in verdicts
        for copy, first, why in copies
    }


def _rows(
    store: Store, ids: list[int], findings: Mapping[int, _Finding], limit: int | None
) -> tuple[ShownRow, ...]:
    survivors = {finding.copy_of for finding in findings.values() if finding.verdict == Verdict.GOES}

    def shown(record: tuple[int, object, object, object, object, object]) -> ShownRow:
        row_id, time, role, content, tool_calls, platform_id = record
        finding = findings.get(row_id, _Finding())
        return ShownRow(
            id=row_id,
            time=iso_time(time, "milliseconds"),
            role=readable(role),
            text=describe_cells(content, tool_calls)[:limit],
            platform_message_id=readable(platform_id) or None,
            survivor=row_id in survivors,
            verdict=finding.verdict,
            copy_of=finding.copy_of,
            kind=finding.kind,
            evidence=finding.evidence,
            real_because=finding.real_because,
            doubt=finding.doubt,
            grade=finding.doubt.grade if finding.doubt else None,
            topic=finding.topic,
        )

    columns = store.layout.select("id", "timestamp", "role", "content", "tool_calls", "platform_message_id")
    return tuple(messages.fetch(store, columns, ids, shown))


def _past_merges(store: Store, session_id: str, archived: bool) -> Iterator[PastMerge]:
    rows = [row for row in journal.removed(store, session_id, archived=archived) if row.stands]
    times = dict(messages.fetch(store, "id, timestamp", sorted({row.kept_id for row in rows})))
    sentences = cache(partial(journal.evidence, store))
    for row in rows:
        words = _with_own_gap(_recorded(row, sentences(row.run_id))[0], row, times.get(row.kept_id))
        yield PastMerge(run=row.run_id, keep=row.kept_id, remove=row.id, kind=row.kind, evidence=words)


def _recorded(row: Removed, sentences: Sequence[tuple[str, str | None]]) -> tuple[str, str | None]:
    """Its evidence in words, and its mark. The first release recorded only the kind."""
    return (about(row.kind).summary, None) if row.evidence is None else sentences[row.evidence]


def _with_own_gap(words: str, row: Removed, kept_at: object) -> str:
    own_time = json.loads(row.differences).get("timestamp", kept_at)
    return _with_gap(words, {row.kept_id: kept_at, row.id: own_time})


def _removed(store: Store, session_id: str, run_id: int, full: bool) -> tuple[RemovedRow, ...]:
    merges, sentences, found = Merges(store, session_id), journal.evidence(store, run_id), []
    survivor = lru_cache(maxsize=1)(merges.whole)
    for row in merges.of_run(run_id):
        cells = merges.rebuilt(row) if row.stands else merges.whole(row.id)
        text = cells and describe_cells(cells["content"], cells.get("tool_calls"))
        words, mark = _recorded(row, sentences)
        found.append(
            RemovedRow(
                id=row.id,
                role=readable(cells["role"]) if cells else None,
                time=iso_time(cells["timestamp"], "milliseconds") if cells else None,
                text=str(text)[: _ARCHIVED_TEXT if row.archived and not full else None] if cells else None,
                survivor=merges.survivor(row.kept_id),
                kind=row.kind,
                mark=mark,
                evidence=_with_own_gap(words, row, (survivor(row.kept_id) or {}).get("timestamp")),
                state=row.state,
                topic=words,
            )
        )
    return tuple(sorted(found, key=lambda row: row.id))


def describe_cells(content: object, tool_calls: object) -> str:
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
    return f"{duration(seconds)} {direction}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under 1 ms" if seconds < 0.001 else f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"
