"""The thresholds, each set by how a writer behaves, and the gaps that they apply to."""

from collections.abc import Sequence
from math import inf, nan
from operator import sub

# A bulk insert stamps its rows 1 µs apart, which no two separate commits can achieve.
BULK_GAP = 0.000_01
# A writer that stores rows it already holds takes about 1 ms a row, and some tens of ms under load.
INSTANT = 0.1
# A writer that meets a lock sleeps for 20 to 150 ms, and then writes. Rows closer together than
# this are one burst. No model answers so fast.
PAUSE = 0.2
# A writer can also wait this long for a lock that is held, so a shorter pause may yet be a stall.
STALL = 1.0
# The gateway gives up on a turn after 30 idle minutes. Two writes of one message lie a turn apart.
TURN_LIMIT = 3600.0


def measure(times: Sequence[float]) -> tuple[list[float], frozenset[int]]:
    """Each row's gap, and the positions of the rows that are older than one before them.

    Such backdated rows bring their time from elsewhere, so the next row with a new time is measured
    from the latest one. An unknown time or gap is NaN, which satisfies no test.
    """
    gaps = [inf, *map(sub, times[1:], times)]
    if min(gaps) > 0:  # speed
        return gaps, frozenset()
    backdated, latest = set(), -inf
    for p, time in enumerate(times):
        if time < latest:
            backdated.add(p)
        elif time >= latest:
            gaps[p], latest = time - latest, time
        if gaps[p] == 0 and time % 1 == 0:  # a coarse clock: they may be most of a second apart
            gaps[p] = nan
    return gaps, frozenset(backdated)
