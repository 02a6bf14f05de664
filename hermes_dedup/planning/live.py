"""The plan for a session's live rows: the verdict of the rules, less what the user and the store forbid."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from operator import length_hint

from hermes_dedup.detect.plan import Plan, Removal, plan_session
from hermes_dedup.detect.row import Columns, Evidence, Link, Origin, Row
from hermes_dedup.detect.timing import numbers
from hermes_dedup.planning.healing import Healed, heal
from hermes_dedup.planning.obstacles import Obstacle, count_held
from hermes_dedup.planning.part import Context, Part
from hermes_dedup.results import Answer, Hindrance, RowName
from hermes_dedup.sqltext import as_bytes, decode
from hermes_dedup.store.change.removal import Copies
from hermes_dedup.store.hermes import sessions
from hermes_dedup.store.ledger import answers
from hermes_dedup.store.ledger.journal import Reason
from hermes_dedup.store.ledger.recall import PutBack
from hermes_dedup.store.ledger.seen import Summary


def plan_live(context: Context, session_id: str, stored: Sequence[Row], origin: Origin) -> Part:
    """First the rows come back that must, and then the session is judged with them."""
    store, (memory, put_back) = context.store, context.recall.live(session_id, stored)
    live, healed = stored, None
    if memory.unconfirmed:
        healed = heal(store, session_id, stored, memory, origin, context.recall, context.obstacles)
        memory, live = memory.without(set(healed.back), stored)
        inactive = set(healed.back).difference(healed.live)
        live = [row for row in live if row.id not in inactive]
    given = [answer for answer in context.request.answers if answer.session_id == session_id]
    names = answers.names(live) if given else {}
    merge, real, missing = _answered(given, names)
    plan = plan_session(
        live,
        memory,
        origin,
        wanted=_wanted(context, stored, put_back),
        asked=_asked(context, merge, {*real, *put_back.pinned}),
        named=context.request.rows,
    )
    part = _part(context, session_id, origin, stored, live, plan, put_back, healed)
    if merge or real or missing:
        open_rows = set(part.doubtful.ids)
        part = part._replace(
            real=[names[row_id] for row_id in sorted(real & open_rows)],
            after=part.after._replace(
                doubts=_doubts(k for k in plan.doubtful if k.copy.id in open_rows - real)
            ),
            unanswered=missing or bool(merge & open_rows),
        )
    return _unless_at_risk(context, origin, stored, live, part)


def _answered(given: Iterable[Answer], names: dict[int, RowName]) -> tuple[set[int], set[int], bool]:
    """The ids to merge, those that are real, and whether the rows of an answer are no longer there."""
    merge, real, missing = set[int](), set[int](), False
    for answer in given:
        found = answers.find(answer.rows, names)
        if len(found) < len(answer.rows):
            missing = True
        else:
            (merge if answer.merge else real).update(found)
    return merge - real, real, missing


def _wanted(context: Context, live: Sequence[Row], put_back: PutBack) -> Callable[[Link], bool] | None:
    """Which marked copies go: all, but for what the user has put back."""
    request, restored = context.request, context.restored
    if request.live and not (any(put_back) or restored):  # speed
        return None
    undone = () if request.takes_undone_rows else put_back.undone
    renumbered = bool(restored and live and live[0].id > restored.last_id)

    def wanted(link: Link) -> bool:
        is_undone = link.copy.id in undone and link.original.id in undone
        is_restored = restored and restored.holds(link.copy, renumbered)
        return request.live and not (is_undone or is_restored or link.takes_one_of(put_back.pinned))

    return wanted


def _asked(context: Context, answered: set[int], real: set[int]) -> Callable[[Link], bool]:
    """Which doubtful rows go."""
    request = context.request
    return lambda link: (
        not link.takes_one_of(real)
        and (request.doubtful or (request.likely and link.evidence.is_likely) or link.copy.id in answered)
    )


def _part(
    context: Context,
    session_id: str,
    origin: Origin,
    stored: Sequence[Row],
    live: Sequence[Row],
    plan: Plan,
    put_back: PutBack,
    healed: Healed | None,
) -> Part:
    cells = Columns.of(stored)
    before = Summary(len(stored), _text(cells), _roles(cells), {}, plan.repeats, spared=bool(plan.left))
    if not (plan.removals or plan.doubtful or plan.left or plan.stuck or healed):  # speed
        return Part(before, before, read=True)
    doubtful = [link for link in plan.doubtful if not link.takes_one_of(put_back.pinned)]
    likely = {link.copy.id for link in doubtful if link.evidence.is_likely}
    gone = likely.union(removal.remove.id for removal in plan.removals) if likely else ()
    risky = likely and sessions.at_risk(context.store, origin, (r for r in live if r.id not in gone))
    before = before._replace(doubts=_doubts(doubtful), risky=bool(risky))
    held = context.obstacles.to_merging(live, plan.removals)
    removals = [r for r in plan.removals if r.remove.id not in held] if held else plan.removals
    going = Columns.of([removal.remove for removal in removals])
    going_text, whole = _text(going), _once_back(before, live, healed)
    obstacles = [*held.values(), *[Obstacle(Hindrance.TURN, "")] * len(plan.stuck)]
    obstacles += healed.blocked if healed else ()
    has_work = (
        plan.removals or obstacles or (healed and healed.back) or (plan.left and not context.request.live)
    )
    return Part(
        before,
        before._replace(
            rows=len(live) - len(removals),
            text=whole.text - going_text,
            roles=dict(Counter(whole.roles) - _roles(going)),
        ),
        read=True,
        settled=not has_work,
        going=Copies.of([(gone.id, keep.id, _reason(link.evidence)) for gone, keep, link in removals]),
        going_text=going_text,
        again=len({*chain(*put_back)}.intersection(going.id)),
        held=_linked([*(r.link for r in plan.removals if r.remove.id in held), *plan.stuck]),
        obstacles=count_held(session_id, obstacles),
        doubtful=_linked(doubtful),
        undone=_linked(plan.left if context.request.live else ()),
        kept=_linked([link for link in plan.doubtful if link.takes_one_of(put_back.pinned)]),
        newest=_newest(cells, removals),
        healed=healed,
    )


def _unless_at_risk(
    context: Context, origin: Origin, stored: Sequence[Row], live: Sequence[Row], part: Part
) -> Part:
    """No row goes or comes back if Hermes could then lose the session's later messages."""

    def at_risk(rows: Iterable[Row]) -> bool:
        return sessions.at_risk(context.store, origin, rows)

    gone = set(part.going.ids)
    if not (gone or part.back) or not at_risk(row for row in live if row.id not in gone):
        return part
    healed = part.healed if at_risk(stored) or not at_risk(live) else None
    if not gone and healed:
        return part
    after = _once_back(part.before, live, healed)
    return part._replace(after=after, going=Copies(), going_text=0, again=0, healed=healed, deferred=part)


