"""History that was stored again with the timestamps of its prompts, and new ones for the rest."""

from collections.abc import Iterator

from hermes_dedup.detect.align.history import Match, find_matches
from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import USER, Evidence, Mark
from hermes_dedup.detect.rules.clone import clock_jumps_back, clone
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REPLAY = Evidence(
    Kind.REPLAY, "earlier prompts with their timestamps, and their answers at once", Mark.KEPT_TIME
)


def histories(t: Timeline) -> Iterator[Finding]:
    """Replays and clones are sought together, since a session can hold each in the other."""
    if t.repeats_times:
        for match, evidence in find_matches(t, _proof, _has_a_new_time):
            words = evidence.words if match.verbatim else f"{evidence.words}, as Hermes loaded them"
            yield Finding(evidence._replace(words=words), match.positions)


def _has_a_new_time(t: Timeline, match: Match, turn: list[tuple[int, int]]) -> bool:
    return match.same_time.isdisjoint(copy for copy, _ in turn)


def _proof(t: Timeline, match: Match) -> Evidence | None:
    replayed = clock_jumps_back(t, match) and _written_apart(t, match) and _answered_without_model(t, match)
    several = len({t.times[p] for p in match.same_time}) > 1
    return clone(t, match) or (REPLAY if replayed and several else None)


def _written_apart(t: Timeline, match: Match) -> bool:
    """In one burst with its original, a match can be a real repeat in a list that was stored once."""
    return any(t.bursts[copy] != t.bursts[original] for copy, original in match.answers(t))


def _answered_without_model(t: Timeline, match: Match) -> bool:
    """Prompts that are delivered again have their times too, but the model then takes its own."""
    return any(t.in_burst(copy) and t.rows[copy - 1].role == USER for copy, _ in match.answers(t))
