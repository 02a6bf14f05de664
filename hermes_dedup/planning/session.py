"""One session's plan, from the cache or from its rows."""

from collections.abc import Collection, Sequence

from hermes_dedup.detect.row import Origin, Row
from hermes_dedup.planning.archive import plan_archived
from hermes_dedup.planning.live import plan_live
from hermes_dedup.planning.obstacles import Obstacles
from hermes_dedup.planning.part import Context, Part, SessionPlan
from hermes_dedup.planning.request import Request
from hermes_dedup.results import Skipped
from hermes_dedup.store.hermes import messages, rows
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.recall import Recall
from hermes_dedup.store.ledger.seen import Rows, Seen, Task

# A session is planned in memory. The largest ever reported had 189,000 rows, 81 of them live.
MAX_LIVE_ROWS = 500_000
_UNREAD = Part()


class Planner:
    """Unless it must show `every_row`, it reads only the sessions that have changed since a run saw them."""

    def __init__(self, store: Store, request: Request, *, every_row: bool = False) -> None:
        self.store, self.request, self.seen = store, request, Seen(store)
        self._unconfirmed = journal.unconfirmed_sessions(store)
        self._every_row = every_row or request.doubtful or bool(request.rows or request.answers)
        self._columns = rows.row_columns(store.layout)
        restored = journal.last_restore(store) if request.is_start_up_step else None
        self._context = Context(store, request, Recall(store), Obstacles(store), restored)

    def session(self, session_id: str, extent: Extent, parts: Collection[Rows]) -> SessionPlan | Skipped:
        """Even a request for archives alone puts back the live rows that today's rules do not prove."""
        reads_live = Rows.LIVE in parts and (self.request.live or session_id in self._unconfirmed)
        if reason := self._refusal(session_id, extent, live=reads_live and self.request.live):
            return Skipped(session_id=session_id, reason=reason)
        live = archive = _UNREAD
        if reads_live:
            live = self._known(Task(session_id, Rows.LIVE), extent) or self.read_live(session_id, extent)
        if Rows.ARCHIVED in parts:
            known = None if live.changes else self._known(Task(session_id, Rows.ARCHIVED), extent)
            archive = known or self._archive(session_id, extent, live)
        return SessionPlan(session_id, extent, live, archive)

    def recall_anew(self) -> None:
        """After a run has added to the journal, or written keys."""
        self._context = self._context._replace(recall=Recall(self.store))

    def again(self, done: SessionPlan) -> SessionPlan:
        """For a session that the run has just changed. A merge can change the verdict on the rest."""
        name, extent = done.session_id, messages.extent(self.store, done.session_id)
        reads_live = self.request.live or self.seen.has(Task(name, Rows.LIVE), done.extent) or done.live.read
        live = (
            self.read_live(name, extent)
            if reads_live and not self._refusal(name, extent, live=True)
            else _UNREAD
        )
        return SessionPlan(
            name, extent, live, self._archive(name, extent, live) if done.archive.read else _UNREAD
        )

    def origin(self, session_id: str, extent: Extent, live: Sequence[Row]) -> Origin:
        """Where some answers are archived, nothing says which of the counted calls were for them."""
        origin = self.seen.origin(session_id)
        if not 0 < len(live) < extent.rows:
            return origin
        return origin._replace(calls=0, inactive=messages.inactive_after(self.store, session_id, live[0].id))

    def _refusal(self, session_id: str, extent: Extent, *, live: bool) -> str | None:
        if not messages.is_nameable(session_id):
            return "its id is not valid UTF-8"
        if live and extent.rows > MAX_LIVE_ROWS:
            count = len(messages.row_ids(self.store, session_id, self.store.layout.live))
            if count > MAX_LIVE_ROWS:
                advice = "export and delete it in Hermes"
                return f"it has {count:,} live rows, and the limit is {MAX_LIVE_ROWS:,}; {advice}"
        return None

    def _known(self, task: Task, extent: Extent) -> Part | None:
        summary = None if self._every_row else self.seen.get(task, extent)
        if not summary or summary.spared or (self.request.likely and summary.likely.rows):
            return None
        return Part(summary, summary)

    def read_live(self, session_id: str, extent: Extent) -> Part:
        """From the rows themselves, whatever the cache holds."""
        live = rows.live_rows(self.store, self._columns, session_id, extent.rows)
        return plan_live(self._context, session_id, live, self.origin(session_id, extent, live))

    def _archive(self, session_id: str, extent: Extent, live: Part) -> Part:
        return (
            Part(read=True) if live.before.rows == extent.rows else plan_archived(self._context, session_id)
        )
