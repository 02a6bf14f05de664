"""A single row that was stored twice in a row, with no platform id to show it."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hermes_dedup.detect.row import ASSISTANT, TOOL, USER, Evidence, Link, Row, by_column
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind
from hermes_dedup.sqltext import as_bytes, decode

DOUBLE_WRITE = Evidence(
    Kind.DOUBLE_WRITE, "same message {gap}, too soon to have been sent twice", by_speed=True
)
STRETCH = DOUBLE_WRITE._replace(
    words="same text {gap}, in a stretch where every prompt is doubled",
    since=2,
    unless_merged=Kind.DOUBLE_WRITE,
)
RESULT = Evidence(Kind.DOUBLE_WRITE, "same result {gap}, for a call that was made once", since=2)

# Nobody sees a send fail and sends it again in less time than this.
TOO_FAST = 0.5
# A bridge stores the prompt, and the agent does so again once it has started, which can take seconds.
AGENT_START = 20.0
# Two doubled and answered prompts in a row are an ordinary bad day for a model.
_MIN_STRETCH = 3


def double_writes(t: Timeline) -> list[Link]:
    """`U U`: neighbours from one instant."""
    firsts: dict[int, int] = {}
    for p, before in t.repeats.items():
        if before == p - 1 and t.same_instant(p):
            firsts[p] = firsts.get(before, before)
    twice = [p for p, first in firsts.items() if _prompt_twice(t, first, p) or _answer_twice(t, first, p)]
    proved = [p for p in twice if t.live(firsts[p])]
    if proved and twice[0] == 1 and _first_prompt_stands_apart(t):
        proved.append(1)
    return t.links(((p, p - 1) for p in proved), DOUBLE_WRITE)


def _first_prompt_stands_apart(t: Timeline) -> bool:
    """Its two rows could be a short rewrite, but hardly in a session that is proved to have this bug."""
    return t.unknown(0) and t.paused(2)


def _prompt_twice(t: Timeline, first: int, p: int) -> bool:
    """A person's message starts a burst of one turn. In any other, both rows were copied from a list."""
    bare = _is_bare_prompt(t.rows[p]) and _is_bare_prompt(t.rows[p - 1])
    return bare and not t.in_burst(first) and not t.in_list(p)


def _answer_twice(t: Timeline, first: int, p: int) -> bool:
    """They have one timestamp, and not because a whole batch does."""
    return t.rows[p].role == ASSISTANT and t.gaps[p] == 0 and t.gaps[first] != 0


def _is_bare_prompt(row: Row) -> bool:
    """Rows with a platform id are left to the rules that pair them one to one.

    A group's talk has no second writer, and can arrive as a backlog, all at once.
    """
    return row.role == USER and not row.platform_id and not row.is_observed


def repeated_results(t: Timeline) -> Iterator[Link]:
    """`C T T`: more equal results than there were calls with that id."""
    if not any(t.rows[p].role == TOOL and t.rows[p - 1].role == TOOL for p in t.repeats):  # speed
        return
    unanswered: Counter[object] = Counter()
    results: dict[int, Row] = {}
    for p, row in enumerate(t.rows):
        if row.role != TOOL:
            if not row.is_call:
                unanswered = Counter()
            unanswered.update(_call_ids(row) if row.is_call else ())
            results = {}
            continue
        call_id = decode(by_column(row.details).get(b"tool_call_id", b""))
        if call_id not in unanswered:  # its call is not here, so nothing says how often it was made
            continue
        if unanswered[call_id] <= 0 and t.keys[p] in results and not t.parallel:
            yield Link(row, results[t.keys[p]], RESULT)
        unanswered[call_id] -= 1
        results.setdefault(t.keys[p], row)


def _call_ids(row: Row) -> list[str]:
    try:
        return [str(call["id"]) for call in json.loads(decode(as_bytes(row.tool_calls)))]
    except (ValueError, TypeError, KeyError, RecursionError):
        return []


class _Doubled(NamedTuple):
    end: int  # the position after its rows
    too_fast: bool
    link: Link | None  # none if its copy is already gone


def doubled_prompts(t: Timeline) -> Iterator[Link]:
    """`U U A, U U A, U U A`."""
    if not any(before == p - 1 and t.rows[p].role == USER for p, before in t.repeats.items()):  # speed
        return
    for stretch in _stretches(t, t.survivors(Kind.DOUBLE_WRITE)):
        answered = sum(prompt.end < len(t.rows) and t.rows[prompt.end].role != USER for prompt in stretch)
        if answered >= _MIN_STRETCH and any(prompt.too_fast for prompt in stretch):
            yield from (prompt.link for prompt in stretch if prompt.link)


def _stretches(t: Timeline, doubled: Collection[int]) -> Iterator[list[_Doubled]]:
    """The prompts that are each doubled, between those that are not. The `doubled` ids had instant copies."""
    stretch: list[_Doubled] = []
    done = 0
    for p, row in enumerate(t.rows):
        if row.role != USER or p < done:
            continue
        if row.id in doubled:
            stretch.append(_Doubled(p + 1, too_fast=t.live(p), link=None))
        elif _has_double(t, p, doubled):
            done, gap = p + 2, t.times[p + 1] - t.times[p]
            link = Link(t.rows[p + 1], row, STRETCH) if 0 <= gap < AGENT_START else None
            stretch.append(_Doubled(done, too_fast=0 < gap < TOO_FAST and t.live(p), link=link))
        else:
            yield stretch
            stretch = []
    yield stretch


def _has_double(t: Timeline, p: int, doubled: Collection[int]) -> bool:
    return (
        t.repeats.get(p + 1) == p
        and _is_bare_prompt(t.rows[p])
        and _is_bare_prompt(t.rows[p + 1])
        and t.rows[p + 1].id not in doubled
        and not t.in_burst(p)
        and not t.rewritten(p)
        and t.keys[p] not in t.parallel
    )
