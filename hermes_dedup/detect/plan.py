"""Run the rules over one session, and decide which row of each message stays."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from hermes_dedup.detect.guards import firsts, guard
from hermes_dedup.detect.marks import Finding, judged
from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.row import ASSISTANT, META, USER, Link, Origin, Row
from hermes_dedup.detect.rules import clone, double_write, echo, pair, redelivery, replay, restart, triple
from hermes_dedup.detect.rules.doubtful import doubts, repeated_turns
from hermes_dedup.detect.rules.real import real_repeats
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import ABOUT

Rule = Callable[[Timeline], Iterable[Finding]]


class Pass(NamedTuple):
    rule: Rule
    equal: bool = False  # it needs two equal rows, so most sessions can skip it
    loaded: bool = False  # its copies are of what Hermes loaded, which may lack what earlier runs merged


# Each pass sees what those before it left.
PASSES = (
    Pass(restart.gateway_copies, equal=True),  # first, since two of its turns could pass for a triple
    Pass(triple.triples, equal=True),
    Pass(triple.rewritten_triples, equal=True),  # after the live ones, which show the bug at work
    Pass(replay.histories, loaded=True),  # before single rows: a replay holds their copies too
    Pass(clone.same_uids),  # after histories, or it would leave the rows that loading joined
    Pass(double_write.repeated_results, equal=True),
    Pass(echo.codex_echoes, equal=True),  # before pairs: in `U# U a, U#` the middle row is an echo
    Pass(pair.pairs),
    Pass(redelivery.redeliveries),  # after pairs, since it needs each delivery as one row
)


class Removal(NamedTuple):
    remove: Row
    keep: Row
    link: Link  # the finding that brought `remove` into the merge


@dataclass(frozen=True)
class Plan:
    removals: tuple[Removal, ...] = ()
    doubtful: tuple[Link, ...] = ()
    left: tuple[Link, ...] = ()  # proved copies that were not wanted, with the rest of their turns
    stuck: tuple[Link, ...] = ()  # marked copies that cannot go even on request, each with the reason
    repeats: int = 0  # prompts and answers with an earlier one's text, and neither copies nor doubtful


class Rejudged(NamedTuple):
    """The ids of the rows that other rules have merged, and that bear no mark by today's."""

    likely: set[int]  # copies all the same
    unproved: set[int]  # real or unclear


def plan_session(
    live: Sequence[Row],
    memory: Memory,
    origin: Origin,
    *,
    wanted: Callable[[Link], bool] | None = None,
    asked: Callable[[Link], bool] | None = None,
    named: Collection[int] = (),
) -> Plan:
    """`live` is in id order. The `wanted` copies go, the doubtful rows `asked` for, and the `named`."""
    t = Timeline.of(memory.as_written(live), origin)
    found, unmarked = _find(t, memory)
    proved, marked = guard(t.rows, memory.unnumbered(memory.between(live, found)), memory.removed)
    held = marked + memory.between(live, unmarked)
    removals = _choose_survivors(live, proved)
    # Doubts are about the rows that stay, so they are the same before the merge and after it.
    merged = [*memory.removed, *map(_as_merged, removals)]
    staying = t.without(merged)
    unsure = held + memory.between(live, doubts(staying.without(held)))
    standing = list(filter(wanted, proved))
    if not unsure and len(standing) == len(proved):  # speed
        return Plan(removals, repeats=_count_repeats(staying.rows))
    unsure = _by_turn(staying, guard(t.rows, unsure, merged)[0])  # only a turn that can go whole is offered
    offered = {link.copy.id for link in unsure}
    stuck = tuple(link for link in marked if link.copy.id not in offered)
    standing += filter(asked, unsure) if asked else ()
    standing += _named(t.without([*memory.removed, *standing]), proved + unsure, named) if named else ()
    merges, _ = guard(t.rows, standing, memory.removed)
    going, suspects = {link.copy.id for link in merges}, offered.union(link.copy.id for link in stuck)
    return Plan(
        _choose_survivors(live, merges),
        tuple(link for link in unsure if link.copy.id not in going),
        tuple(link for link in proved if link.copy.id not in going),
        stuck,
        _count_repeats([row for row in staying.rows if row.id not in suspects]),
    )


