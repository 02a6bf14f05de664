"""A prompt that was stored on receipt, and again, without a platform id, by the agent or by Codex."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from hermes_dedup.detect.align.turns import twin
from hermes_dedup.detect.row import ASSISTANT, USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

ECHO = Evidence(Kind.ECHO, "same text {gap}, no reply between, echoes the row with the platform id")
AT_ONCE = ECHO._replace(by_speed=True)
CODEX = Evidence(Kind.ECHO, "same text {gap}, echoed by the Codex runtime with its answer", since=3)

# A message can wait for the turn before it. Any later, the same text is more likely a resend.
_QUEUED = 300.0


def echoes(t: Timeline) -> Iterator[Link]:
    """`U# U`."""
    taken = None
    for p in t.with_ids:
        if (echo := twin(t, p, +1)) is None:
            continue
        if (on_receipt := _stamped_on_receipt(t, p, echo)) or _written_together(t, p, echo, taken):
            taken = echo
            yield Link(t.rows[echo], t.rows[p], ECHO if on_receipt else AT_ONCE)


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
    at_once = echo == p + 1 and t.same_instant(echo) and t.live(p) and not t.in_list(p)
    return at_once and twin(t, p, -1) in (None, taken)


def codex_echoes(t: Timeline) -> Iterator[Link]:
    """`U, U a`. A resend that the gateway refuses looks the same, but Codex echoes turn after turn."""
    echoed = {p for p, before in t.repeats.items() if before == p - 1 and _comes_with_its_answer(t, p)}
    if not echoed:  # speed
        return
    answered = [p for p, (a, b) in enumerate(pairwise(t.rows)) if a.role == USER and b.role == ASSISTANT]
    # Hermes counts one call for each turn of Codex, and none for an apology.
    all_paid_for = echoed.issuperset(answered) and t.origin().calls == len(answered)
    # Where the ordinary agent answers too, the gateway of 0.16 can store a resend's real answer in this way.
    needed = 3 if any(row.from_model for row in t.rows) else 2
    for is_echoed, group in groupby(answered, echoed.__contains__):
        stretch = list(group)
        if is_echoed and (all_paid_for or len({t.keys[p + 1] for p in stretch}) >= needed):
            yield from t.links(((p, p - 1) for p in stretch), CODEX)


def _comes_with_its_answer(t: Timeline, p: int) -> bool:
    """Codex takes its time, and its rows are then stored at once. It gives no finish_reason."""
    apart = t.in_burst(p + 1) and t.gaps[p + 1] > 0  # after 0.16, an apology has its prompt's timestamp
    return apart and t.paused(p) and not t.rows[p].platform_id and not t.rows[p + 1].finish_reason
