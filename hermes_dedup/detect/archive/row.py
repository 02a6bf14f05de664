"""An archived message as the rules see it. It holds no text, since archives can fill gigabytes."""

from typing import NamedTuple


class Archived(NamedTuple):
    id: int
    time: float  # NaN if the cell is odd
    compacted: bool  # and so searchable; otherwise it was undone, or carried on by late Hermes
    digest: bytes  # 128 bits of SHA-256, over every column in which a copy may not differ
    gist: int  # what survives pruning: the role and the call ids, or a plain row's text. Only lines rows up
    role: object
    calls: tuple[bytes, ...]  # the ids and names of the calls that it makes, or the id that it answers
    face: int | None  # late Hermes displays rows with one face and one time once, and those with none never
    look: int  # of its role, text and calls, by which the newest Hermes knows it too
    size: int  # of its text, in bytes
    has_nul: bool
    uid: bytes | None
    absorbed: tuple[bytes, ...] = ()  # the uids of the messages that were joined to it

    @property
    def fractional(self) -> bool:
        """Two messages never get the same fractional time, but a platform's whole seconds repeat."""
        return self.time % 1 > 0