def rejudge(live: Sequence[Row], memory: Memory, origin: Origin) -> Rejudged:
    """Judges the `unconfirmed` merges as if they had never been made."""
    t = Timeline.of(memory.as_written(live), origin)
    found, unsure = _find(t, memory)
    if not (unmarked := _unjoined(t, found, memory)):  # speed
        return Rejudged(set(), set())
    unsure += doubts(t.without([*found, *memory.confirmed, *unsure]))
    likely = [link for link in unsure if link.evidence.is_likely]
    unproved = (unmarked & _unjoined(t, [*found, *likely], memory)).difference(
        link.copy.id for link in likely
    )
    return Rejudged(unmarked - unproved, unproved)


def _by_turn(t: Timeline, links: Sequence[Link]) -> list[Link]:
    """A turn goes whole, so its rows get one doubt. It is likely only if each of them is."""
    turns = repeated_turns(t.rows, links) if links else []
    weakest = (min(turn, key=lambda link: link.evidence.is_likely).evidence.doubt for turn in turns)
    return [
        link if link.evidence.doubt == doubt else link._replace(evidence=link.evidence._replace(doubt=doubt))
        for turn, doubt in zip(turns, weakest, strict=True)
        for link in turn
    ]


def why_real(live: Sequence[Row], origin: Origin, suspects: Collection[int]) -> dict[int, str]:
    """For the rows that equal an earlier one and are not among the `suspects`, by id."""
    return real_repeats(Timeline.of([row for row in live if row.id not in suspects], origin))


def _as_merged(removal: Removal) -> Link:
    gone, kept, link = removal
    if kept is link.original:  # speed
        return link
    return Link(gone, kept, link.evidence)


def _count_repeats(rows: Sequence[Row]) -> int:
    prompts = [row.content or b"" for row in rows if row.role == USER]
    replies = [row.content or b"" for row in rows if row.role == ASSISTANT and not row.is_call]
    return len(prompts) - len(set(prompts)) + len(replies) - len(set(replies))


def _find(t: Timeline, memory: Memory) -> tuple[Sequence[Link], list[Link]]:
    """The links that bear a mark, and the doubtful ones that were found among them."""
    unmarked: list[Link] = []
    for rule, equal, loaded in PASSES:
        if equal and not t.repeats:  # speed
            continue
        judge = partial(_judge, rule)
        if links := memory.admitted(memory.as_loaded(judge, t) if loaded else judge(t)):
            unmarked += (link for link in links if not link.evidence.mark)
            t = t.without([link for link in links if link.evidence.mark])
    taken = {link.copy.id for link in t.taken} if unmarked else ()
    return t.taken, [link for link in unmarked if link.copy.id not in taken]


def _judge(rule: Rule, t: Timeline) -> list[Link]:
    return judged(t, rule(t))


def _unjoined(t: Timeline, found: Sequence[Link], memory: Memory) -> set[int]:
    """The ids of the unconfirmed rows that these links do not join to their survivors."""
    linked = {link.copy.id for link in found}
    # Where the later row of a pair was kept, the link runs the other way.
    sure = [k for k in memory.confirmed if k.copy.id not in linked and k.original.id < k.copy.id]
    first = firsts(guard(t.rows, [*found, *sure], ())[0])
    return {
        copy.id
        for copy, kept, _ in memory.removed
        if copy.id in memory.unconfirmed and first.get(copy.id, copy).id != first.get(kept.id, kept).id
    }


def _named(t: Timeline, links: list[Link], ids: Collection[int]) -> list[Link]:
    """Naming any row of a repeated turn takes the turn."""
    turns = repeated_turns(t.rows, links)
    return [link for turn in turns if any(link.takes_one_of(ids) for link in turn) for link in turn]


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
