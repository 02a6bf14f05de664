"""A session's merges without their text, so that the plans of a whole store fit in memory."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple, Self


class Reason(NamedTuple):
    kind: str
    evidence: str  # may name {gap}, the time from one row to the other


class Packed(NamedTuple):
    keep: "array[int]"
    remove: "array[int]"
    reasons: list[Reason]

    @classmethod
    def of(cls, merges: Iterable[tuple[int, int, str, str]]) -> Self:
        """Each merge is the id that stays, the id that goes, and the two fields of its `Reason`."""
        packed = cls(array("q"), array("q"), [])
        shared: dict[tuple[str, str], Reason] = {}
        for keep, remove, kind, evidence in merges:
            packed.keep.append(keep)
            packed.remove.append(remove)
            if (kind, evidence) not in shared:
                shared[kind, evidence] = Reason(kind, evidence)
            packed.reasons.append(shared[kind, evidence])
        return packed
