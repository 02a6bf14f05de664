"""What earlier runs decided about a session. A merge removes its own evidence, so this stands in for it."""

from dataclasses import dataclass

from hermes_dedup.detect.row import Link, Row


@dataclass(frozen=True)
class Memory:
    judged_through: int = -1  # the last row id when the session was last merged
    trust_keys: bool = False  # keyed rows were judged by an upgrade, or numbered by their writer
    paired: frozenset[bytes] = frozenset()  # platform ids of merged survivors
    accounted: frozenset[int] = frozenset()  # ids of survivors whose own copies were found
    tripled: bool = False  # its triples are merged, so three equal turns in a rewrite are real
    undone: frozenset[int] = frozenset()  # ids of the rows in merges that were undone

    def unsettled(self, links: list[Link]) -> list[Link]:
        """Drops links between rows that were both kept when there was more evidence than is left now."""
        if self.judged_through < 0 and not self.trust_keys:
            return links
        return [
            link
            for link in links
            if not (self._judged(link.copy) and self._judged(link.original)) or self.undid(link)
        ]

    def undid(self, link: Link) -> bool:
        return link.copy.id in self.undone and link.original.id in self.undone

    def _judged(self, row: Row) -> bool:
        return row.id <= self.judged_through or (self.trust_keys and row.keyed)
