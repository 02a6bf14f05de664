"""A platform message that was stored each time that the platform delivered it."""

from collections.abc import Iterator

from hermes_dedup.detect.row import PAYLOAD, USER, Evidence, Link, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REDELIVERY = Evidence(Kind.REDELIVERY, "same text and same platform id {gap}, no reply between")


def redeliveries(t: Timeline) -> Iterator[Link]:
    """`U# U#`, before it got a reply. Each delivery may itself have been a pair, whose id is on the copy."""
    ids = {first.id: copy for copy, first, why in t.taken if copy.platform_id and why.kind == Kind.PAIR}
    if not ids and t.repeats.keys().isdisjoint(t.with_ids):  # speed
        return
    unanswered: dict[tuple[object, bytes], Row] = {}
    for row in t.rows:
        delivery = ids.get(row.id, row)
        if row.role == USER and delivery.platform_id:
            first = unanswered.setdefault((delivery[PAYLOAD], delivery.platform_id), row)
            if first is not row:
                yield Link(row, first, REDELIVERY)
        elif row.is_reply:
            unanswered.clear()
