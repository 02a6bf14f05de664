"""Run the rules over one session, and decide which row of each message stays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from hermes_dedup.detect.doubtful import doubtful
from hermes_dedup.detect.guards import firsts, safe_links
from hermes_dedup.detect.history import clones, replays
from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.pairs import double_writes, platform_copies
from hermes_dedup.detect.rewritten import rewritten_triples
from hermes_dedup.detect.row import Link, Row
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.turns import restarts, triples
from hermes_dedup.kinds import Kind

# These bugs copy each message as it arrives, so a row that has such copies was really sent.
PER_MESSAGE_KINDS = (Kind.PAIR, Kind.ECHO, Kind.TRIPLE)
# Repeats nest this deep: steps in a turn, turns, and runs of turns.
_NESTING = 3


class Removal(NamedTuple):
    remove: Row
    keep: Row
    link: Link  # the finding that brought `remove` into the merge


@dataclass(frozen=True)
class Plan:
    removals: tuple[Removal, ...] = ()
    doubtful: tuple[Link, ...] = ()
    undone: tuple[Link, ...] = ()  # copies that stay because the user undid their merge


def plan_session(
    live: Sequence[Row], memory: Memory, *, redo: bool = False, include_doubtful: bool = False
) -> Plan:
    """`live` is in id order. `redo` merges again what was undone."""
    whole = Timeline.of(live)
    if not whole.repeats and not any(row.platform_id for row in whole.rows):
        return Plan()
    candidates, rest = _apply_rules(whole, memory)
    found = safe_links(whole.rows, memory.unsettled(candidates))
    if len(found) < len(candidates):
        rest = whole.without(found)
    doubts = _doubts(rest, found, memory)
    undone = [] if redo or not memory.undone else [link for link in found if memory.undid(link)]
    if undone:
        found = safe_links(whole.rows, [link for link in found if not memory.undid(link)])
    if include_doubtful:
        found, doubts = safe_links(whole.rows, found + doubts), []
    return Plan(_choose_survivors(whole.rows, found), tuple(doubts), tuple(undone))


def _apply_rules(t: Timeline, memory: Memory) -> tuple[list[Link], Timeline]:
    """Each rule sees what the earlier ones left: the surest evidence first, long runs before single rows."""
    found: list[Link] = []

    def apply(rule: Callable[[Timeline], Iterable[Link]]) -> bool:
        nonlocal t
        links = list(rule(t))
        if links:
            found.extend(links)
            t = t.without(links)
        return bool(links)

    apply(clones)
    tripled = apply(triples)
    if not memory.tripled:
        apply(partial(rewritten_triples, tripled_later=tripled))
    apply(replays)
    before = len(found)
    apply(restarts)
    apply(double_writes)
    apply(partial(platform_copies, paired=memory.paired))
    if len(found) > before:
        apply(replays)  # a history replayed from memory lacks the copies that the file had
    return found, t


def _doubts(t: Timeline, found: list[Link], memory: Memory) -> list[Link]:
    """Folding equal steps can make two turns equal, so look again."""
    accounted = memory.accounted | {o.id for _, o, evidence in found if evidence.kind in PER_MESSAGE_KINDS}
    doubts: list[Link] = []
    for _ in range(_NESTING):
        if not (links := safe_links(t.rows, list(doubtful(t, accounted)))):
            break
        doubts += links
        t = t.without(links)
    return doubts


def _choose_survivors(rows: Sequence[Row], links: Sequence[Link]) -> tuple[Removal, ...]:
    """The first row stays, unless a copy has the platform id and no other message lies between them."""
    first = firsts(links)
    heirs: dict[int, Link] = {}
    for link in links:
        if link.copy.platform_id and not first[link.copy.id].platform_id:
            heirs.setdefault(first[link.copy.id].id, link)
    if heirs:
        following = dict(pairwise(row.id for row in rows if row.id not in first))
        heirs = {i: link for i, link in heirs.items() if link.copy.id <= following.get(i, link.copy.id)}
    removals = []
    for link in links:
        root = first[link.copy.id]
        heir = heirs.get(root.id)
        removals.append(Removal(root if heir is link else link.copy, heir.copy if heir else root, link))
    return tuple(removals)
