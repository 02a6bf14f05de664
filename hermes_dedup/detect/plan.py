"""Run the rules over one session, and decide which row of each message stays."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from hermes_dedup.detect import witness
from hermes_dedup.detect.guards import firsts, guard
from hermes_dedup.detect.memory import RULES, Memory
from hermes_dedup.detect.row import META, Link, Origin, Row
from hermes_dedup.detect.rules import clone, double_write, echo, pair, redelivery, replay, restart, triple
from hermes_dedup.detect.rules.doubtful import doubts
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import ABOUT, Kind

Filter = Callable[[list[Link]], list[Link]]


class Pass(NamedTuple):
    rule: Callable[[Timeline], Iterable[Link]]
    equal: bool = False  # it needs two equal rows, so most sessions can skip it
    loaded: bool = False  # its copies are of what Hermes loaded, which may lack what earlier runs merged


_HISTORIES = Pass(replay.histories, loaded=True)

# Each pass sees what those before it left.
PASSES = (
    Pass(restart.gateway_copies, equal=True),  # first, since two of its turns could pass for a triple
    Pass(triple.triples, equal=True),  # before histories, which would take one block of three
    Pass(triple.rewritten_triples, equal=True),  # after the live ones, which show the bug at work
    _HISTORIES,  # before single rows: a replay holds their copies too
    Pass(clone.same_uids, equal=True),  # after histories, or it would leave the rows that loading changed
    Pass(restart.restarts, equal=True),  # turns before the single rows in them
    Pass(double_write.double_writes, equal=True),  # before pairs, for which a prompt has one twin
    Pass(echo.codex_echoes, equal=True),  # before doubled prompts, which Codex's look like
    Pass(double_write.doubled_prompts, equal=True),  # counts the double writes that were found
    Pass(double_write.repeated_results, equal=True),  # after restarts, which repeat a call too
    Pass(echo.echoes),  # before pairs: `U# U U#` can show that the middle row is an echo
    Pass(pair.pairs),  # before redeliveries, each of which may be a pair
    Pass(redelivery.redeliveries),  # needs each delivery as one row
    _HISTORIES,  # again: a history from Hermes's memory lacks the copies that were just found
)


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
    live: Sequence[Row],
    memory: Memory,
    origin: Callable[[], Origin],
    *,
    redo: bool = False,
    doubtful: bool | Collection[int] = False,
) -> Plan:
    """`live` is in id order. `redo` merges again what was undone. `doubtful` rows go too: all, or these."""
    written = memory.as_written(live)

    def prove(rows: Sequence[Row], rules: int, wanted: Filter) -> tuple[Timeline, list[Link], list[Link]]:
        t = Timeline.of(rows, origin)
        return t, *guard(t.rows, memory.between(live, _find(t, memory, rules)), memory.removed, wanted)

    def merges_by(rules: int, last_row_id: int) -> list[Link]:
        return prove([row for row in written if row.id <= last_row_id], rules, list)[1]

    t, proved, held = prove(written, RULES, lambda links: memory.unsettled(links, merges_by))
    rest = t.without([*memory.removed, *proved, *held])
    unsure = held + memory.between(live, witness.uncleared(rest, doubts(rest)))
    if not unsure and not memory.undone:  # speed
        return Plan(_choose_survivors(live, proved))

    def beside(links: list[Link], more: list[Link]) -> list[Link]:
        """A row is offered or merged only if its turn is whole with the others that go."""
        return guard(t.rows, links + more, memory.removed)[0]

    unsure = [link for link in beside(proved, unsure) if link.evidence.kind == Kind.DOUBTFUL]
    standing = [link for link in proved if redo or not memory.undid(link)]
    merges = beside(standing, _asked_for(t, [*memory.removed, *proved], unsure, doubtful))
    going = {link.copy.id for link in merges}
    return Plan(
        _choose_survivors(live, merges),
        tuple(link for link in unsure if link.copy.id not in going),
        tuple(link for link in proved if link.copy.id not in going),
    )


def _find(t: Timeline, memory: Memory, rules: int) -> Sequence[Link]:
    """The copies that this version of the rules can prove."""
    seen: dict[object, Timeline] = {}
    for rule, equal, loaded in PASSES:
        if equal and not t.repeats:  # speed
            continue
        if seen.get(rule) is not t:  # or else no other pass has found anything since
            if found := [*(memory.as_loaded(rule, t) if loaded else rule(t))]:
                links = memory.admitted([link for link in found if link.evidence.since <= rules])
                t = t.without(witness.confirmed(t, links, memory))
            seen[rule] = t
    return t.taken


def _asked_for(t: Timeline, gone: list[Link], unsure: list[Link], ids: bool | Collection[int]) -> list[Link]:
    """Naming any row of a repeated turn takes the turn, even if rows that are `gone` stand in it."""
    if isinstance(ids, bool):
        return unsure if ids else []
    turns = chain(*witness.stretches(t.without(gone).rows, unsure))
    return [link for turn in turns if any(link.copy.id in ids for link in turn) for link in turn]


def _choose_survivors(rows: Sequence[Row], links: Sequence[Link]) -> tuple[Removal, ...]:
    """The first row stays, unless a pair's copy has the platform id and no message lies between them."""
    first = firsts(links)
    heirs: dict[int, Link] = {}
    for link in links:
        root = first[link.copy.id]
        if link.copy.platform_id and not root.platform_id and ABOUT[link.evidence.kind].by_platform_id:
            heirs.setdefault(root.id, link)
    if not heirs:  # speed
        return tuple([Removal(link.copy, first[link.copy.id], link) for link in links])
    following = dict(pairwise(row.id for row in rows if row.id not in first and row.role != META))
    heirs = {i: link for i, link in heirs.items() if link.copy.id <= following.get(i, link.copy.id)}
    removals = []
    for link in links:
        root = first[link.copy.id]
        heir = heirs.get(root.id)
        removals.append(Removal(root if heir is link else link.copy, heir.copy if heir else root, link))
    return tuple(removals)
