"""Copies that kept their message's timestamp, or its uid."""

from collections import Counter
from collections.abc import Iterator, Sequence

from hermes_dedup.detect.archive.row import Archived, Twin

SAME_TIME = "equal row with the very same timestamp, beside the same message"
SAME_UID = "equal row with the same message uid"


def same_uid(rows: Sequence[Archived]) -> Iterator[Twin]:
    """Late Hermes carries a message's uid into each of its copies."""
    first: dict[tuple[bytes, bytes], int] = {}
    for p, row in enumerate(rows):
        if row.uid and (earlier := first.setdefault((row.uid, row.digest), p)) != p:
            yield Twin(p, earlier, SAME_UID)


def same_time(rows: Sequence[Archived]) -> Iterator[Twin]:
    """An equal row with an equal timestamp, whose neighbour has the timestamp of the other's neighbour.

    The timestamp alone is not enough. One batch can give real, equal tool steps a single time, and
    late Hermes gives a carried message that has no time that of the first equal one.
    """
    uses = Counter(row.time for row in rows)
    first: dict[tuple[object, ...], int] = {}
    for p, row in enumerate(rows):
        for side in _telling_sides(rows, p) if uses[row.time] > 1 else ():  # speed
            earlier = first.setdefault((row.time, row.digest, side, rows[p + side].time), p)
            if earlier != p:
                yield Twin(p, earlier, SAME_TIME)


def _telling_sides(rows: Sequence[Archived], p: int) -> Iterator[int]:
    """Several messages can share a whole second, and follow the same row. Only one can precede a reply."""
    for side in (-1, 1) if rows[p].fractional else (1,):
        if 0 <= p + side < len(rows) and rows[p + side].fractional and rows[p + side].time != rows[p].time:
            yield side
