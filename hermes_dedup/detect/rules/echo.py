"""A prompt that was stored on receipt, and again by the Codex runtime, together with its answer."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import ASSISTANT, USER, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

CODEX = Evidence(Kind.ECHO, "same text {gap}, echoed by the Codex runtime with its answer", Mark.CODEX)


def codex_echoes(t: Timeline) -> Iterator[Finding]:
    """`U, U a`. A resend to a Codex that no longer echoes looks the same, but not turn after turn."""
    echoed = {p for p, before in t.repeats.items() if before == p - 1 and _comes_with_its_answer(t, p)}
    if not echoed:  # speed
        return
    answered = [p for p, (a, b) in enumerate(pairwise(t.rows)) if a.role == USER and b.role == ASSISTANT]
    for is_echoed, group in groupby(answered, echoed.__contains__):
        stretch = list(group)
        if is_echoed and (len(stretch) > 1 or len(answered) == 1):
            yield from (Finding(CODEX, [(p, p - 1)]) for p in stretch)


def _comes_with_its_answer(t: Timeline, p: int) -> bool:
    """Codex takes its time, and its rows are then stored at once. It gives no finish_reason."""
    if not (t.in_burst(p + 1) and t.gaps[p + 1] > 0):  # after 0.16, an apology has its prompt's timestamp
        return False
    answer = t.rows[p + 1]
    return t.paused(p) and not (t.rows[p].platform_id or answer.finish_reason or answer.is_failure_notice)
