"""A turn that the gateway stored again, after the agent had stored it."""

from collections.abc import Iterator
from itertools import count

from hermes_dedup.detect.align import turns
from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import USER, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

GATEWAY = Evidence(
    Kind.RESTART, "the turn again {gap}, all with the gateway's one timestamp", Mark.FINISH_REASON
)


def gateway_copies(t: Timeline) -> Iterator[Finding]:
    """`U# C T A, U# c T a`. From 0.17 the gateway gives one timestamp to all that it stores after a turn."""
    times, last = t.times, len(t.times) - 1
    for start in (p for p in t.repeats if p < last and times[p + 1] == times[p] != times[p - 1]):
        if t.rows[start].role == USER and t.fractional(start):
            stop = next(p for p in count(start) if p > last or times[p] != times[start])
            turn, copy = range(2 * start - stop, start), range(start, stop)
            if turn.start >= 0 and _stored_by_gateway(t, turn, copy):
                yield Finding(GATEWAY, turns.positions([turn, copy]))


def _stored_by_gateway(t: Timeline, turn: range, copy: range) -> bool:
    """A coarse clock can give one timestamp to any burst, but the gateway's has no finish_reason at all."""
    return turns.repeats(t, turn, copy.start) and not turns.has_finish_reason(t, copy)
