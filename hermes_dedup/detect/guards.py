"""The last word on what the rules found: hold back every link that would damage the conversation."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, count
from operator import attrgetter, ne

from hermes_dedup.detect.row import TOOL, USER, Evidence, Link, Row, by_column, owner, separate_sends
from hermes_dedup.detect.sameness import can_merge
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import ABOUT, Kind

_COPY_ID = attrgetter("copy.id")
_TORN = Evidence.doubting(Doubt.PART, "a copy by its mark, but its turn cannot be merged whole")
_DIFFERS = Evidence.doubting(Doubt.PART, "a copy by its mark, but its text differs from the row that stays")


def guard(
    rows: Sequence[Row],
    links: Sequence[Link],
    removed: Sequence[Link],
) -> tuple[list[Link], list[Link]]:
    """The links that can be applied together, and as doubtful ones, those held back.

    `rows` still holds what earlier runs `removed`: a turn of which they took a part is whole with that part.
    """
    if not links:  # speed
        return [], []
    checked, clashing = _check_values(sorted(links, key=_COPY_ID))
    torn = _torn_turns(rows, sorted([*checked, *removed], key=_COPY_ID))
    if not torn:  # speed
        return checked, clashing
    torn -= _steps_with_their_uids(rows, checked)
    held = [link._replace(evidence=_TORN) for link in checked if link.copy.id in torn]
    return [link for link in checked if link.copy.id not in torn], held + clashing


def firsts(ordered: Sequence[Link]) -> dict[int, Row]:
    """For each copy's id, the row where its message was first seen. Copies of copies lead there too."""
    first: dict[int, Row] = {}
    for copy, original, _ in ordered:
        first[copy.id] = first.get(original.id, original)
    return first


def _check_values(ordered: list[Link]) -> tuple[list[Link], list[Link]]:
    """Drops the links between separate sends, and sets apart those that would lose a text or a value.

    A row without a value must not become the bridge between two different ones, so each copy is
    compared with all that its message has gathered.
    """
    checked, clashing = [], []
    first: dict[int, Row] = {}
    gathered: dict[int, list[Row]] = {}
    for link in ordered:
        root = first.get(link.original.id, link.original)
        if not can_merge(link.copy, root):
            clashing.append(Link(link.copy, root, _DIFFERS))
            continue
        if not (link.copy.platform_id or link.copy.extras):  # speed
            first[link.copy.id] = root
            checked.append(link)
            continue
        rows = gathered.setdefault(root.id, [root])
        if any(separate_sends(row, link.copy) for row in rows):
            continue
        if link.evidence.kind != Kind.DOUBTFUL and (column := _clash(rows, link.copy)):
            words = f"same again {{gap}}, but a merge would drop its own value of {column}"
            clashing.append(Link(link.copy, root, Evidence.doubting(Doubt.OWN_VALUE, words)))
            continue
        if not _filled(link.copy) <= set().union(*map(_filled, rows)):  # which keeps the list short
            rows.append(link.copy)
        first[link.copy.id] = root
        checked.append(link)
    return checked, clashing


def _clash(rows: Sequence[Row], copy: Row) -> str | None:
    """The name of a column in which the copy and one of the rows each have their own value."""
    for name, value in by_column(copy.extras).items():
        if any(by_column(row.extras).get(name, value) != value for row in rows):
            return name.decode(errors="replace")
    return None


def _filled(row: Row) -> set[object]:
    """The names of the values that it has, among those that a merge must neither drop nor mix."""
    marks = {"platform id": row.platform_id, "owner": owner(row)}
    return {*by_column(row.extras), *compress(marks, marks.values())}


def _only_whole_turns(rows: Sequence[Row], links: Sequence[Link]) -> bool:
    """Each run of copies begins with a prompt, and so does what follows it."""
    copies = {link.copy.id for link in links}
    gone = [row.id in copies for row in rows]
    return all(rows[p].role == USER for p in compress(count(1), map(ne, gone[1:], gone)))


def _torn_turns(rows: Sequence[Row], ordered: Sequence[Link]) -> set[int]:
    """A turn that cannot go whole stays whole, so that no answer loses its prompt, nor a result its call."""
    single = {copy.id for copy, _, evidence in ordered if evidence.alone or ABOUT[evidence.kind].single_row}
    if len(single) == len(ordered):  # speed
        return set()
    others = [row for row in rows if row.id not in single]
    if _only_whole_turns(others, ordered):  # speed
        return set()
    first = firsts(ordered)
    asked = {link.copy.id for link in ordered if link.evidence.kind == Kind.DOUBTFUL}
    held: set[int] = set()
    end = _End()
    for turn in _turns(others):
        if _would_tear(turn, first, end, rows[0], asked):
            held.update(row.id for row in turn)
        for row in turn:
            if row.id in held or row.id not in first:
                end.add(row)
    return held


def _steps_with_their_uids(rows: Sequence[Row], links: Sequence[Link]) -> set[int]:
    """A call and all its results can leave any turn together, if each has its original's uid."""
    marked = {copy.id for copy, original, _ in links if copy.uid and copy.uid == original.uid}
    steps: list[list[Row]] = []
    for row in rows if marked else ():
        if not steps or not (row.role == TOOL or (row.is_call and steps[-1][-1].is_call)):
            steps.append([])
        steps[-1].append(row)
    whole = (step for step in steps if step[0].is_call and step[-1].role == TOOL)
    return {row.id for step in whole if all(row.id in marked for row in step) for row in step}


class _End:
    """What a new answer would follow: the last row that stays, or all the prompts that wait for one."""

    def __init__(self) -> None:
        self.ids: set[int] = set()
        self._waiting = False

    def add(self, row: Row) -> None:
        if not (self._waiting and row.role == USER):
            self.ids = set()
        self.ids.add(row.id)
        self._waiting = row.role == USER


def _turns(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start = 0
    for p in range(1, len(rows) + 1):
        if p == len(rows) or rows[p].role == USER or rows[p - 1].is_reply:
            yield rows[start:p]
            start = p


def _would_tear(
    turn: Sequence[Row], first: Mapping[int, Row], end: _End, opening: Row, asked: set[int]
) -> bool:
    """Only the start of a turn may go, or copies from within it. `opening` is the session's first row.

    If the user has `asked` for them, so may all that follows a summary, or any prompt without a platform id,
    and the answer of a turn that has no prompt.
    """
    stays = next((p for p, row in enumerate(turn) if row.id not in first), len(turn))
    if 0 < stays < len(turn) and first[turn[stays - 1].id].id not in end.ids:
        return True  # the rest of the turn would follow something else than it did
    if turn[0].role == USER and not turn[0].platform_id and asked.issuperset(row.id for row in turn[1:]):
        return False
    if turn[0].role != USER and turn[-1].is_reply and turn[-1].id in asked:
        going = [row for row in turn[stays:-1] if row.id in first and row.id in asked]
    else:
        going = [row for row in turn[stays:] if row.id in first]
    return any(opening.id < first[row.id].id < turn[0].id for row in going)
