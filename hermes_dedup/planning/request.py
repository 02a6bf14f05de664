"""What a command asks of a store. Previews, runs and reports all plan from this alone."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from hermes_dedup import plugin
from hermes_dedup.results import Answer, Starter


@dataclass(frozen=True, kw_only=True)
class Request:
    command: str = "repair"
    sessions: Collection[str] | None = None  # by default all, or those of the `rows`
    live: bool = True
    archived: bool = False
    keys: bool = False  # add the constraint, and key every message
    doubtful: bool = False  # merge the doubtful rows too
    likely: bool = False  # or only those that are likely copies
    rows: Collection[int] = ()  # and these, even if the user has put them back or called them real
    answers: Collection[Answer] = ()  # from `review`, which select their sessions
    incremental: bool = False  # only what is new, and in steps
    vacuum: bool | None = None  # by default only after reclaiming, if that is worth it and breaks no replica

    def __post_init__(self) -> None:
        if isinstance(self.sessions, str):
            raise TypeError("sessions takes a collection of ids, not one string")
        if self.doubtful and self.sessions is None:
            raise ValueError("include_doubtful needs sessions: doubtful rows are never merged store-wide")
        if self.incremental and (self.rows or self.likely or self.sessions is not None or self.vacuum):
            raise ValueError("an incremental repair takes no sessions or doubtful rows, and does not vacuum")

    @property
    def is_start_up_step(self) -> bool:
        """Deployments run `upgrade` and incremental repairs at every start, so these respect a `restore`."""
        return self.incremental or self.keys

    @property
    def takes_undone_rows(self) -> bool:
        """It removes again the copies, live or archived, that an `undo` of their run has put back."""
        only_named_rows = bool(self.rows) and not self.sessions
        return self.command in ("repair", "reclaim") and not (self.incremental or only_named_rows)

    @property
    def started_by(self) -> Starter:
        if self.is_start_up_step and plugin.REPAIRED_BY in os.environ:
            return Starter.PLUGIN
        return Starter.INCREMENTAL if self.incremental else Starter.MANUAL
