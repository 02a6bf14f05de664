"""History that was stored again with its timestamps."""

from hermes_dedup.detect.row import USER, Evidence
from hermes_dedup.detect.runs import Run
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

CLONE = Evidence(Kind.CLONE, "earlier messages again, in order, with their very timestamps")


def clone(t: Timeline, run: Run) -> Evidence | None:
    proved = keeps_timestamps(t, run) and (_repeats_several_turns(t, run) or _repeats_the_latest(t, run))
    return CLONE if proved else None


def keeps_timestamps(t: Timeline, run: Run) -> bool:
    """Several rows have their original's time, and one of them to a fraction of a second.

    A redelivered prompt has the platform's time again, so if the run holds answers, it must be one of those.
    """
    answers = [copy for copy, _ in run.pairs if t.rows[copy].role != USER]
    telling = run.same_time.intersection(answers) if answers else run.same_time
    return len(run.same_time) > 1 and any(map(t.fractional, telling)) and clock_jumps_back(t, run)


def clock_jumps_back(t: Timeline, run: Run) -> bool:
    """One batch can give a single timestamp to real, equal tool steps."""
    return any(t.times[p] < t.times[p - 1] for p in run.same_time)


def _repeats_several_turns(t: Timeline, run: Run) -> bool:
    """Unless both lie in compaction's tail, where late Hermes gives equal messages the first one's time."""
    first = run.pairs[0][1]
    return run.variety(t) > 1 and (run.from_start or not t.carried(first))


def _repeats_the_latest(t: Timeline, run: Run) -> bool:
    """Late Hermes gives a message that compaction carries the time of the first equal one.

    So a single turn counts only if no summary stands before it, unless the summary is repeated too.
    """
    last = run.pairs[-1][1]
    return run.to_end and (run.from_start or not t.carried(last))
