"""Reading one session's live rows, and all else that the rules must know, and asking them."""

from collections.abc import Collection

from hermes_dedup.detect.plan import Plan, plan_session
from hermes_dedup.detect.row import Row
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.rows import live_rows, origin, row_columns
from hermes_dedup.store.ledger.recall import Recall, once


class Judge:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recall = Recall(store)
        self._columns = row_columns(store.layout)

    def session(
        self, session_id: str, size: int, *, redo: bool, doubtful: bool | Collection[int]
    ) -> tuple[list[Row], Plan]:
        """`size` counts all its rows. `doubtful` says which doubtful rows go too: all, or these."""
        live = live_rows(self._store, self._columns, session_id, size)
        memory = self._recall.memory(session_id, live)
        asked = once(lambda: origin(self._store, session_id))
        return live, plan_session(live, memory, asked, redo=redo, doubtful=doubtful)