def _once_back(before: Summary, live: Sequence[Row], healed: Healed | None) -> Summary:
    """With the rows that return as live ones."""
    back = Columns.of([row for row in live if row.id in healed.live] if healed else ())
    return before._replace(
        rows=before.rows + len(back.id),
        text=before.text + _text(back),
        roles=dict(Counter(before.roles) + _roles(back)),
    )


def _doubts(links: Iterable[Link]) -> dict[str, Sequence[int]]:
    found: dict[str, Sequence[int]] = {}
    for copy, _, evidence in links:
        rows, text = found.get(str(evidence.doubt), (0, 0))
        found[str(evidence.doubt)] = [rows + 1, text + copy.size]
    return found


def _text(cells: Columns) -> int:
    """The bytes that the model is sent. A cell that is no text has no length."""
    return sum(map(length_hint, filter(None, chain(cells.content, cells.tool_calls))))


def _roles(cells: Columns) -> Counter[str]:
    return Counter({decode(as_bytes(role)): count for role, count in Counter(cells.role).items()})


def _newest(cells: Columns, removals: Iterable[Removal]) -> dict[str, float]:
    latest: dict[str, int] = {link.evidence.kind: link.copy.id for _, _, link in removals}
    times = numbers(cells.time, 0)
    places = {kind: min(bisect_left(cells.id, copy), len(times) - 1) for kind, copy in latest.items()}
    return {kind: time for kind, place in places.items() if (time := _written_at(times, place))}


def _written_at(times: Sequence[float], place: int) -> float:
    """A clone has its original's time. It was written with the turn that is new to it, before it or after."""
    own, before = times[place], max(times[:place], default=0)
    if own != before or min(times[times.index(own) : place + 1]) == own:  # or else the clock has gone back
        return max(own, before)
    return next((time for time in times[place:] if time > own), own)


@cache
def _reason(evidence: Evidence) -> Reason:
    return Reason(evidence.kind, evidence.words, evidence.mark, evidence.doubt)


def _linked(links: Sequence[Link]) -> Copies:
    return Copies.of([(copy.id, original.id, _reason(evidence)) for copy, original, evidence in links])
