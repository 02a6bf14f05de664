"""Reading and planning sessions one by one. Every command sees the store through this."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from hermes_dedup.detect.plan import Plan
from hermes_dedup.detect.row import META, Row
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.live import Judge
from hermes_dedup.results import Held, Merge, Progress, SessionReport, Skipped
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.change.obstacles import Obstacle
from hermes_dedup.store.hermes import fragile, messages
from hermes_dedup.store.hermes.chats import describe
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.transcript import transcript_messages

# A session is planned in memory. The largest ever reported had 189,000 rows, 81 of them live.
MAX_LIVE_ROWS = 500_000
GC_THRESHOLD = 100_000  # rows form no cycles, so looking for them every 700 objects is wasted time
_BYTES_PER_TOKEN = 4
UNNAMEABLE = "its id is not valid UTF-8"


@dataclass(frozen=True)
class Examined:
    session_id: str
    live: list[Row]
    plan: Plan

    @property
    def noteworthy(self) -> bool:
        return bool(self.plan.removals or self.plan.doubtful or self.plan.undone)


def select_sessions(store: Store, wanted: Collection[str] | None) -> dict[str, int]:
    """The sizes of the `wanted` sessions, or of all."""
    if isinstance(wanted, str):
        raise TypeError("sessions takes a collection of ids, not one string")
    sizes = messages.session_sizes(store)
    if wanted is None:
        return sizes
    for session_id in wanted:
        if session_id not in sizes:
            raise unknown_session(store.path, session_id)
    return {session_id: sizes[session_id] for session_id in wanted}


def unknown_session(path: os.PathLike[str] | None, session_id: str) -> DedupError:
    hint = "`hermes-dedup scan` lists the affected sessions, and `hermes sessions list` all of them."
    return DedupError(
        ErrorCode.UNKNOWN_SESSION, path, f"No session with messages matches {session_id!r}.", hint
    )


def counted(sizes: Mapping[str, int], progress: Progress) -> Iterator[str]:
    done, total = 0, sum(sizes.values())
    for session_id, size in sizes.items():
        progress("Reading sessions", done, total)
        done += size
        yield session_id


def examine(
    store: Store,
    sizes: Mapping[str, int],
    progress: Progress,
    *,
    redo: bool = False,
    include_doubtful: bool = False,
) -> Iterator[Examined | Skipped]:
    judge = Judge(store)
    for session_id in counted(sizes, progress):
        size = sizes[session_id]
        if reason := _refusal(store, session_id, size):
            yield Skipped(session_id=session_id, reason=reason)
        else:
            yield Examined(session_id, *judge.session(session_id, size, redo=redo, doubtful=include_doubtful))


def _refusal(store: Store, session_id: str, size: int) -> str | None:
    if not messages.is_nameable(session_id):
        return UNNAMEABLE
    if (
        size > MAX_LIVE_ROWS
        and (live := len(messages.row_ids(store, session_id, store.layout.live))) > MAX_LIVE_ROWS
    ):
        return (
            f"it has {live:,} live rows, and the limit is {MAX_LIVE_ROWS:,}; export and delete it in Hermes"
        )
    return None


def report(store: Store, session: Examined, *, with_merges: bool = False) -> SessionReport:
    removals = session.plan.removals
    rows = sum(row.role != META for row in session.live)
    sent = (
        cell for removal in removals for cell in (removal.remove.content, removal.remove.tool_calls) if cell
    )
    return SessionReport(
        **describe(store, session.session_id),
        rows=rows,
        messages=rows - len(removals),
        by_kind=dict(Counter(removal.link.evidence.kind.value for removal in removals)),
        doubtful=len(session.plan.doubtful),
        undone=len(session.plan.undone),
        tokens_saved=-(-sum(len(as_bytes(cell)) for cell in sent) // _BYTES_PER_TOKEN),
        transcript_messages=transcript_messages(store.path, session.session_id),
        at_risk=bool(removals) and fragile.at_risk(store, session.session_id, _roles_left(session)),
        merges=tuple(
            Merge(keep=keep.id, remove=remove.id, kind=link.evidence.kind.value)
            for remove, keep, link in (removals if with_merges else ())
        ),
    )


def _roles_left(session: Examined) -> Iterator[bytes]:
    gone = {removal.remove.id for removal in session.plan.removals}
    yield from (row.role for row in session.live if row.id not in gone)


def held(session_id: str, obstacles: Iterable[Obstacle]) -> list[Held]:
    counts = Counter(obstacles)
    return [Held(session_id=session_id, rows=n, reason=o.reason, name=o.name) for o, n in counts.items()]


def worst_first(reports: Iterable[SessionReport]) -> tuple[SessionReport, ...]:
    return tuple(sorted(reports, key=lambda r: (-r.duplicates, -r.doubtful, r.session_id)))


def by_kind(reports: Iterable[SessionReport]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for session in reports:
        total.update(session.by_kind)
    return dict(total.most_common())
