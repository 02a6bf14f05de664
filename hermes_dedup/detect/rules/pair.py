"""A user message that the agent stored, and the gateway again, with its platform id, when the turn ended."""

from collections.abc import Iterator

from hermes_dedup.detect.align.loading import has_switch_note
from hermes_dedup.detect.align.turns import twin
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

PAIR = Evidence(Kind.PAIR, "same text {gap}, no reply between, carries the platform id")


def pairs(t: Timeline) -> Iterator[Link]:
    """`U U#`, one to one."""
    taken = t.survivors(Kind.ECHO)
    agent_stores_ids, possible_echo = False, None
    for p in t.with_ids:
        first = twin(t, p, -1)
        if first is None or (first == possible_echo and not t.live(first)):
            agent_stores_ids |= _starts_turn(t, p)
            possible_echo = twin(t, p, +1)  # only timing tells `U# U` from `U U#`, and a rewrite loses it
            continue
        new_send = agent_stores_ids and (_starts_turn(t, p) or _sent_in_vain(t, p))
        if t.rows[p].id not in taken and not (new_send or _sent_after_rewrite(t, first, p)):
            yield Link(t.rows[p], t.rows[first], _evidence(t, first, p))


def _starts_turn(t: Timeline, p: int) -> bool:
    """The gateway's copy ends a turn. Late Hermes stores the id with the row that starts one."""
    return not t.in_burst(p) and t.paused(p + 1) and bool(t.rows[p + 1].finish_reason)


def _sent_in_vain(t: Timeline, p: int) -> bool:
    """It came after a pause, and got no answer, or has none yet."""
    return t.paused(p) and (p + 1 == len(t.rows) or t.rows[p + 1].role == USER)


def _sent_after_rewrite(t: Timeline, first: int, p: int) -> bool:
    """A message's two writes never lie on both sides of a rewrite."""
    return (t.same_insert(first) and not t.same_insert(p)) or (_starts_turn(t, p) and t.rewritten(first))


def _evidence(t: Timeline, first: int, p: int) -> Evidence:
    """The first rules knew neither the note about /model, nor to look past a group's talk."""
    new = has_switch_note(t.rows[first].content) or any(row.is_observed for row in t.rows[first + 1 : p])
    return PAIR._replace(since=2) if new else PAIR
