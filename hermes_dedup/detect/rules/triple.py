"""A turn that three writers each stored: the live log, the agent's flush and the gateway."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import compress

from hermes_dedup.detect.align import turns
from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import USER, Evidence, Mark
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import BULK_GAP, PAUSE, STALL, TURN_LIMIT
from hermes_dedup.kinds import Kind

SIGNED = Evidence(Kind.TRIPLE, "the turn twice more, the last time without finish_reason", Mark.FINISH_REASON)
LIKEWISE = Evidence(Kind.TRIPLE, "the turn twice more, among turns that are proved tripled", Mark.TRIPLED)
REWRITTEN = LIKEWISE._replace(
    words="the turn again, in a rewritten stretch where every turn is tripled", unless_merged=Kind.TRIPLE
)


def triples(t: Timeline) -> Iterator[Finding]:
    """`U C T A, U C T A, U C T a`: the turn as it happened, and then two bursts."""
    done = 0
    for stop, start in t.repeats.items():
        if start < done or not turns.may_repeat_turn(t, stop):
            continue
        if (found := _bursts(t, range(start, stop))) and (evidence := _proof(t, found, done)):
            yield Finding(evidence, turns.positions(found))
            done = found[-1].stop


def _bursts(t: Timeline, turn: range) -> list[range]:
    """The turn, and the two bursts that repeat it, of which the gateway's has no finish_reason."""
    if not (0 <= t.gaps[turn.stop] < TURN_LIMIT and turns.is_one_turn(t, turn)):
        return []
    if not (turns.repeats(t, turn, turn.stop) and turns.is_burst(t, turns.after(turn))):
        return []
    second = turns.flushed_block(t, turn)
    third = turns.after(second)
    if not (turns.repeats(t, second, third.start) and 0 <= t.gaps[third.start] < STALL):
        return []
    return [turn, second, third] if turns.is_burst(t, third) and not turns.has_finish_reason(t, third) else []


def _proof(t: Timeline, found: list[range], copied_until: int) -> Evidence | None:
    """Up to 0.16 the gateway can store a real answer too, but there no turn is stored as it happens."""
    turn, second, _ = found
    if turns.has_finish_reason(t, turn) and _no_model_ran(t, found):
        if turns.is_paced(t, turn):
            return SIGNED
        return LIKEWISE if t.live(second.start) else None
    return LIKEWISE if _failed_turn(t, found, copied_until) else None


def _no_model_ran(t: Timeline, found: list[range]) -> bool:
    """There was no time for one before each of the copies, and they are no part of a bulk insert."""
    _, second, third = found
    hurried = t.leaves_no_time(second.start, PAUSE) or t.leaves_no_time(third.start, PAUSE)
    return hurried and not t.same_insert(third.start)


def _failed_turn(t: Timeline, found: list[range], copied_until: int) -> bool:
    """`U, U, U`: a message, the time that its turn took to fail, and then two rows at once."""
    turn, second, third = found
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


def rewritten_triples(t: Timeline) -> Iterator[Finding]:
    """In a rewrite only structure is left, and three equal turns can be real. So the session must open
    with a tripled stretch, and each later one must show the bug by itself."""
    if len(t.rows) < 3 or (t.gaps[1] >= STALL and t.gaps[2] >= BULK_GAP) or t.opening < 3:  # speed
        return
    stretches = list(_stretches(t))
    shown = [_shows_the_bug(t, stretch) for stretch in stretches]
    if t.survivors(Kind.TRIPLE):
        shown[0] |= bool(stretches[0].triples)
        stretches[-1].confirm_doubles()
    for stretch in compress(stretches, shown) if shown[0] else ():
        for found in stretch.triples:
            evidence = REWRITTEN._replace(mark=Mark.FINISH_REASON) if _is_signed(t, found) else REWRITTEN
            yield Finding(evidence, turns.positions(found))


def _is_signed(t: Timeline, found: list[range]) -> bool:
    return len(found) == 3 and turns.has_finish_reason(t, found[0])


def _shows_the_bug(t: Timeline, stretch: _Stretch) -> bool:
    signed = {t.keys[found[0].start] for found in stretch.triples if _is_signed(t, found)}
    return len(signed) > 1 or any(_meta_follows_second_block(t, found) for found in stretch.triples)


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
