"""A user message that the agent stored, and the gateway again, with its platform id, when the turn ended."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import dropwhile

from hermes_dedup.detect.align.turns import twin
from hermes_dedup.detect.marks import Finding
from hermes_dedup.detect.row import ASSISTANT, USER, Evidence, Mark, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import Kind

PAIR = Evidence(Kind.PAIR, "same text {gap}, no reply between, carries the platform id", Mark.PAIR)
RESEND = Evidence.doubting(
    Doubt.PROMPT, "same text {gap}, with a platform id, as a newer gateway stores a resend"
)

_UUID4 = re.compile(rb".{12}4...[89ab]")


def pairs(t: Timeline) -> Iterator[Finding]:
    """`U U#`, one to one. Only a gateway up to 0.16 writes this; after it, these are two sends."""
    agent_stores_ids = False
    old_until = max((p for p in t.with_ids if _gateway_stored_its_answer(t, p)), default=-1)
    seconds_from = cache(partial(_whole_seconds_from, t))
    for p in t.with_ids:
        if (first := twin(t, p)) is None:
            agent_stores_ids |= _starts_turn(t, p)
            continue
        if agent_stores_ids and (_starts_turn(t, p) or _sent_in_vain(t, p)):
            continue
        if not (p > old_until and _may_be_by_newer_gateway(t, p) and p > seconds_from()):
            yield Finding(PAIR, [(p, first)])
        elif t.fractional(p):
            yield Finding(RESEND, [(p, first)])


def _may_be_by_newer_gateway(t: Timeline, p: int) -> bool:
    """It stores a prompt with its id if the agent cannot start. As a new send, that follows a pause."""
    origin = t.origin
    return (
        origin.newer_gateway
        or all(map(_is_minted, t.rows[p : p + 2]))
        or (origin.newer_unseen and t.paused(p))
    )


def _gateway_stored_its_answer(t: Timeline, p: int) -> bool:
    """After 0.16 the agent stores every answer. A notice from the gateway has its prompt's timestamp."""
    if not (t.in_burst(p + 1) and t.gaps[p + 1] > 0):
        return False
    answer = t.rows[p + 1]
    return answer.role == ASSISTANT and not (answer.finish_reason or answer.is_failure_notice)


def _whole_seconds_from(t: Timeline) -> int:
    """Where prompts begin to have their platform's whole second. A newer gateway gives them no other time."""
    since = list(dropwhile(t.fractional, t.prompts))
    return since[0] if 2 * sum(map(t.fractional, since)) < len(since) else 0


def _is_minted(row: Row) -> bool:
    """Late Hermes mints UUIDs of version 4. Older rows got random bytes, which look so 1 time in 64."""
    return isinstance(row.uid, bytes) and bool(_UUID4.match(row.uid))


def _starts_turn(t: Timeline, p: int) -> bool:
    """The gateway's copy ends a turn. Late Hermes stores the id with the row that starts one."""
    return not t.in_burst(p) and t.paused(p + 1) and bool(t.rows[p + 1].finish_reason)


def _sent_in_vain(t: Timeline, p: int) -> bool:
    """It came after a pause, and got no answer, or has none yet."""
    return t.paused(p) and (p + 1 == len(t.rows) or t.rows[p + 1].role == USER)
