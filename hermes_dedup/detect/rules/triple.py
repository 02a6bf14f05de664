"""A turn that three writers each stored: the live log, the agent's flush and the gateway."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hermes_dedup.detect.align import turns
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import BULK_GAP, PAUSE, STALL, TURN_LIMIT
from hermes_dedup.kinds import Kind

TRIPLE = Evidence(Kind.TRIPLE, "the turn again, in one of two bursts that no model wrote", by_speed=True)
FAILED = TRIPLE._replace(unless_merged=Kind.DOUBLE_WRITE)
REWRITTEN = TRIPLE._replace(
    words="the turn again, in a rewritten stretch where every turn is tripled", unless_merged=Kind.TRIPLE
)

# Chance does not make this many different turns each stand three times in a row.
_DIFFERENT_TURNS = 3
_DIFFERENT_SIGNED_TURNS = 2  # or this many, where only the third block lacks finish_reason


def triples(t: Timeline) -> Iterator[Link]:
    """`U C T A, U C T A, U C T a`: the turn as it happened, then at least two bursts."""
    done = copied_until = 0
    for stop, start in t.repeats.items():
        if start < done or not turns.may_repeat_turn(t, stop):
            continue
        found = _bursts(t, range(start, stop))
        if len(found) < 3:
            continue
        proved = (
            _signed_by_gateway(t, found) or _flushed_twice(t, found) or _failed_turn(t, found, copied_until)
        )
        if proved and not _may_hold_a_later_turn(t, found):
            yield from t.links(turns.positions(found), TRIPLE if stop - start > 1 else FAILED)
            done = copied_until = found[-1].stop
        else:
            done = found[max(1, len(found) - 3)].start  # real turns, and then a triple


def _bursts(t: Timeline, turn: range) -> list[range]:
    """The turn, and the bursts that repeat it, one upon the other."""
    if not (0 <= t.gaps[turn.stop] < TURN_LIMIT and turns.is_one_turn(t, turn)):
        return []
    if not (turns.repeats(t, turn, turn.stop) and turns.is_burst(t, turns.after(turn))):
        return []
    found = [turn, turns.flushed_block(t, turn)]
    while (len(turn) > 1 or len(found) < 3) and turns.repeats(t, found[1], found[-1].stop):
        block = turns.after(found[-1])
        if not (0 <= t.gaps[block.start] < STALL and turns.is_burst(t, block)):
            break
        found.append(block)
    return found


def _may_hold_a_later_turn(t: Timeline, found: list[range]) -> bool:
    """Three blocks after a pause can be a triple of their own."""
    return len(found) > 3 and t.paused(found[1].start)


def _signed_by_gateway(t: Timeline, found: list[range]) -> bool:
    """Only the last block lacks finish_reason, and no model can have run before each of the copies."""
    turn, second, *_, last = found
    return (
        turns.drops_finish_reason(t, turn, last)
        and (t.leaves_no_time(second.start, PAUSE) or t.leaves_no_time(last.start, PAUSE))
        and not t.same_insert(last.start)
        and (turns.is_paced(t, turn) or (len(found) == 3 and t.live(second.start)))
    )


def _flushed_twice(t: Timeline, found: list[range]) -> bool:
    """The model took its time for the turn, and none at all for two more, which end the burst."""
    turn, second, third, *_ = found
    return (
        turns.is_paced(t, turn)
        and t.leaves_no_time(third.start)
        and not turns.burst_goes_on(t, found[-1].stop)
        and t.live(second.start)
    )


def _failed_turn(t: Timeline, found: list[range], copied_until: int) -> bool:
    """`U, U, U`: a message, the time that its turn took to fail, and then two rows at once."""
    turn, second, third, *_ = found
    return (
        len(turn) == 1
        and t.paused(second.start)
        and t.same_instant(third.start)
        and not any(row.platform_id for row in t.rows[turn.start : third.stop])
        and not _agent_answers(t, third.stop)
        and (turn.start == copied_until or not t.in_burst(turn.start) or _sent_by_retry(t, turn.start))
        and t.live(second.start)
    )


def _sent_by_retry(t: Timeline, p: int) -> bool:
    """/retry rewrites the session up to a reply, and sends the message again at once."""
    return t.rewritten(p) and t.opens_turn(p)


def _agent_answers(t: Timeline, p: int) -> bool:
    """The gateway's apology for a failed turn comes at once, and has no finish_reason."""
    return p < len(t.rows) and t.rows[p].role != USER and (t.paused(p) or bool(t.rows[p].finish_reason))


