"""A platform message that was stored each time that the platform delivered it."""

from collections.abc import Iterator

from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import PAYLOAD, USER, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REDELIVERY = Evidence(
    Kind.REDELIVERY, "same text and same platform id {gap}, no reply between", Mark.PLATFORM_ID
)


def redeliveries(t: Timeline) -> Iterator[Finding]:
    """`U# U#`, before it got a reply. Another text under that id is an edit, which may be edited back."""
    if not t.taken and t.repeats.keys().isdisjoint(t.with_ids):  # speed
        return
    unanswered: dict[bytes, int] = {}
    for p, row in enumerate(t.rows):
        if row.role == USER and (platform_id := t.delivery(p).platform_id):
            first = unanswered.get(platform_id)
            if first is not None and t.delivery(first)[PAYLOAD] == t.delivery(p)[PAYLOAD]:
                yield Finding(REDELIVERY, [(p, first)])
            else:
                unanswered[platform_id] = p
        elif row.is_reply:
            unanswered.clear()
