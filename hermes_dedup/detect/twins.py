"""Finding the other write of a user message that has a platform id."""

from collections.abc import Collection

from hermes_dedup.detect.loading import only_adds_notes
from hermes_dedup.detect.row import TOOL, USER, Row, equal_but_for_text
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import TURN_LIMIT


def unpaired(t: Timeline, paired: Collection[bytes]) -> list[int]:
    """The positions of the prompts with a platform id. `paired` holds the ids that an earlier run merged."""
    with_id = [(p, row) for p, row in enumerate(t.rows) if row.platform_id and row.role == USER]
    to_the_bot = [(p, row) for p, row in with_id if not row.is_observed]  # speed
    return [p for p, row in to_the_bot if row.platform_id not in paired]


def twin(t: Timeline, p: int, step: int) -> int | None:
    """The next prompt in this direction, with no reply between, if it is row `p` without its platform id."""
    q = p + step
    while 0 <= q < len(t.rows) and (t.rows[q].role == TOOL or t.rows[q].is_call or t.rows[q].is_observed):
        q += step
    if not 0 <= q < len(t.rows) or t.rows[q].platform_id or not abs(t.times[q] - t.times[p]) < TURN_LIMIT:
        return None
    return q if t.keys[q] == t.keys[p] or _only_adds_notes(t.rows[q], t.rows[p]) else None


def _only_adds_notes(noted: Row, plain: Row) -> bool:
    return equal_but_for_text(noted, plain) and only_adds_notes(noted.content, plain.content)
