"""A tool result that was stored twice in a row."""

from collections.abc import Iterator

from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import TOOL, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

RESULT = Evidence(Kind.DOUBLE_WRITE, "same result {gap}, for a call that was made once", Mark.ONE_CALL)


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
