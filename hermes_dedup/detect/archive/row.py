"""An archived message as the rules see it. It holds no text, since archives can fill gigabytes."""

from typing import NamedTuple


class Archived(NamedTuple):
    id: int
    time: float  # NaN if the cell is odd
    compacted: bool  # and so searchable; otherwise it was undone, or carried on by late Hermes
    digest: bytes  # 128 bits of SHA-256, over every column in which a copy may not differ
    gist: int  # what survives pruning: the role and the call ids, or a plain row's text. Only lines rows up
    is_result: bool
    uid: bytes | None
    size: int  # of its text, in bytes

    @property
    def fractional(self) -> bool:
        """Two messages never get the same fractional time, but a platform's whole seconds repeat."""
        return self.time % 1 > 0


class Twin(NamedTuple):
    """The row at position `later` is the same message as the one at `earlier`, and equal to it."""

    later: int
    earlier: int
    evidence: str
