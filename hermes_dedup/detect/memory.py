"""What earlier runs did to a session. The only reader of that: no rule has to know of it.

A merge removes its own evidence. So the rules are shown the session as it was written, with the merged
rows back in their places, and reach the verdict that one run over all of it would have reached.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from hermes_dedup.detect.row import Link, Row
from hermes_dedup.kinds import about

# The version of the rules. Stores record it, so raise it whenever a rule can prove more than before,
# and give it to the new proof's `Evidence` as `since`.
RULES = 3
_FINISHES_HISTORIES = 2  # the first version that took the rest of a replay, of which a part was gone
_DOUBTS_NUMBERS = 3  # and the first that took a replay which its writer had numbered


@dataclass(frozen=True)
class Memory:
    removed: Sequence[Link] = ()  # each merged row as it was written, and the live row that stands for it
    altered: Sequence[Row] = ()  # the live rows that took a value from a copy, as they were written
    erased: Collection[str] = ()  # the kinds of the merges whose survivors Hermes has rewritten since
    paired: Collection[bytes] = ()  # platform ids of merged survivors, which outlive a rewrite
    undone: Collection[int] = ()  # ids of the rows in merges that were undone
    judged: Mapping[int, int] = field(default_factory=dict)  # version of the rules -> the last row id it saw
    numbered: Callable[[], Collection[int]] = tuple  # ids of rows whose writer gave them their own position

    @cached_property
    def survivors(self) -> Mapping[int, int]:
        """For the id of each removed row, that of its live row."""
        return {link.copy.id: link.original.id for link in self.removed}

    def as_written(self, live: Sequence[Row]) -> Sequence[Row]:
        if not self.removed:  # speed
            return live
        rows = {row.id: row for row in (*live, *self.altered, *(link.copy for link in self.removed))}
        return sorted(rows.values(), key=attrgetter("id"))

    def admits(self, link: Link) -> bool:
        """Where the merged rows cannot be put back, what is left must not be taken for a copy again."""
        copy, original, evidence = link
        if copy.id in self.survivors or self.survivors.get(original.id) == copy.id:
            return True
        paired = (
            about(evidence.kind).by_platform_id and (copy.platform_id or original.platform_id) in self.paired
        )
        return not paired and evidence.unless_merged not in self.erased

    def between(self, live: Sequence[Row], links: Sequence[Link]) -> list[Link]:
        """The links that are still to be applied, each between two `live` rows."""
        if not self.removed:  # speed
            return list(links)
        rows = {row.id: row for row in live}
        ends = ((copy.id, self.survivors.get(original.id, original.id), why) for copy, original, why in links)
        return [
            Link(rows[copy], rows[first], why) for copy, first, why in ends if copy in rows and first < copy
        ]

    def unsettled(self, links: list[Link], merges: Callable[[int, int], Iterable[Link]]) -> list[Link]:
        """Drops the links between rows that their writer numbered, or that an earlier run saw and kept.

        `merges` says what a version of the rules would now merge, up to a row id. If that version kept
        those rows, it had evidence that Hermes has since removed. Other links rest on a newer row or proof.
        """
        settled: set[int] = set()
        for rules, last in self.judged.items():
            if any(link.copy.id <= last and link.evidence.since <= rules for link in links):
                settled.update(link.copy.id for link in merges(rules, last) if self._since(link) <= rules)
        last = max(self.judged.values(), default=-1)
        return [
            link
            for link in links
            if self.undid(link) or not (link.copy.id in settled or self._is_numbered(link, last))
        ]

    def undid(self, link: Link) -> bool:
        return link.copy.id in self.undone and link.original.id in self.undone

    def _is_numbered(self, link: Link, judged: int) -> bool:
        """A writer that stores the history again gives it new positions, so there they say nothing."""
        numbered = self.numbered()
        known = link.original.id in numbered or link.original.id <= judged
        return link.copy.id in numbered and known and not about(link.evidence.kind).history

    def _since(self, link: Link) -> int:
        if about(link.evidence.kind).history and link.copy.id in self.numbered():
            return _DOUBTS_NUMBERS
        return _FINISHES_HISTORIES if about(link.evidence.kind).history and self._began_a_history else 1

    @cached_property
    def _began_a_history(self) -> bool:
        return any(about(link.evidence.kind).history for link in self.removed)