@dataclass
class _Stretch:
    """Turns of a rewrite, among which no answered one stands alone."""

    triples: list[list[range]] = field(default_factory=list)
    doubles: list[list[range]] = field(default_factory=list)  # /retry and /undo cut off a third block

    def confirm_doubles(self) -> None:
        """Two blocks count only if the bug was still at work afterwards."""
        self.triples += self.doubles
        self.doubles = []


def rewritten_triples(t: Timeline) -> Iterator[Link]:
    """In a rewrite only structure is left, and three equal turns can be real. So the session must open
    with a tripled stretch that chance cannot explain, or timing must have proved a triple later on."""
    if len(t.rows) < 3 or (t.gaps[1] >= STALL and t.gaps[2] >= BULK_GAP) or t.opening < 3:  # speed
        return
    stretches = list(_stretches(t))
    proved = [_rules_out_chance(t, stretch) for stretch in stretches]
    if t.survivors(Kind.TRIPLE):
        proved[0] |= bool(stretches[0].triples)
        stretches[-1].confirm_doubles()
    for stretch, sure in zip(stretches, proved, strict=True):
        if sure and proved[0]:
            for found in stretch.triples:
                yield from t.links(turns.positions(found), REWRITTEN)


def _rules_out_chance(t: Timeline, stretch: _Stretch) -> bool:
    whole = [found for found in stretch.triples if len(found) == 3]
    signed = [found for found in whole if turns.drops_finish_reason(t, found[0], found[2])]
    return (
        any(_meta_follows_second_block(t, found) for found in stretch.triples)
        or len({t.keys[turn.start] for turn, *_ in whole}) >= _DIFFERENT_TURNS
        or len({t.keys[turn.start] for turn, *_ in signed}) >= _DIFFERENT_SIGNED_TURNS
    )


def _meta_follows_second_block(t: Timeline, found: list[range]) -> bool:
    """The gateway stores session_meta just before its own block. A healthy one stores it after the first."""
    return t.after_meta(found[1].stop)


def _stretches(t: Timeline) -> Iterator[_Stretch]:
    following = {start: stop for stop, start in t.repeats.items()}
    stretch, p = _Stretch(), 0
    while p < t.opening:
        found = _rewritten_blocks(t, range(p, following[p])) if p in following else []
        if not found:
            if _is_lone_reply(t, p):
                yield stretch
                stretch = _Stretch()
            p += 1
            continue
        if len(found) == 3 or _meta_follows_second_block(t, found):
            stretch.triples.append(found)
            stretch.confirm_doubles()
        else:
            stretch.doubles.append(found)
        p = found[-1].stop
    yield stretch


def _is_lone_reply(t: Timeline, p: int) -> bool:
    """A failed turn is stored once or thrice, and the gateway then adds its apology once."""
    apology = t.repeats.get(p - 1) == p - 2
    return t.rows[p].is_reply and not apology


def _rewritten_blocks(t: Timeline, turn: range) -> list[range]:
    """The turn, and the one or two blocks of the rewrite that the bug could have made of it."""
    if t.rows[turn.start].role != USER or not turns.is_one_turn(t, turn):
        return []
    if not turns.repeats(t, turn, turn.stop) or t.after_meta(turn.stop):
        return []
    # Only the notice of the iteration limit, a user row, makes the later blocks longer than the first.
    added = turns.after(turn).stop
    if added > t.opening or (added < len(t.rows) and t.rows[added].role != USER):
        return []
    second = turns.flushed_block(t, turn)
    third = turns.after(second)
    thrice = third.stop <= t.opening and turns.repeats(t, second, third.start)
    if all(t.rows[p].role == USER for p in turn):  # they could be failed sends, each stored once
        return [turn, second, third] if thrice and t.after_meta(third.start) else []
    if not thrice:
        return [turn, turns.after(turn)]
    return [] if turns.has_finish_reason(t, third) else [turn, second, third]
