"""Run the rules over one session, and decide which row of each message stays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from hermes_dedup.detect.guards import check_values, firsts, in_order, whole_turns
from hermes_dedup.detect.memory import RULES, Memory
from hermes_dedup.detect.row import Evidence, Link, Row
from hermes_dedup.detect.rules.clone import clone
from hermes_dedup.detect.rules.double_write import double_writes, doubled_prompts, repeated_results
from hermes_dedup.detect.rules.doubtful import doubtful_neighbours, doubtful_runs
from hermes_dedup.detect.rules.echo import echoes
from hermes_dedup.detect.rules.pair import pairs
from hermes_dedup.detect.rules.redelivery import redeliveries
from hermes_dedup.detect.rules.replay import first_turn_replays, replay
from hermes_dedup.detect.rules.restart import restarts
from hermes_dedup.detect.rules.triple import rewritten_triples, triples
from hermes_dedup.detect.runs import find_runs, may_hold_runs
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.twins import unpaired
from hermes_dedup.kinds import Kind

HELD = Evidence(Kind.DOUBTFUL, "same again {gap}, in a turn that cannot be merged whole")

# These bugs copy each message as it arrives, so a row that has such copies was really sent.
_PER_MESSAGE_KINDS = (Kind.PAIR, Kind.ECHO, Kind.TRIPLE)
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
    with_ids = any(map(attrgetter("platform_id"), whole.rows))
    if not (whole.repeats or with_ids or memory.removed or may_hold_runs(whole)):  # speed
        return Plan()
    candidates, rest = _apply_rules(live, whole, memory, with_ids=with_ids)
    found, held = _guard(whole, candidates, memory)
    if len(found) + len(held) < len(candidates):
        rest = whole.without(found + held)
    doubts = _doubts(rest, found, memory) + held
    if doubts:  # speed
        everything = _whole_turns(whole, check_values(in_order(found + doubts)), memory)
        doubts = [link for link in everything if link.evidence.kind == Kind.DOUBTFUL]
    undone: list[Link] = []
    if memory.undone and not redo:
        wanted = _whole_turns(whole, [link for link in found if not memory.undid(link)], memory)
        going = {link.copy.id for link in wanted}
        found, undone = wanted, [link for link in found if link.copy.id not in going]
    if include_doubtful:
        found, doubts = _whole_turns(whole, check_values(in_order(found + doubts)), memory), []
    return Plan(_choose_survivors(whole.rows, found), tuple(doubts), tuple(undone))


def _apply_rules(
    live: Sequence[Row], t: Timeline, memory: Memory, *, with_ids: bool
) -> tuple[list[Link], Timeline]:
    """Each rule sees what the earlier ones left: the surest evidence first, long runs before single rows."""
    found: list[Link] = []

    def apply(findings: Iterable[Link]) -> list[Link]:
        nonlocal t
        if links := list(findings):
            found.extend(links)
            t = t.without(links)
        return links

    if memory.removed:
        apply(_rest_of_replays(live, memory.removed))
    tripled = apply(triples(t))
    if Kind.TRIPLE not in memory.merged:  # or else three equal turns in a rewrite are real
        apply(rewritten_triples(t, tripled_later=bool(tripled)))
    apply(_histories(t))
    before = len(found)
    apply(restarts(t))
    doubled = {link.original.id for link in apply(double_writes(t))}
    apply(doubled_prompts(t, doubled.union(memory.merged.get(Kind.DOUBLE_WRITE, ()))))
    apply(repeated_results(t))
    if with_ids:  # speed
        apply(_platform_copies(t, memory))
    if len(found) > before:
        apply(_histories(t))  # a history replayed from memory lacks the copies that the file had
    return found, t


def _histories(t: Timeline) -> list[Link]:
    links, unproved = find_runs(t, lambda t, run: clone(t, run) or replay(t, run))
    return [*links, *first_turn_replays(t, unproved, links)] if links else []


def _platform_copies(t: Timeline, memory: Memory) -> list[Link]:
    prompts = unpaired(t, memory.paired)
    echoed = list(echoes(t, prompts))
    paired = list(pairs(t, prompts, echoed))
    return [*echoed, *paired, *redeliveries(t, paired)]


def _rest_of_replays(live: Sequence[Row], removed: Sequence[Link]) -> list[Link]:
    """Older rules took only some rows of a replay. With those back in their places, it shows again."""
    survivors = {link.copy.id: link.original for link in removed}
    links = in_order(_histories(Timeline.of(_restored(live, removed))))
    begun = any(link.copy.id in survivors for link in links)
    first = firsts(links)
    rest = []
    for copy, _, evidence in links:
        original = survivors.get(first[copy.id].id, first[copy.id])
        if copy.id not in survivors and original.id < copy.id:
            rest.append(Link(copy, original, evidence._replace(since=RULES) if begun else evidence))
    return rest


def _restored(rows: Sequence[Row], removed: Sequence[Link]) -> list[Row]:
    return sorted([*rows, *(link.copy for link in removed)], key=attrgetter("id"))


def _guard(t: Timeline, candidates: list[Link], memory: Memory) -> tuple[list[Link], list[Link]]:
    """The links that may be applied, and those that a guard holds back as doubtful."""
    checked = check_values(in_order(candidates))
    sure = [link for link in checked if link.evidence.kind != Kind.DOUBTFUL]
    safe = _whole_turns(t, sure, memory)
    held = []
    if len(safe) < len(checked):  # speed
        going = {link.copy.id for link in safe}
        held = [_as_doubtful(link) for link in checked if link.copy.id not in going]
    found = memory.unsettled(safe)
    return (_whole_turns(t, found, memory) if len(found) < len(safe) else found), held


def _as_doubtful(link: Link) -> Link:
    return link if link.evidence.kind == Kind.DOUBTFUL else link._replace(evidence=HELD)


def _whole_turns(t: Timeline, ordered: list[Link], memory: Memory) -> list[Link]:
    """A turn of which older rules took a part counts as whole with that part."""
    if not memory.removed:  # speed
        return whole_turns(t.rows, ordered)
    gone = {link.copy.id for link in memory.removed}
    links = whole_turns(_restored(t.rows, memory.removed), in_order([*ordered, *memory.removed]))
    return [link for link in links if link.copy.id not in gone]


def _doubts(t: Timeline, found: list[Link], memory: Memory) -> list[Link]:
    """Folding equal steps can make two turns equal, so look again."""
    accounted = {original.id for _, original, evidence in found if evidence.kind in _PER_MESSAGE_KINDS}
    accounted.update(*(memory.merged.get(kind, ()) for kind in _PER_MESSAGE_KINDS))
    doubts: list[Link] = []
    for _ in range(_NESTING):
        if not (links := list(doubtful_neighbours(t, accounted))):
            break
        doubts += links
        t = t.without(links)
    return doubts + doubtful_runs(t)


def _choose_survivors(rows: Sequence[Row], links: Sequence[Link]) -> tuple[Removal, ...]:
    """The first row stays, unless a pair's copy has the platform id and no message lies between them."""
    first = firsts(links)
    heirs: dict[int, Link] = {}
    for link in links:
        if link.evidence.kind == Kind.PAIR and not first[link.copy.id].platform_id:
            heirs.setdefault(first[link.copy.id].id, link)
    if not heirs:  # speed
        return tuple([Removal(link.copy, first[link.copy.id], link) for link in links])
    following = dict(pairwise(row.id for row in rows if row.id not in first))
    heirs = {i: link for i, link in heirs.items() if link.copy.id <= following.get(i, link.copy.id)}
    removals = []
    for link in links:
        root = first[link.copy.id]
        heir = heirs.get(root.id)
        removals.append(Removal(root if heir is link else link.copy, heir.copy if heir else root, link))
    return tuple(removals)
