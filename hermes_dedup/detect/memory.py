"""What earlier runs, the user and a keyed writer have said of a session. No rule has to know of it.

A merge removes its own evidence. So the rules are shown the session as it was written, with the merged
rows back in their places, and reach the verdict that one run over all of it would have reached.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import ABOUT, Kind


@dataclass(frozen=True)
class Memory:
    removed: Sequence[Link] = ()  # each merged row as it was written, and the live row that stands for it
    altered: Sequence[Row] = ()  # the live rows that took a value from a copy, as they were written
    unconfirmed: Collection[int] = ()  # ids of the removed rows that other rules than these have merged
    erased: Collection[str] = ()  # the kinds of the merges whose survivors Hermes has rewritten since
    paired: Collection[bytes] = ()  # the platform ids of those survivors, which outlive a rewrite
    numbered: Callable[[], Collection[int]] = tuple  # ids of rows whose writer gave them their own position
    keyed: int = -1  # the id up to which we have given positions to all other rows

    @cached_property
    def _survivors(self) -> dict[int, int]:
        return {link.copy.id: link.original.id for link in self.removed}

    @property
    def confirmed(self) -> list[Link]:
        return [link for link in self.removed if link.copy.id not in self.unconfirmed]

    def as_written(self, live: Sequence[Row]) -> Sequence[Row]:
        if not self.removed:  # speed
            return live
        rows = {row.id: row for row in (*live, *self.altered, *(link.copy for link in self.removed))}
        return sorted(rows.values(), key=attrgetter("id"))

    def without(self, back: Collection[int], live: Sequence[Row]) -> tuple["Memory", list[Row]]:
        """The memory and the live rows, once these removed rows are back."""
        memory = replace(self, removed=[link for link in self.removed if link.copy.id not in back])
        stored = {link.original.id: link.original for link in memory.removed}
        return memory, [
            stored.get(row.id, row) for row in self.as_written(live) if row.id not in memory._survivors
        ]

    def as_loaded(self, rule: Callable[[Timeline], list[Link]], t: Timeline) -> Iterable[Link]:
        """A history that Hermes loaded after a run lacks the merged rows. One from before still has them."""
        taken = {link.copy.id for link in t.taken}  # of a pair, the rules take the row that a run keeps
        gone = [k for k in self.removed if k.original.id not in taken and not ABOUT[k.evidence.kind].history]
        if not gone:  # speed
            return rule(t)
        links = sorted((*rule(t), *rule(t.without(gone))), key=lambda link: bool(link.evidence.mark))
        return {link.copy.id: link for link in links}.values()

    def admitted(self, links: Iterable[Link]) -> list[Link]:
        """Where the merged rows cannot be put back, what is left must not be taken for a copy again."""
        if not self.erased and not self.paired:  # speed
            return list(links)
        return [k for k in links if k.evidence.unless_merged not in self.erased and not self._is_paired(*k)]

    def _is_paired(self, copy: Row, first: Row, evidence: Evidence) -> bool:
        return (copy.platform_id or first.platform_id) in self.paired and ABOUT[evidence.kind].by_platform_id

    def between(self, live: Sequence[Row], links: Sequence[Link]) -> list[Link]:
        """The links that are still to be applied, each between two `live` rows."""
        if not self.removed:  # speed
            return list(links)
        rows = {row.id: row for row in live}
        ids = ((copy.id, self._survivors.get(original.id, original.id), why) for copy, original, why in links)
        return [Link(rows[a], rows[b], why) for a, b, why in ids if a in rows and b < a]

    def unnumbered(self, links: list[Link]) -> list[Link]:
        """Two positions are a writer's word that these are two messages.

        But it numbers a history anew when it stores that again, and so each delivery of one message.
        """
        numbered = self.numbered() if links else ()
        if not numbered:  # speed
            return links
        return [
            Link(copy, original, evidence)
            for copy, original, evidence in links
            if not (copy.id in numbered and (original.id in numbered or original.id <= self.keyed))
            or ABOUT[evidence.kind].history
            or evidence.kind == Kind.REDELIVERY
        ]
