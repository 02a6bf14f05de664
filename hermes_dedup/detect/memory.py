"""What earlier runs decided about a session. A merge removes its own evidence, so this stands in for it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from hermes_dedup.detect.row import Link

# The version of the rules. Stores record it, so raise it whenever a rule can prove more than before.
RULES = 1


@dataclass(frozen=True)
class Memory:
    judged: Mapping[int, int] = field(default_factory=dict)  # version of the rules -> the last row id it saw
    numbered: Collection[int] = frozenset()  # ids of rows whose writer gave them their own position
    paired: frozenset[bytes] = frozenset()  # platform ids of merged survivors
    accounted: frozenset[int] = frozenset()  # ids of survivors whose own copies were found
    tripled: bool = False  # its triples are merged, so three equal turns in a rewrite are real
    undone: frozenset[int] = frozenset()  # ids of the rows in merges that were undone

    def unsettled(self, links: list[Link]) -> list[Link]:
        """Drops links between rows that were both kept when there was more evidence than is left now."""
        if not self.judged and not self.numbered:
            return links
        return [
            link
            for link in links
            if not (self._settled(link.copy.id) and self._settled(link.original.id)) or self.undid(link)
        ]

    def undid(self, link: Link) -> bool:
        return link.copy.id in self.undone and link.original.id in self.undone

    def _settled(self, row_id: int) -> bool:
        return row_id in self.numbered or row_id <= max(self.judged.values(), default=-1)
