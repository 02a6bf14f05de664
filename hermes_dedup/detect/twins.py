"""Finding the other write of a user message that has a platform id."""

from hermes_dedup.detect.loading import only_adds_notes
from hermes_dedup.detect.row import TOOL, USER, Row, equal_but_for_text
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import TURN_LIMIT


def with_ids(t: Timeline) -> list[int]:
    """The positions of the prompts to the bot that have a platform id."""
    return [p for p, row in enumerate(t.rows) if row.platform_id and row.role == USER and not row.is_observed]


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
