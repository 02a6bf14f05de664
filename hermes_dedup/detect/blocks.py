"""Lining up one turn with the blocks of rows that repeat it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from hermes_dedup.detect.row import ASSISTANT, USER, Evidence, Link
from hermes_dedup.detect.timeline import BURST_GAP, Timeline

# One turn holds the person's message and a few prompts that Hermes adds. The bound keeps
# matching linear in sessions that hold little but user rows.
_MAX_PROMPTS = 8


class Repetition(NamedTuple):
    pairs: list[tuple[int, int]]  # positions of (copy, original)
    starts: list[int]  # where each repeated block begins
    end: int  # the position after the last block

    def links(self, t: Timeline, evidence: Evidence) -> Iterator[Link]:
        return (Link(t.rows[copy], t.rows[original], evidence) for copy, original in self.pairs)

    def drops_finish_reason(self, t: Timeline) -> bool:
        """The last block is the gateway's, which, unlike the agent, records no finish_reason."""
        last = [(t.rows[c], t.rows[o]) for c, o in self.pairs if c >= self.starts[-1]]
        return any(o.finish_reason for _, o in last) and not any(c.finish_reason for c, _ in last)


def is_one_turn(t: Timeline, start: int, stop: int) -> bool:
    prompts = 0
    for p in range(start + 1, stop):
        if t.rows[p].role == USER:
            prompts += 1
            if prompts > _MAX_PROMPTS or t.opens_turn(p):
                return False
    return True


def repetition(
    t: Timeline,
    start: int,
    stop: int,
    *,
    loose: bool,
    again: Callable[[int, int], bool],
    gap: float = BURST_GAP,
) -> Repetition:
    """The bursts, from `stop` on, that each repeat the turn in [start, stop).

    `again(position, blocks so far)` says whether a further block may begin there. An unfinished
    turn grows by the rows that a burst adds to it. `loose` lets a tool-calling row's text differ.
    The rows of a block lie less than `gap` apart.
    """
    turn = list(range(start, stop))
    pairs: list[tuple[int, int]] = []
    starts: list[int] = []
    p = stop
    while p + len(turn) <= len(t.rows) and (not starts or again(p, len(starts))):
        for offset, original in enumerate(turn):
            copy = p + offset
            if offset and not (0 <= t.gaps[copy] < gap or copy < t.rewritten):
                return Repetition(pairs, starts, p)
            if not (t.same(original, copy) or (loose and _same_call(t, original, copy))):
                return Repetition(pairs, starts, p)
        pairs.extend(enumerate(turn, p))
        starts.append(p)
        p += len(turn)
        while len(turn) > 1 and not t.rows[turn[-1]].is_reply and t.tight(p) and t.keys[p] != t.keys[start]:
            if len(starts) > 1 and t.rows[p].role == USER:
                break
            turn.append(p)
            p += 1
    return Repetition(pairs, starts, p)


def _same_call(t: Timeline, a: int, b: int) -> bool:
    """After an empty answer, the agent replaces the text beside a call with a placeholder."""
    first, second = t.rows[a], t.rows[b]
    same = (first.tool_calls, first.details) == (second.tool_calls, second.details)
    return same and first.is_call and second.role == ASSISTANT
