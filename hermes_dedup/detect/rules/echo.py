"""A user message that the gateway stored on receipt, with its platform id, and the agent again without."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.twins import twin
from hermes_dedup.kinds import Kind

ECHO = Evidence(Kind.ECHO, "same text {gap}, no reply between, echoes the row with the platform id")

# A message can wait for the turn before it. Any later, the same text is more likely a resend.
_QUEUED = 300.0


def echoes(t: Timeline, prompts: Sequence[int]) -> Iterator[Link]:
    """`U# U`. `prompts` holds the positions of the rows with a platform id."""
    taken = None
    for p in prompts:
        echo = twin(t, p, +1)
        if echo is not None and (_stamped_on_receipt(t, p, echo) or _written_together(t, p, echo, taken)):
            taken = echo
            yield Link(t.rows[echo], t.rows[p], ECHO)


def _stamped_on_receipt(t: Timeline, p: int, echo: int) -> bool:
    """The first has the platform's time. The second has the agent's, from before it did any work."""
    before_any_work = all(row.role == USER for row in t.rows[p:echo])
    return (
        not t.fractional(p)
        and t.fractional(echo)
        and before_any_work
        and t.times[echo] - t.times[p] < _QUEUED
    )


def _written_together(t: Timeline, p: int, echo: int, taken: int | None) -> bool:
    """Unless row `p` ends a pair: then the next row is a send that was queued behind it."""
    return echo == p + 1 and t.same_instant(echo) and twin(t, p, -1) in (None, taken) and t.live(p)
