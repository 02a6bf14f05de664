"""Which of the rows that other rules have merged must come back."""

from collections.abc import Collection, Sequence
from operator import attrgetter

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import plan_session
from hermes_dedup.detect.row import Origin, Row
from hermes_dedup.planning.obstacles import Obstacle, Obstacles
from hermes_dedup.store.hermes import rows, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.merges import Merges
from hermes_dedup.store.ledger.recall import Recall


class Healing:
    """Of one session. Where a survivor is live, the session's own plan says whether its copies are proved."""

    def __init__(self, store: Store, session_id: str, obstacles: Obstacles) -> None:
        self._store, self._session_id, self._obstacles = store, session_id, obstacles
        self._merges = Merges(store, session_id)
        self.held: dict[int, Obstacle] = {}  # rows that another SQLite could put back

    def possible(self, ids: Collection[int]) -> set[int]:
        """Those of these rows that can come back."""
        removed = sorted(map(self._merges.standing.__getitem__, ids), key=attrgetter("kept_id"))
        if misread := self._obstacles.to_indexing({row.kept_id for row in removed} & self._merges.present):
            self.held |= dict.fromkeys(ids, min(misread.values()))
            return set()
        return {row.id for row in removed if not self._merges.obstacle(row)}

    def archived(self, live: Sequence[Row], recall: Recall, origin: Origin) -> set[int]:
        """Hermes has since archived their survivors, so they are judged among the rows of that time."""
        merges, ids = self._merges, {row.id for row in live}
        merged = [
            row for row in merges.standing.values() if not row.archived and row.kept_id in merges.present
        ]
        if not (due := {row.id for row in merged if row.unconfirmed and row.kept_id not in ids}):
            return set()
        first, last = (
            min(min(row.id, row.kept_id) for row in merged),
            journal.last_merged(self._store, self._session_id),
        )
        then = rows.some_rows(self._store, sorted(i for i in merges.present if first <= i <= last))
        plan = plan_session(then, recall.live(self._session_id, then)[0], origin)
        return self.possible(due.intersection(row.id for row in plan.unproved))

    def endangering(self, live: Sequence[Row], memory: Memory) -> list[Row]:
        """The merges by which an earlier release has put the session at risk."""

        def at_risk(some: Sequence[Row]) -> bool:
            return sessions.at_risk(self._store, self._session_id, map(attrgetter("role"), some))

        if not at_risk(live):
            return []
        ids = self.possible([link.copy.id for link in memory.removed if link.copy.id in memory.unconfirmed])
        back = [link.copy for link in memory.removed if link.copy.id in ids]
        return [] if at_risk(sorted([*live, *back], key=attrgetter("id"))) else back
