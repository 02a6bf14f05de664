"""Which of the rows that other rules have merged must come back: those that are real or unclear today."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import Rejudged, rejudge
from hermes_dedup.detect.row import Origin, Row
from hermes_dedup.kinds import Kind, about
from hermes_dedup.planning.obstacles import Obstacle, Obstacles
from hermes_dedup.store.hermes import rows, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.merges import Merges
from hermes_dedup.store.ledger.recall import Recall

_AtRisk = Callable[[set[int]], bool]  # whether the session is, once the rows with these ids are back


class Healed(NamedTuple):
    """Of one session."""

    back: Sequence[int] = ()
    live: Collection[int] = ()  # those of them that come back as live rows
    text: int = 0  # bytes of those
    likely: int = 0  # rows that stay merged, as likely copies
    unchecked: Mapping[int, int] = {}  # by run: rows without a known mark, whose survivors are gone
    blocked: Sequence[Obstacle] = ()  # one for each row that only another SQLite can put back


def heal(
    store: Store,
    session_id: str,
    live: Sequence[Row],
    memory: Memory,
    origin: Origin,
    recall: Recall,
    obstacles: Obstacles,
) -> Healed:
    merges = Merges(store, session_id)
    due = sorted((row for row in merges.standing.values() if row.unconfirmed), key=attrgetter("kept_id"))
    likely, unproved = rejudge(live, memory, origin)
    at_risk = partial(_at_risk_with, store, origin, live, memory)
    unproved |= _endangering(merges, memory, at_risk)
    unproved |= _safeguard(memory, unproved, at_risk)
    among_live = {link.copy.id for link in memory.removed}
    if archived := {row.id for row in due if row.id not in among_live and merges.survivor(row.kept_id)}:
        then = _among_their_own(store, merges, recall, origin)
        likely, unproved = likely | (then.likely & archived), unproved | (then.unproved & archived)
    lost = [
        row
        for row in due
        if (row.id in unproved or not merges.survivor(row.kept_id)) and merges.obstacle(row)
    ]
    unchecked = Counter(row.run_id for row in lost if row.unmarked or row.id in unproved)
    back = [merges.standing[row_id] for row_id in sorted(unproved.difference(row.id for row in lost))]
    if misread := obstacles.to_indexing(set(filter(None, (merges.survivor(row.kept_id) for row in back)))):
        return Healed(blocked=[min(misread.values())] * len(back))
    ids = {row.id for row in back if merges.returns_live(row)}
    text = sum(link.copy.size for link in memory.removed if link.copy.id in ids)
    return Healed([row.id for row in back], ids, text, len(likely - unproved), unchecked)


def _among_their_own(store: Store, merges: Merges, recall: Recall, origin: Origin) -> Rejudged:
    """Hermes has archived their survivors, so they are judged among the rows of that time."""
    merged = [row for row in merges.standing.values() if not row.archived]
    by_run = journal.moments(store, merges.session_id)
    moments = [by_run[run_id] for run_id in {row.run_id for row in merged}]
    span = range(min(min(row.id, row.kept_id) for row in merged), max(m.last_row_id for m in moments) + 1)
    then = rows.some_rows(store, sorted(filter(span.__contains__, merges.present)))
    then = sorted(then + recall.reclaimed(merges.session_id, span), key=attrgetter("id"))
    then = [row for row in then if not all(row.id in (moment.inactive or ()) for moment in moments)]
    return rejudge(then, recall.live(merges.session_id, then)[0], origin._replace(inactive=()))


def _at_risk_with(store: Store, origin: Origin, live: Sequence[Row], memory: Memory, back: set[int]) -> bool:
    returned = (link.copy for link in memory.removed if link.copy.id in back)
    return sessions.at_risk(store, origin, sorted([*live, *returned], key=attrgetter("id")))


def _endangering(merges: Merges, memory: Memory, at_risk: _AtRisk) -> set[int]:
    """The merges by which a release up to 0.3 has put the session at risk."""
    if not at_risk(set()):
        return set()
    early = {row.id for row in merges.standing.values() if row.unmarked and not about(row.kind).history}
    back = early.intersection(memory.unconfirmed, (link.copy.id for link in memory.removed))
    return set() if at_risk(back) else back


def _safeguard(memory: Memory, back: set[int], at_risk: _AtRisk) -> set[int]:
    """A doubled prompt that must return too, if the rows that come `back` would put the session at risk."""
    doubled = (k.copy.id for k in memory.removed if k.evidence.kind == Kind.PAIR and k.copy.id not in back)
    spare = set(islice(filter(memory.unconfirmed.__contains__, doubled), 1))
    return spare if back and at_risk(back) and not at_risk(back | spare) else set()
