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
from hermes_dedup.kinds import Kind


class Pass(NamedTuple):
    rule: Callable[[Timeline], Iterable[Link]]
    loaded: bool = False  # its copies are of what Hermes loaded, which may lack what earlier runs merged


# Each pass sees what those before it left.
PASSES = (
    Pass(restart.gateway_copies),  # first: it needs no speed, and two of its turns could pass for a triple
    Pass(triple.triples),  # before histories, whose copies would hide the first of three blocks
    Pass(triple.rewritten_triples),  # after the live ones, which show that the session has this bug
    Pass(replay.histories, loaded=True),  # before single rows: a replay holds their copies too
    Pass(clone.same_uids),  # after histories: it would take the equal rows out of one that loading changed
    Pass(restart.restarts),  # turns before the single rows in them
    Pass(double_write.double_writes),  # before the platform's rules, for which a prompt has one twin
    Pass(echo.codex_echoes),  # before doubled prompts, which a session of Codex looks like
    Pass(double_write.doubled_prompts),  # counts the double writes that were found
    Pass(double_write.repeated_results),  # after restarts, which repeat a call with its result
    Pass(echo.echoes),  # before pairs: in `U# U U#` the middle row can be shown to belong to the first
    Pass(pair.pairs),  # before redeliveries, each of which may be a pair
    Pass(redelivery.redeliveries),  # needs each delivery as one row
    Pass(replay.histories, loaded=True),  # a history from Hermes's memory lacks the copies just found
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
    rows = memory.as_written(live)
    written = Timeline.of(rows, origin)

    def merges_by(rules: int, last_row_id: int) -> list[Link]:
        t = Timeline.of([row for row in rows if row.id <= last_row_id], origin)
        return guard(t.rows, memory.between(live, _find(t, memory, rules)), memory.removed)[0]

    def safe(*links: Link) -> tuple[list[Link], list[Link]]:
        return guard(written.rows, links, memory.removed)

    proved, held = safe(*memory.between(live, _find(written, memory, RULES)))
    if (unsettled := memory.unsettled(proved, merges_by)) != proved:
        proved, _ = safe(*unsettled)
    taken = [*memory.removed, *proved, *held]
    rest = written.without(taken) if taken else written
    unsure = held + memory.between(live, witness.uncleared(rest, doubts(rest)))
    if not proved and not unsure:  # speed
        return Plan()
    unsure = [link for link in safe(*proved, *unsure)[0] if link.evidence.kind == Kind.DOUBTFUL]
    wanted = [link for link in proved if redo or not memory.undid(link)] + _asked_for(live, unsure, doubtful)
    merges = proved if wanted == proved else safe(*wanted)[0]
    going = {link.copy.id for link in merges}
    return Plan(
        _choose_survivors([row for row in live if row.role != META], merges),
        tuple(link for link in unsure if link.copy.id not in going),
        tuple(link for link in proved if link.copy.id not in going),
    )


def _find(t: Timeline, memory: Memory, rules: int) -> Sequence[Link]:
    """The copies that this version of the rules can prove."""
    seen: dict[object, Timeline] = {}
    for rule, loaded in PASSES:
        if seen.get(rule) is t:  # no other pass has found anything since
            continue
        views = (t, t.without(memory.removed)) if loaded and memory.removed else (t,)
        found = {link.copy.id: link for view in views for link in rule(view) if link.evidence.since <= rules}
        if found and (links := witness.confirmed(t, list(filter(memory.admits, found.values())), memory)):
            t = t.without(links)
        seen[rule] = t
    return t.taken


def _asked_for(live: Sequence[Row], unsure: list[Link], doubtful: bool | Collection[int]) -> list[Link]:
    """Naming any row of a repeated turn takes the turn."""
    if isinstance(doubtful, bool):
        return unsure if doubtful else []
    named = frozenset(doubtful)
    turns = chain(*witness.stretches([row for row in live if row.role != META], unsure))
    return [link for turn in turns if any(link.copy.id in named for link in turn) for link in turn]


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
