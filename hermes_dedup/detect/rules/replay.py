"""History that was stored again with new timestamps, for all its rows or for all but the prompts."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.rules.clone import clock_jumps_back, clone
from hermes_dedup.detect.runs import Run, find_runs
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REPLAY = Evidence(Kind.REPLAY, "earlier turns again, in order, in a burst that no model wrote", by_speed=True)
GATEWAY = REPLAY._replace(words="earlier prompts with their timestamps, and their answers at once", since=2)
FIRST_TURN = REPLAY._replace(words="the first turn again, in a session that was replayed later", since=2)

# People repeat a turn or two, with the same answers. They do not so repeat the start of a session.
_LONG = 3


def histories(t: Timeline) -> list[Link]:
    """Replays and clones are sought together, since a session can hold each in the other."""
    links, unproved = find_runs(t, lambda t, run: clone(t, run) or _replay(t, run))
    return [*links, *_first_turn_replays(t, unproved, links)]


def _replay(t: Timeline, run: Run) -> Evidence | None:
    if not _written_apart(t, run):
        return None
    if clock_jumps_back(t, run) and _answered_without_model(t, run):
        return GATEWAY  # its history keeps the times of the prompts, and of nothing else
    if _several_turns_at_once(t, run) or _whole_history_at_once(t, run) or _long_history_at_once(t, run):
        return REPLAY
    return None


def _first_turn_replays(t: Timeline, unproved: Sequence[Run], proved: Sequence[Link]) -> Iterator[Link]:
    """A history of one turn proves too little alone. It counts where another was stored in the same way."""
    times_kept = {copy.time == original.time for copy, original, _ in proved if copy.role == USER}
    taken = {link.copy.id for link in proved}
    for run in unproved:
        if bool(run.same_time) in times_kept and suggests_replay(t, run):
            links = run.links(t, FIRST_TURN)
            if taken.isdisjoint(copies := [link.copy.id for link in links]):
                taken.update(copies)
                yield from links


def suggests_replay(t: Timeline, run: Run) -> bool:
    answers = run.answers(t)
    outpaced = run.to_end and any(_outpaces(t, *answer) for answer in answers) and t.live(run.start)
    return run.from_start and bool(answers) and (clock_jumps_back(t, run) or outpaced)


def _written_apart(t: Timeline, run: Run) -> bool:
    """In one burst with its original, a run can be a real repeat in a list that was stored once."""
    return any(t.bursts[copy] != t.bursts[original] for copy, original in run.answers(t))


def _answered_without_model(t: Timeline, run: Run) -> bool:
    """A prompt that is delivered again has its time too, but the model then takes its own.

    One text can be sent twice in a second, so only different prompts leave room for a lock.
    """
    at_once = t.in_burst if run.variety(t) > 1 else t.instant
    return any(
        _outpaces(t, copy, original) or (at_once(copy) and t.rows[copy - 1].role == USER)
        for copy, original in run.answers(t)
    )


def _outpaces(t: Timeline, copy: int, original: int) -> bool:
    return t.instant(copy) and t.paused(original)


def _turns_meet(t: Timeline, start: int, stop: int) -> bool:
    """A healthy burst holds one turn."""
    return any(map(t.leaves_no_time, t.seams.intersection(range(start + 1, stop))))


def _several_turns_at_once(t: Timeline, run: Run) -> bool:
    """Compaction's tail can equal its head, but stands behind a summary: neither first nor right after."""
    in_place = run.to_end or run.follows_copies or not t.in_burst(run.start)
    live = t.live(run.start) and not t.carried(run.start)
    return run.variety(t) > 1 and _turns_meet(t, run.start, run.end) and in_place and live


def _whole_history_at_once(t: Timeline, run: Run) -> bool:
    """One turn, however often, is what people really repeat. It counts only once, as the whole history."""
    whole = run.from_start and run.to_end and not run.follows_copies
    return whole and _turns_meet(t, run.start, run.end + 1) and t.live(run.start)


def _long_history_at_once(t: Timeline, run: Run) -> bool:
    """This needs no live rows, so it also holds for a bulk insert."""
    return run.from_start and run.variety(t) >= _LONG and _turns_meet(t, run.start, run.end)
