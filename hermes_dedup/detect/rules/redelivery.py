"""A platform message that was stored each time that the platform delivered it."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.row import USER, Evidence, Link, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REDELIVERY = Evidence(Kind.REDELIVERY, "same text and same platform id {gap}, no reply between")


def redeliveries(t: Timeline, pairs: Sequence[Link]) -> Iterator[Link]:
    """`U# U#`, before it got a reply. Each delivery may itself be one of the `pairs`."""
    if not any(t.rows[p].platform_id for p in t.repeats):  # speed
        return
    first_write = {link.copy.id: link.original for link in pairs}
    unanswered: dict[tuple[int, bytes], Row] = {}
    for key, row in zip(t.keys, t.rows, strict=True):
        if row.role == USER and row.platform_id:
            first = unanswered.setdefault((key, row.platform_id), row)
            if first is not row:
                yield Link(first_write.get(row.id, row), first, REDELIVERY)
        elif row.is_reply:
            unanswered.clear()
