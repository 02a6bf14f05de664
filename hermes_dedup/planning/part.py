"""The plan for one session's live rows, or for its archived ones. It holds no text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hermes_dedup.planning.healing import Healed
from hermes_dedup.planning.obstacles import Obstacles
from hermes_dedup.planning.request import Request
from hermes_dedup.results import Held, RowName
from hermes_dedup.store.change.removal import Copies
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent
from hermes_dedup.store.ledger.journal import Restored
from hermes_dedup.store.ledger.recall import Recall
from hermes_dedup.store.ledger.seen import Summary

_NONE = Copies()


class Context(NamedTuple):
    """What the plans of all sessions share."""

    store: Store
    request: Request
    recall: Recall
    obstacles: Obstacles
    restored: Restored | None  # if the request leaves what a `restore` brought back


class Part(NamedTuple):
    before: Summary = Summary()
    after: Summary = Summary()
    read: bool = False  # or else it was not asked for, or an earlier run has seen it as it is
    settled: bool = True  # no run has anything to do here, unless the user asks
    going: Copies = _NONE
    going_text: int = 0
    again: int = 0  # of the rows that go, those that `undo` had put back
    held: Copies = _NONE
    obstacles: tuple[Held, ...] = ()
    doubtful: Copies = _NONE
    undone: Copies = _NONE
    kept: Copies = _NONE  # doubtful rows that the user has called real, or put back for good
    newest: Mapping[str, float] = {}  # by kind: when its last copy was written
    healed: Healed | None = None  # if merges of other rules were judged again
    real: Sequence[RowName] = ()  # rows that the user now calls real
    unanswered: bool = False  # an answer no longer fits its rows
    deferred: "Part | None" = None  # what is left undone, since Hermes could then lose later messages

    @property
    def back(self) -> Sequence[int]:
        return self.healed.back if self.healed else ()

    @property
    def changes(self) -> bool:
        return bool(self.going or self.back or self.real)


class SessionPlan(NamedTuple):
    session_id: str
    extent: Extent
    live: Part
    archive: Part

    @property
    def changes(self) -> bool:
        return self.live.changes or self.archive.changes
