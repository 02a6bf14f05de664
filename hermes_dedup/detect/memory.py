"""What earlier runs did to a session. The only reader of that: no rule has to know of it.

A merge removes its own evidence. So the rules are shown the session as it was written, with the merged
rows back in their places, and reach the verdict that one run over all of it would have reached.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter

from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import ABOUT

# The version of the rules. Stores record it, so raise it whenever a rule can prove more than before,
# and give it to the new proof's `Evidence` as `since`.
RULES = 3
_FINISHES = 2  # the first version that took the rest of a replay, of which a part was gone
_READS_UIDS = 3  # and the first that took one by its uids, or although its writer had numbered it


@dataclass
class Memory:
    removed: Sequence[Link] = ()  # each merged row as it was written, and the live row that stands for it
    altered: Sequence[Row] = ()  # the live rows that took a value from a copy, as they were written
    erased: Collection[str] = ()  # the kinds of the merges whose survivors Hermes has rewritten since
    paired: Collection[bytes] = ()  # the platform ids of those survivors, which outlive a rewrite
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

    def as_loaded(self, rule: Callable[[Timeline], Iterable[Link]], t: Timeline) -> Iterable[Link]:
        """A history that Hermes loaded after a run lacks the merged rows. One from before still has them."""
        if not self.removed:
            return rule(t)
        last = max(*self.judged.values(), *self.survivors, 0)
        before = [link for link in rule(t) if link.copy.id <= last]
        taken = {link.copy.id for link in t.taken}  # of a pair, the rules take the row that a run keeps
        repaired = t.without([link for link in self.removed if link.original.id not in taken])
        return {link.copy.id: link for link in (*before, *rule(repaired))}.values()

    def admitted(self, links: list[Link]) -> list[Link]:
        """Where the merged rows cannot be put back, what is left must not be taken for a copy again."""
        if not self.erased and not self.paired:  # speed
            return links
        links = [link for link in links if link.evidence.unless_merged not in self.erased]
        return [link for link in links if not self._is_paired(*link)]

    def _is_paired(self, copy: Row, first: Row, evidence: Evidence) -> bool:
        return (copy.platform_id or first.platform_id) in self.paired and ABOUT[evidence.kind].by_platform_id

    def between(self, live: Sequence[Row], links: Sequence[Link]) -> list[Link]:
        """The links that are still to be applied, each between two `live` rows."""
        if not self.removed:  # speed
            return list(links)
        rows = {row.id: row for row in live}
        ids = ((copy.id, self.survivors.get(original.id, original.id), why) for copy, original, why in links)
        return [Link(rows[a], rows[b], why) for a, b, why in ids if a in rows and b < a]

    def unsettled(self, links: list[Link], merges: Callable[[int, int], Iterable[Link]]) -> list[Link]:
        """Drops the links between rows that their writer numbered, or that an earlier run saw and kept.

        `merges` says what a version of the rules would now merge, up to a row id. If that version kept
        those rows, it had evidence that Hermes has since removed. Other links rest on a newer row or proof.
        """
        numbered = self.numbered() if links else ()
        if not numbered and not self.judged:  # speed
            return links
        last = max(self.judged.values(), default=-1)
        settled = {
            copy.id
            for copy, original, evidence in (links if numbered else ())
            if copy.id in numbered and (original.id in numbered or original.id <= last)
            if not ABOUT[evidence.kind].history  # which gets new positions when it is stored again
        }
        for rules, last in self.judged.items():
            if old := {link.copy.id for link in links if link.copy.id <= last and self._since(link) <= rules}:
                settled |= old.intersection(link.copy.id for link in merges(rules, last))
        return [link for link in links if link.copy.id not in settled or self.undid(link)]

    def undid(self, link: Link) -> bool:
        return link.copy.id in self.undone and link.original.id in self.undone

    def _since(self, link: Link) -> int:
        """The first version of the rules that would have applied the link."""
        copy, original, evidence = link
        if not ABOUT[evidence.kind].history:
            return evidence.since
        if copy.id in self.numbered() or (copy.uid and copy.uid == original.uid):
            return max(evidence.since, _READS_UIDS)
        return max(evidence.since, _FINISHES if self._began_a_history else 1)

    @cached_property
    def _began_a_history(self) -> bool:
        return any(ABOUT[link.evidence.kind].history for link in self.removed)
