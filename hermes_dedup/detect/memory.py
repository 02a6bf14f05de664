"""What earlier runs decided about a session. A merge removes its own evidence, so this stands in for it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from hermes_dedup.detect.row import Link, Row

# The version of the rules. Stores record it, so raise it whenever a rule can prove more than before,
# and give it to the new proof's `Evidence` as `since`.
RULES = 2


@dataclass(frozen=True)
class Memory:
    judged: Mapping[int, int] = field(default_factory=dict)  # version of the rules -> the last row id it saw
    numbered: Collection[int] = frozenset()  # ids of rows whose writer gave them their own position
    paired: frozenset[bytes] = frozenset()  # platform ids of merged survivors
    merged: Mapping[str, Collection[int]] = field(default_factory=dict)  # the survivors' ids, by kind
    undone: frozenset[int] = frozenset()  # ids of the rows in merges that were undone
    removed: Sequence[Link] = ()  # what older rules took from rows that today's have yet to judge

    def unsettled(self, links: list[Link]) -> list[Link]:
        """Drops links between rows that were both kept when there was more evidence than is left now."""
        if not self.judged and not self.numbered:
            return links
        return [link for link in links if not self._settled(link) or self.undid(link)]

    def undid(self, link: Link) -> bool:
        return link.copy.id in self.undone and link.original.id in self.undone

    def _settled(self, link: Link) -> bool:
        """Rules that lacked a proof have not judged by it."""
        through = max(
            (last for rules, last in self.judged.items() if rules >= link.evidence.since), default=-1
        )
        return all(self._kept(row, through) for row in (link.copy, link.original))

    def _kept(self, row: Row, through: int) -> bool:
        return row.id <= through or row.id in self.numbered
