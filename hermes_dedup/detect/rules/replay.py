"""History that was stored again with new timestamps, for all its rows or for all but the prompts."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.align.history import Match, find_matches
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.rules.clone import clock_jumps_back, clone
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REPLAY = Evidence(Kind.REPLAY, "earlier turns again, in order, in a burst that no model wrote", by_speed=True)
GATEWAY = REPLAY._replace(words="earlier prompts with their timestamps, and their answers at once", since=2)
FIRST_TURN = REPLAY._replace(words="the first turn again, in a session that was replayed later", since=2)

# People repeat a turn or two, with the same answers. They do not so repeat the start of a session.
_LONG = 3


def histories(t: Timeline) -> list[Link]:
    """Replays and clones are sought together, since a session can hold each in the other."""
    unproved: list[Match] = []

    def proof(t: Timeline, match: Match) -> Evidence | None:
        if evidence := clone(t, match) or _replay(t, match):
            return evidence
        if suggests_replay(t, match) and not _goes_on(t, match):
            unproved.append(match)
        return None

    links = find_matches(t, proof)
    return [*links, *_first_turn_replays(t, unproved, links)]


def _replay(t: Timeline, match: Match) -> Evidence | None:
    if not _written_apart(t, match):
        return None
    if clock_jumps_back(t, match) and _answered_without_model(t, match):
        return GATEWAY  # its history keeps the times of the prompts, and of nothing else
    if (
        _several_turns_at_once(t, match)
        or _whole_history_at_once(t, match)
        or _long_history_at_once(t, match)
    ):
        return REPLAY
    return None


def _first_turn_replays(t: Timeline, unproved: Sequence[Match], proved: Sequence[Link]) -> Iterator[Link]:
    """A history of one turn proves too little alone. It counts where another was stored in the same way."""
    times_kept = {copy.time == original.time for copy, original, _ in proved if copy.role == USER}
    taken = {link.copy.id for link in proved}
    for match in unproved:
        if bool(match.same_time) in times_kept:
            links = match.links(t, FIRST_TURN)
            if taken.isdisjoint(copies := [link.copy.id for link in links]):
                taken.update(copies)
                yield from links


def _goes_on(t: Timeline, match: Match) -> bool:
    """Its burst finishes the turn, as when a failed turn is sent again to a Hermes up to 0.16."""
    return t.in_burst(match.end) and t.rows[match.end].role != USER


def suggests_replay(t: Timeline, match: Match) -> bool:
    answers = match.answers(t)
    outpaced = match.to_end and any(_outpaces(t, *answer) for answer in answers) and t.live(match.start)
    return match.from_start and bool(answers) and (clock_jumps_back(t, match) or outpaced)


def _written_apart(t: Timeline, match: Match) -> bool:
    """In one burst with its original, a match can be a real repeat in a list that was stored once."""
    return any(t.bursts[copy] != t.bursts[original] for copy, original in match.answers(t))


def _answered_without_model(t: Timeline, match: Match) -> bool:
    """A prompt that is delivered again has its time too, but the model then takes its own.

    One text can be sent twice in a second, so only different prompts leave room for a lock.
    """
    at_once = t.in_burst if match.variety(t) > 1 else t.instant
    return any(
        _outpaces(t, copy, original) or (at_once(copy) and t.rows[copy - 1].role == USER)
        for copy, original in match.answers(t)
    )


def _outpaces(t: Timeline, copy: int, original: int) -> bool:
    return t.instant(copy) and t.paused(original)


def _turns_meet(t: Timeline, start: int, stop: int) -> bool:
    """A healthy burst holds one turn."""
    return any(map(t.leaves_no_time, t.seams.intersection(range(start + 1, stop))))


def _several_turns_at_once(t: Timeline, match: Match) -> bool:
    """Compaction's tail can equal its head, but stands behind a summary: neither first nor right after."""
    in_place = match.to_end or match.follows_copies or not t.in_burst(match.start)
    live = t.live(match.start) and not t.carried(match.start)
    return match.variety(t) > 1 and _turns_meet(t, match.start, match.end) and in_place and live


def _whole_history_at_once(t: Timeline, match: Match) -> bool:
    """One turn, however often, is what people really repeat. It counts only once, as the whole history."""
    whole = match.from_start and match.to_end and not match.follows_copies
    return whole and _turns_meet(t, match.start, match.end + 1) and t.live(match.start)


def _long_history_at_once(t: Timeline, match: Match) -> bool:
    """This needs no live rows, so it also holds for a bulk insert."""
    return match.from_start and match.variety(t) >= _LONG and _turns_meet(t, match.start, match.end)
