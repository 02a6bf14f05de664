"""Lining up a prompt with its other write, and a turn with the blocks of rows that repeat it."""

from hermes_dedup.detect.align.loading import only_adds_notes
from hermes_dedup.detect.row import TOOL, USER, equal_but_for_text
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import PAUSE, TURN_LIMIT

# One turn holds the person's message and a few prompts that Hermes adds. The bound keeps
# matching linear in sessions that hold little but user rows.
_MAX_PROMPTS = 8


def twin(t: Timeline, p: int) -> int | None:
    """The prompt before row `p`, with no reply between, if it is that row without its platform id."""
    q = p - 1
    while q >= 0 and (t.rows[q].role == TOOL or t.rows[q].is_call or t.rows[q].is_observed):
        q -= 1
    if q < 0 or t.rows[q].platform_id or not abs(t.times[q] - t.times[p]) < TURN_LIMIT:
        return None
    noted = equal_but_for_text(t.rows[q], t.rows[p]) and only_adds_notes(t.rows[q].content, t.rows[p].content)
    return q if t.keys[q] == t.keys[p] or noted else None


def may_repeat_turn(t: Timeline, p: int) -> bool:
    return t.rows[p].role == USER and t.in_burst(p + 1)


def is_one_turn(t: Timeline, block: range) -> bool:
    prompts = 0
    for p in block[1:]:
        if t.rows[p].role == USER:
            prompts += 1
            if prompts > _MAX_PROMPTS or t.opens_turn(p):
                return False
    return True


def repeats(t: Timeline, block: range, p: int) -> bool:
    """The rows from `p` on repeat the block. After an empty answer, the text beside a call can differ."""
    end = p + len(block)
    if end > len(t.rows):
        return False
    if t.keys[p:end] == t.keys[block.start : block.stop]:  # speed
        return True
    return all(t.keys[a] == t.keys[b] or _same_call(t, a, b) for b, a in enumerate(block, p))


def _same_call(t: Timeline, a: int, b: int) -> bool:
    first, second = t.rows[a], t.rows[b]
    return first.is_call and equal_but_for_text(first, second)


def is_burst(t: Timeline, block: range) -> bool:
    return all(0 <= gap < PAUSE for gap in t.gaps[block.start + 1 : block.stop])


def is_paced(t: Timeline, block: range) -> bool:
    """The turn was stored as it happened, by a writer that would not store a real one in a burst."""
    return any(gap >= PAUSE for gap in t.gaps[block.start + 1 : block.stop])


def flushed_block(t: Timeline, turn: range) -> range:
    """The block that directly follows the turn and repeats it, with what its burst adds to finish it."""
    end, prompts = turn.stop + len(turn), 0
    while len(turn) > 1 and not t.rows[end - 1].is_reply and t.in_burst(end):
        prompts += t.rows[end].role == USER
        if t.keys[end] == t.keys[turn.start] or prompts > _MAX_PROMPTS:
            break
        end += 1
    return range(turn.stop, end)


def after(block: range) -> range:
    return range(block.stop, block.stop + len(block))


def positions(blocks: list[range]) -> list[tuple[int, int]]:
    """The positions of (copy, original), where each block repeats the one before it."""
    turn, second, *rest = blocks
    whole = [*turn, *second[len(turn) :]]
    return [*zip(second, turn, strict=False), *(pair for b in rest for pair in zip(b, whole, strict=True))]


def has_finish_reason(t: Timeline, block: range) -> bool:
    return any(row.finish_reason for row in t.rows[block.start : block.stop])
