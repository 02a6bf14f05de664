"""The marks of copying. A rule only finds rows and claims a mark: here alone do they become links.

A mark is a value that a second write of one message leaves, and that a real repeat cannot have. Speed is
none, since a cache answers as fast as a database writes. Nor is Hermes's count of calls, which misses
every answer that came without usage. The rules may use timing to spare a row, and never to convict one.
"""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from hermes_dedup.detect.row import TOOL, USER, Evidence, Link, Mark, Row, call_id
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import PAUSE
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import Kind
from hermes_dedup.sqltext import as_bytes, decode

Positions = Sequence[tuple[int, int]]  # of (copy, original)

_UNMARKED = Evidence.doubting(
    Doubt.TURNS, "an earlier turn again, within a history, but without its own mark"
)
_RESENT = Evidence.doubting(Doubt.PROMPT, "same text {gap}, with a platform id, but after its turn had ended")
_REWRITTEN = Evidence.doubting(
    Doubt.REWRITTEN_PAIR, "same text {gap}, with a platform id, but a rewrite has erased the mark of a pair"
)


class Finding(NamedTuple):
    """Rows that one faulty write would explain: a pair, a triple, a history."""

    evidence: Evidence
    positions: Positions


def judged(t: Timeline, findings: Iterable[Finding]) -> list[Link]:
    """The links of the rows that bear the mark which their finding claims.

    The other turns of a history become doubtful here, since nothing will show them once the rest is gone.
    So do the pairs that fall short of their mark.
    """
    links: list[Link] = []
    by_session = []
    for evidence, positions in findings:
        if evidence.mark is Mark.TRIPLED:
            by_session += t.links(positions, evidence)
        elif evidence.mark is Mark.KEPT_TIME:
            marked = _kept_times(t, positions)
            for turn in t.turns(positions):
                links += t.links(turn, evidence if any(copy in marked for copy, _ in turn) else _UNMARKED)
        elif evidence.mark is Mark.ONE_CALL:
            links += t.links(_surplus(t, positions), evidence)
        elif evidence.mark is Mark.PAIR:
            for pair in filter(partial(_has_the_times_of_a_pair, t), positions):
                links += t.links([pair], _doubt_about_pair(t, *pair) or evidence)
        elif evidence.doubt or (evidence.mark and _BORNE[evidence.mark](t, positions)):
            links += t.links(positions, evidence)
    return links + _among_marked_triples(t, by_session, links) if by_session else links


def _same_uid(t: Timeline, positions: Positions) -> bool:
    return all(t.rows[copy].uid and t.rows[copy].uid == t.rows[first].uid for copy, first in positions)


def _dropped_finish_reason(t: Timeline, positions: Positions) -> bool:
    return any(t.rows[first].from_model and not t.rows[copy].from_model for copy, first in positions)


def _same_platform_id(t: Timeline, positions: Positions) -> bool:
    ids = ((t.delivery(copy).platform_id, t.delivery(first).platform_id) for copy, first in positions)
    return all(own and own == other for own, other in ids)


def _has_the_times_of_a_pair(t: Timeline, pair: tuple[int, int]) -> bool:
    """Up to 0.16 both writers used their own clock. A whole second is a platform's, and so a send's own."""
    copy, first = pair
    only_copy_has_id = bool(t.rows[copy].platform_id) and not t.rows[first].platform_id
    return t.fractional(first) and t.fractional(copy) and only_copy_has_id


def _doubt_about_pair(t: Timeline, copy: int, first: int) -> Evidence | None:
    """The agent stored the first row as the prompt came, and the gateway the second as that turn ended."""
    steps = [p for p in range(first + 1, copy) if not t.rows[p].is_observed]
    if steps and not 0 <= t.times[copy] - t.times[steps[-1]] < PAUSE:  # the agent stores those at the end
        return _RESENT
    inactive = t.origin.inactive  # /undo can take back the second row of a pair, and leave the first
    if bisect_left(inactive, t.rows[first].id) < bisect_left(inactive, t.rows[copy].id):
        return _RESENT
    if any(map(t.after_meta, steps)) or _retries_the_first_turn(t, first):  # session_meta ends a turn
        return _RESENT
    if t.keys[first] == t.keys[copy] and _follows_an_unfinished_turn(t, first):
        return _RESENT
    return _REWRITTEN if _in_or_after_a_rewrite(t, first) else None


