"""Rules for a turn that was stored again, shown by its timing."""

from collections.abc import Iterator

from hermes_dedup.detect.blocks import Repetition, is_one_turn, repetition
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import STALL, TURN_LIMIT, Timeline
from hermes_dedup.kinds import Kind

TRIPLE = Evidence(Kind.TRIPLE, "the turn again, in one of two bursts too fast for a model")
RESTART = Evidence(Kind.RESTART, "the turn again from its start, in a burst too fast for a model")

# A flush that failed on a lock has waited up to 20 s for it, and then starts over.
FLUSH_RETRY = 30.0


def triples(t: Timeline) -> Iterator[Link]:
    """`U C T A, U C T A, U C T a`: the turn as it happened, then at least two bursts."""
    done = examined = 0
    for stop, start in t.repeats.items():
        if start < done or stop < examined or not _could_repeat_turn(t, start, stop):
            continue
        if stop - start == 1:
            found = repetition(t, start, stop, loose=False, again=lambda p, n: n < 2 and _at_once(t, p))
        else:
            found = repetition(t, start, stop, loose=True, again=lambda p, _: 0 <= t.gaps[p] < STALL)
        proved = len(found.starts) >= 2 and _is_triple(t, start, found, follows_copies=start == done)
        if triple := found if proved else _stalled_triple(t, start, stop):
            done = triple.end
            yield from triple.links(t, TRIPLE)
        elif len(found.starts) > 3:  # a turn stored once, then a triple, makes three
            examined = found.starts[-3]


def _is_triple(t: Timeline, start: int, found: Repetition, *, follows_copies: bool) -> bool:
    stop, last = found.starts[0], found.starts[-1]
    starts_burst = follows_copies or not t.tight(start)
    if not 0 <= t.gaps[stop] < TURN_LIMIT:
        return False
    if stop - start == 1:
        sent_by_retry = start == t.rewritten - 1
        with_id = any(row.platform_id for row in t.rows[start : found.end])
        return (
            (starts_burst or sent_by_retry)
            and t.paused(stop)
            and not (with_id or _agent_answers(t, found.end))
        )
    paced = _paced(t, start, stop)
    if found.drops_finish_reason(t) and (t.tight(stop) or t.tight(last)):
        return paced or (len(found.starts) == 2 and not t.bulk(last) and not t.bulk(stop))
    return paced and starts_burst and _at_once(t, found.starts[1]) and not _burst_goes_on(t, found.end)


def _stalled_triple(t: Timeline, start: int, stop: int) -> Repetition | None:
    """Two copies that follow the turn at once, and whose writing waited for a lock just once."""
    if not (t.tight(stop) and _paced(t, start, stop)):
        return None
    found = repetition(t, start, stop, loose=True, again=lambda p, n: n < 2 and t.tight(p), gap=STALL)
    stalls = sum(map(t.paused, range(stop, found.end)))
    return found if len(found.starts) == 2 and stalls == 1 and found.drops_finish_reason(t) else None


def restarts(t: Timeline) -> Iterator[Link]:
    """`U C, U C T A`: a second flush stores a turn from its start."""
    done = 0
    for stop, start in t.repeats.items():
        if start < done or stop - start == 1 or not t.paused(start) or t.bulk(stop):
            continue
        if not 0 <= t.gaps[stop] < TURN_LIMIT or not _could_repeat_turn(t, start, stop):
            continue
        paced = _paced(t, start, stop)
        found = repetition(t, start, stop, loose=paced, again=lambda p, _: _at_once(t, p))
        if found.starts and _is_restart(t, start, found, paced=paced):
            done = found.starts[-1]  # that flush may have failed too
            yield from found.links(t, RESTART)


def _is_restart(t: Timeline, start: int, found: Repetition, *, paced: bool) -> bool:
    stop = found.starts[0]
    last, goes_on = t.rows[stop - 1], _burst_goes_on(t, found.end)
    if last.is_call:  # no healthy flush ends between a call and its result; the next turn's may redo it
        return goes_on or t.gaps[stop] < FLUSH_RETRY
    if goes_on or t.opening_burst_reaches(stop):
        return False
    if not last.is_reply:  # a real resend needs a person and two answers from the model
        return last.role != USER and t.gaps[stop] < STALL
    # Two finished turns in one burst could be an import of real ones, unless their writers differ.
    return t.tight(stop) and (paced or found.drops_finish_reason(t) or t.times[stop] == t.times[start])


def _could_repeat_turn(t: Timeline, start: int, stop: int) -> bool:
    return t.rows[stop].role == USER and (t.tight(stop) or t.tight(stop + 1)) and is_one_turn(t, start, stop)


def _paced(t: Timeline, start: int, stop: int) -> bool:
    """The turn was stored as it happened, by a writer that would not store a real one in a burst."""
    return any(t.paused(p) for p in range(start + 1, stop))


def _at_once(t: Timeline, p: int) -> bool:
    return t.tight(p) and not t.bulk(p)


def _burst_goes_on(t: Timeline, p: int) -> bool:
    """More than a queued user message follows, so this burst is a longer history."""
    return t.tight(p) and (t.rows[p].role != USER or t.tight(p + 1))


def _agent_answers(t: Timeline, p: int) -> bool:
    """The bug stores a lone message three times only once its turn is over."""
    if p == len(t.rows) or t.rows[p].role == USER:
        return False
    return not t.tight(p) or bool(t.rows[p].finish_reason or t.rows[p].tool_calls)
