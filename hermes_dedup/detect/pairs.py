"""Rules for a single message that was stored again."""

from collections.abc import Collection, Iterator
from itertools import groupby

from hermes_dedup.detect.row import TOOL, USER, Evidence, Link, Row, compatible, without_system_note
from hermes_dedup.detect.timeline import TURN_LIMIT, Timeline
from hermes_dedup.keys import count_tool_calls
from hermes_dedup.kinds import Kind

PAIR = Evidence(Kind.PAIR, "same text {gap}, no reply between, carries the platform id")
ECHO = Evidence(Kind.ECHO, "same text {gap}, no reply between, echoes the row with the platform id")
DOUBLE_WRITE = Evidence(Kind.DOUBLE_WRITE, "same message {gap}, too soon to have been sent twice")
REDELIVERY = Evidence(Kind.REDELIVERY, "same text and same platform id {gap}, no reply between")


def double_writes(t: Timeline) -> Iterator[Link]:
    """`U U`: neighbours from the same instant, outside any bulk write."""
    neighbours = [p for p, before in t.repeats.items() if before == p - 1]
    for _, numbered in groupby(enumerate(neighbours), lambda pair: pair[1] - pair[0]):
        run = [p for _, p in numbered]
        for p in run:
            if t.same(p - 1, p) and t.instant(p - 1, p) and not t.bulk(p) and _written_twice(t, run, p):
                yield Link(t.rows[p], t.rows[p - 1], DOUBLE_WRITE)


def _written_twice(t: Timeline, run: list[int], p: int) -> bool:
    """`run` holds the positions that each repeat the row before them."""
    first, row, before = run[0] - 1, t.rows[p], t.rows[p - 1]
    one_timestamp = t.times[p] == t.times[p - 1]
    if row.role != USER:
        # Parallel calls that reuse an id can each get an equal result.
        parallel = row.role == TOOL and (first == 0 or count_tool_calls(t.rows[first - 1].tool_calls) != 1)
        return one_timestamp and t.gaps[first] != 0 and not parallel
    # A person's message starts a burst. In the middle of one, both rows were copied from a list.
    if t.tight(first):
        return False
    return one_timestamp or not (
        t.opening_burst_reaches(run[-1] + 1) or row.platform_id or before.platform_id
    )


def platform_copies(t: Timeline, paired: Collection[bytes]) -> Iterator[Link]:
    """Pairs, echoes and redeliveries. `paired` holds the platform ids that an earlier run merged."""
    first_write = {}
    for link in _gateway_pairs(t, paired):
        first_write[link.copy.id] = link.original
        yield link
    for link in _redeliveries(t):  # each delivery may itself be a pair
        yield link._replace(copy=first_write.get(link.copy.id, link.copy))


def _gateway_pairs(t: Timeline, paired: Collection[bytes]) -> Iterator[Link]:
    """`U U#` and `U# U`, one to one."""
    taken, agent_stores_ids = -1, False
    for p, row in enumerate(t.rows):
        if not row.platform_id or row.role != USER or row.platform_id in paired:
            continue
        before, after = _twin(t, p, -1), _twin(t, p, +1)
        # The gateway's copy ends a turn. Late Hermes stores the id with the row that starts one.
        starts_turn = t.paused(p) and t.paused(p + 1) and bool(t.rows[p + 1].finish_reason)
        agent_stores_ids |= starts_turn and before is None
        # A message's two writes never lie on both sides of a rewrite.
        ends_rewrite = before is not None and t.same_insert(before) and not t.same_insert(p)
        if before == taken or ends_rewrite or (starts_turn and agent_stores_ids):
            before = None
        # The platform's clock gives whole seconds, and the agent's does not.
        stamped_on_receipt = after is not None and t.times[p] % 1 == 0 and t.fractional(after)
        if before is not None and not stamped_on_receipt:
            yield Link(row, t.rows[before], PAIR)
        elif after is not None and (stamped_on_receipt or (t.instant(p, after) and not t.bulk(after))):
            taken = after
            yield Link(t.rows[after], row, ECHO)


def _twin(t: Timeline, p: int, step: int) -> int | None:
    """The next row in this direction, past any tool steps, if it is row `p` without its platform id."""
    q = p + step
    while 0 <= q < len(t.rows) and (t.rows[q].role == TOOL or t.rows[q].is_call):
        q += step
    if not 0 <= q < len(t.rows) or t.rows[q].role != USER or t.rows[q].platform_id:
        return None
    equal = t.keys[q] == t.keys[p] or _only_adds_note(t.rows[q], t.rows[p])
    return (
        q
        if equal and compatible(t.rows[q], t.rows[p]) and abs(t.times[q] - t.times[p]) < TURN_LIMIT
        else None
    )


def _only_adds_note(noted: Row, plain: Row) -> bool:
    text = without_system_note(noted.content)
    return bool(text) and (text, noted.tool_calls, noted.details) == (
        plain.content,
        plain.tool_calls,
        plain.details,
    )


def _redeliveries(t: Timeline) -> Iterator[Link]:
    """`U# U#`: one platform message again, before it got a reply."""
    if not any(t.rows[p].platform_id for p in t.repeats):
        return
    unanswered: dict[tuple[int, bytes], Row] = {}
    for key, row in zip(t.keys, t.rows, strict=True):
        if row.role == USER and row.platform_id:
            first = unanswered.setdefault((key, row.platform_id), row)
            if first is not row and compatible(first, row):
                yield Link(row, first, REDELIVERY)
        elif row.is_reply:
            unanswered.clear()
