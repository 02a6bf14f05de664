"""A turn that a second flush stored again from its start."""

from collections.abc import Iterator
from itertools import count

from hermes_dedup.detect.align import turns
from hermes_dedup.detect.row import TOOL, USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import TURN_LIMIT
from hermes_dedup.kinds import Kind

RESTART = Evidence(
    Kind.RESTART, "the turn again from its start, in a burst that no model wrote", by_speed=True
)
GATEWAY = Evidence(Kind.RESTART, "the turn again {gap}, all with the gateway's one timestamp", since=3)

# A flush that failed on a lock has waited up to 20 s for it, and then starts over.
FLUSH_RETRY = 30.0
# The least time in which a turn is sent again and the model is asked twice.
TWO_ANSWERS = 0.6


def gateway_copies(t: Timeline) -> Iterator[Link]:
    """`U# C T A, U# c T a`. From 0.17 the gateway gives one timestamp to all that it stores after a turn."""
    times, last = t.times, len(t.times) - 1
    for start in (p for p in t.repeats if p < last and times[p + 1] == times[p] != times[p - 1]):
        if t.rows[start].role == USER and t.fractional(start):
            stop = next(p for p in count(start) if p > last or times[p] != times[start])
            turn, copy = range(2 * start - stop, start), range(start, stop)
            if turn.start >= 0 and _stored_by_gateway(t, turn, copy):
                yield from t.links(zip(copy, turn, strict=True), GATEWAY)


def _stored_by_gateway(t: Timeline, turn: range, copy: range) -> bool:
    """The agent's turn has a finish_reason, and the gateway's has none."""
    return turns.repeats(t, turn, copy.start) and turns.drops_finish_reason(t, turn, copy)


def restarts(t: Timeline) -> Iterator[Link]:
    """`U C, U C T A`."""
    done = 0
    for stop, start in t.repeats.items():
        if start < done or not turns.may_repeat_turn(t, stop):
            continue
        turn = range(start, stop)
        if not _is_repeated_in_a_burst(t, turn):
            continue
        copy = turns.flushed_block(t, turn)
        if _broke_off_at_call(t, turn, copy) or _broke_off_at_result(t, turn, copy) or _twice(t, turn, copy):
            done = stop  # that flush may have failed too
            yield from t.links(turns.positions([turn, copy]), RESTART)


def _is_repeated_in_a_burst(t: Timeline, turn: range) -> bool:
    """The turn must open its own burst: in the middle of one, it came from a list of messages."""
    return (
        not t.in_burst(turn.start)
        and 0 <= t.gaps[turn.stop] < TURN_LIMIT
        and turns.is_one_turn(t, turn)
        and turns.repeats(t, turn, turn.stop)
        and turns.is_burst(t, turns.after(turn))
    )


def _broke_off_at_call(t: Timeline, turn: range, copy: range) -> bool:
    """No healthy flush ends between a call and its result. A retry redoes it, or the next turn's flush."""
    return (
        t.rows[turn[-1]].is_call
        and (t.gaps[copy.start] < FLUSH_RETRY or turns.burst_goes_on(t, copy.stop))
        and (t.live(copy.start) or (t.paused(copy.start) and not t.rewritten(copy.start)))
    )


def _broke_off_at_result(t: Timeline, turn: range, copy: range) -> bool:
    """Sending it again for real would take a person, and two answers from the model."""
    return (
        t.rows[turn[-1]].role == TOOL
        and t.gaps[copy.start] < TWO_ANSWERS
        and not turns.burst_goes_on(t, copy.stop)
        and t.live(copy.start)
    )


def _twice(t: Timeline, turn: range, copy: range) -> bool:
    """Two finished turns in one burst could be an import of real ones, unless their writers differ."""
    two_writers = turns.is_paced(t, turn) or turns.drops_finish_reason(t, turn, copy)
    return (
        t.rows[turn[-1]].is_reply
        and t.leaves_no_time(copy.start)
        and (two_writers or t.times[copy.start] == t.times[turn.start])
        and not turns.burst_goes_on(t, copy.stop)
        and t.live(copy.start)
    )
