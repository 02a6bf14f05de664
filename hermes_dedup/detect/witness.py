"""A burst convicts only with a second witness. Every proof by speed passes through `confirmed`.

A cached model or a provider that refuses gives a whole turn in milliseconds, a program sends as fast as
it likes, and an import writes at any pace. So speed only suggests a copy, and something that a real
repeat would lack must confirm it: a mark on the turn itself, or more answers than Hermes paid for.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, groupby

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.row import ASSISTANT, USER, Link, Origin, Row, by_column
from hermes_dedup.detect.timeline import Timeline

Turn = list[Link]

_UUID4 = re.compile(rb".{12}4...[89ab]")


def confirmed(t: Timeline, links: list[Link], memory: Memory) -> list[Link]:
    """The links that need no witness, or have one."""
    if not any(link.evidence.by_speed for link in links):  # speed
        return links
    numbered, trusted = memory.numbered(), _speed_is_all_there_is(t)
    if trusted and not numbered and not _is_minted(t.rows[-1]):  # speed
        return links
    sure = [link for link in links if not link.evidence.by_speed]
    sorted_out = list(map(_by_mark, stretches(t.rows, [link for link in links if link.evidence.by_speed])))
    sure += (link for marked, _ in sorted_out for link in chain(*marked))
    unpaid = _unpaid(t, {link.copy.id for link in sure})
    for marked, unmarked in sorted_out:
        copies = [link.copy for link in chain(*unmarked)]
        answers = sum(row.from_model for row in copies)
        witnessed = answers <= unpaid if answers else bool(marked)
        # A writer that gave the rows positions or uids of their own would have left a mark on its copies.
        vouched = all(row.id in numbered for row in copies) or all(map(_is_minted, (*copies, t.rows[-1])))
        if witnessed or (trusted and not vouched):
            sure += chain(*unmarked)
            unpaid -= answers
    return sure


def uncleared(t: Timeline, doubts: Sequence[Link]) -> list[Link]:
    """Drops the doubts about turns that really ran: Hermes paid for them, imported them or saw them fail."""
    if not any(link.copy.role == ASSISTANT for link in doubts):  # speed
        return list(doubts)
    all_paid = bool(t.origin().calls) and _unpaid(t, ()) <= 0
    left: list[Link] = []
    for stretch in stretches(t.rows, doubts):
        marked, unmarked = _by_mark(stretch)
        left += chain(*marked, *(turn for turn in unmarked if not _really_ran(turn, all_paid, t.origin())))
    return left


def _really_ran(turn: Turn, all_paid: bool, origin: Origin) -> bool:
    answers = [link.copy for link in turn if link.copy.role == ASSISTANT]
    notice = any(by_column(row.extras).get(b"display_kind") == b"failed_turn" for row in answers)
    return notice or any(all_paid if row.from_model else origin.imported for row in answers)


def stretches(rows: Sequence[Row], links: Sequence[Link]) -> Iterator[list[Turn]]:
    """The links whose copies directly follow each other, turn by turn."""
    by_copy = {link.copy.id: link for link in links}
    for linked, copies in groupby(rows, lambda row: row.id in by_copy):
        if linked:
            turns: list[Turn] = []
            for row in copies:
                if not turns or row.role == USER:
                    turns.append([])
                turns[-1].append(by_copy[row.id])
            yield turns


def _by_mark(stretch: Sequence[Turn]) -> tuple[list[Turn], list[Turn]]:
    """The turns that bear a mark of copying, and the others."""
    # Two sends can share a platform's whole second, but the clock does not go back for several.
    kept_times = {copy.time for copy, original, _ in chain(*stretch) if copy.time == original.time}
    marked: list[Turn] = []
    unmarked: list[Turn] = []
    for turn in stretch:
        has_mark = any(_bears_a_mark(copy, original, len(kept_times) > 1) for copy, original, _ in turn)
        (marked if has_mark else unmarked).append(turn)
    return marked, unmarked


def _bears_a_mark(copy: Row, original: Row, several_times: bool) -> bool:
    fractional = isinstance(copy.time, float) and copy.time % 1 > 0
    return (
        (copy.time == original.time and (fractional or several_times))
        or (bool(copy.uid) and copy.uid == original.uid)
        or (bool(copy.platform_id) and copy.platform_id == original.platform_id)
        or (original.from_model and not copy.from_model)
    )


def _unpaid(t: Timeline, copies: Collection[int]) -> int:
    """How many more answers the session holds than it paid for or carried in, besides these copies."""
    origin = t.origin()
    if not origin.calls:
        return 0
    # Answers with one time, or in one place behind prompts with one time, count once: those bear a mark.
    by_time, by_place, prompt = {}, set(), 0
    for p, row in enumerate(t.rows):
        if row.role == USER:
            prompt = p
        elif row.from_model and row.id not in copies:
            by_time[t.keys[p], row.time] = p
            by_place.add((t.times[prompt], p - prompt))
    carried = sum(t.times[p] < origin.started or (p < t.opening and t.rewritten(p)) for p in by_time.values())
    return min(len(by_time), len(by_place)) - origin.calls - max(carried, origin.inherited)


def _speed_is_all_there_is(t: Timeline) -> bool:
    """The store does not count calls, or the provider answered and reported none."""
    origin = t.origin()
    uncounted = origin.calls is None or (origin.calls == 0 and any(row.role == ASSISTANT for row in t.rows))
    return uncounted and not (origin.any_pace or origin.imported)


def _is_minted(row: Row) -> bool:
    """Late Hermes mints UUIDs of version 4. Older rows got random bytes, which look so 1 time in 64."""
    return isinstance(row.uid, bytes) and bool(_UUID4.match(row.uid))