def _follows_an_unfinished_turn(t: Timeline, p: int) -> bool:
    """It may then be the gateway's row that ends a failed /retry, which has no platform id.
    The agent's row would begin with a note about the interruption, and so differ from its copy."""
    return p > 0 and t.rows[p - 1].role != USER and not t.rows[p - 1].ends_turn


def _in_or_after_a_rewrite(t: Timeline, prompt: int) -> bool:
    """A rewrite replaces the agent's time. /retry then sends without an id, and if that fails, the agent
    and the gateway can each store it as the turn ends."""
    p = prompt
    while p > 0 and t.in_burst(p) and not t.rows[p - 1].is_reply and not t.delivery(p - 1).platform_id:
        p -= 1
    before = max(p - 1, 0)
    retried = any(_retries_the_first_turn(t, earlier) for earlier in range(before, prompt))
    return retried or t.rewritten(prompt) or t.rewritten(before)


def _retries_the_first_turn(t: Timeline, p: int) -> bool:
    """That rewrite leaves no message to show it. But the gateway stores session_meta as a first turn ends,
    and a prompt behind it has its platform id, unless it begins a later turn or /retry sent it."""
    begins_a_later_turn = p > 0 and t.opens_turn(p) and t.paused(p)
    return t.after_meta(p) and t.rows[p].role == USER and not (t.rows[p].platform_id or begins_a_later_turn)


_BORNE: dict[Mark, Callable[[Timeline, Positions], bool]] = {
    Mark.UID: _same_uid,
    Mark.FINISH_REASON: _dropped_finish_reason,
    Mark.PLATFORM_ID: _same_platform_id,
    Mark.CODEX: lambda t, _: t.origin.codex,
}


def _kept_times(t: Timeline, positions: Positions) -> set[int]:
    """The copies whose time marks their turn. Each turn needs its own: a new one can equal an old one.

    A platform that delivers a prompt again brings its time again. So a prompt's time counts only beside
    that of an answer or of another prompt, and not if the prompt has come with its platform id.
    """
    kept = [copy for copy, first in positions if t.times[copy] == t.times[first]]
    answers = {p for p in kept if t.rows[p].role != USER and t.fractional(p)}
    prompts = {p for p in kept if t.rows[p].role == USER and not t.rows[p].platform_id}
    jumps_back = any(t.times[p] < t.times[p - 1] for p in kept)  # one batch can give real steps a single time
    return answers | prompts if jumps_back and (answers or len({t.times[p] for p in prompts}) > 1) else set()


def _among_marked_triples(t: Timeline, unmarked: list[Link], marked: list[Link]) -> list[Link]:
    """One marked triple shows the bug at work, up to an answer that the model gave and that stands alone."""
    triples = [link for link in (*t.taken, *marked, *unmarked) if link.evidence.kind == Kind.TRIPLE]
    tripled = {row.id for copy, first, _ in triples for row in (copy, first)}
    period, periods = 0, {}
    for row in t.writes.rows:
        period += row.from_model and row.id not in tripled
        periods[row.id] = period
    proved = {periods[copy.id] for copy, _, evidence in triples if evidence.mark is Mark.FINISH_REASON}
    return [link for link in unmarked if periods[link.copy.id] in proved]


def _surplus(t: Timeline, positions: Positions) -> Positions:
    """The results that no call waits for. A call of an earlier turn can, since requests may overlap.

    Up to 0.16 the agent can skip the start of a turn, its call too. So the two results must be of one write.
    """
    surplus: set[int] = set()
    waiting: Counter[str] = Counter()
    of_this_turn: set[str] = set()
    for p, row in enumerate(t.rows):
        if row.is_call:
            waiting.update(calls := _call_ids(row))
            of_this_turn.update(calls)
        elif row.role != TOOL:
            of_this_turn = set()
        elif waiting[answered := decode(call_id(row))]:
            waiting[answered] -= 1
        elif answered in of_this_turn:  # or else its call is not here
            surplus.add(p)
    at_once = (pair for pair in positions if t.live(pair[1]) and t.times[pair[0]] - t.times[pair[1]] < PAUSE)
    return [(copy, first) for copy, first in at_once if copy in surplus]


def _call_ids(row: Row) -> list[str]:
    try:
        return [str(call["id"]) for call in json.loads(decode(as_bytes(row.tool_calls)))]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
