"""A result or an answer that was stored twice in a row."""

from collections.abc import Iterator

from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import TOOL, USER, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

RESULT = Evidence(Kind.DOUBLE_WRITE, "same result {gap}, for a call that was made once", Mark.ONE_CALL)
ANSWER = Evidence(Kind.DOUBLE_WRITE, "same answer {gap}, without its finish_reason", Mark.FINISH_REASON)

# A client stores the answer as soon as it has it. Any later, the same words can be a job's report.
_RECEIVED = 30.0


def repeated_results(t: Timeline) -> Iterator[Finding]:
    """`C T T`: equal results in one step."""
    if not any(t.rows[p].role == TOOL and t.rows[p - 1].role == TOOL for p in t.repeats):  # speed
        return
    results: dict[int, int] = {}
    positions = []
    for p, row in enumerate(t.rows):
        if row.role != TOOL:
            results = {}
        elif (first := results.setdefault(t.keys[p], p)) != p:
            positions.append((p, first))
    if not t.parallel:
        yield Finding(RESULT, positions)


def client_answers(t: Timeline) -> Iterator[Finding]:
    """`U U A a`: a client stores the prompt and the answer beside the agent."""
    for p, before in t.repeats.items():
        if before == p - 1 and t.rows[p].is_reply and 0 <= t.gaps[p] < _RECEIVED and _prompt_is_doubled(t, p):
            yield Finding(ANSWER, [(p, before)])


def _prompt_is_doubled(t: Timeline, answer: int) -> bool:
    p = answer - 2
    while p > 0 and (t.rows[p].role == TOOL or t.rows[p].is_call):
        p -= 1
    return t.repeats.get(p) == p - 1 and t.rows[p].role == USER
