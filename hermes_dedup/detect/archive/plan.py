"""Run the rules over one session's archive, and decide which row of each message stays."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.archive.twins import Twin, carried, same_time, same_uid
from hermes_dedup.detect.row import TOOL, USER

KIND = "archived"  # stored in the journal

LiveTimes = Mapping[object, int]  # each timestamp of a live row, and the last such row's id
Entry = list[Archived]  # the rows that late Hermes displays as one


class Copy(NamedTuple):
    remove: Archived
    keep: Archived
    evidence: str


def plan_archive(archived: Sequence[Archived], live_times: LiveTimes, gone: Collection[int]) -> list[Copy]:
    """`archived` is in id order, and includes the rows that earlier runs removed, whose ids are `gone`.

    With those rows, every run sees what the first one saw.
    """
    rows = archived[: _superseded(archived, live_times)]
    copies: list[Copy] = []
    for message in _messages(rows):
        present = [(p, evidence) for p, evidence in message if rows[p].id not in gone]
        if present:
            # The oldest keeps the message's place, and a compacted row keeps it searchable.
            keep = next((p for p, _ in present if rows[p].compacted), present[-1][0])
            copies += (Copy(rows[p], rows[keep], why) for p, why in present if p != keep)
    return spare_for_display(sorted(copies), [row for row in rows if row.id not in gone], live_times)


def _superseded(rows: Sequence[Archived], live_times: LiveTimes) -> int:
    """How many rows a compaction has replaced. The rest were undone by the user, who may want them back."""

    def replaced(row: Archived) -> bool:
        return row.compacted or (row.fractional and live_times.get(row.time, -1) > row.id)

    return max((p + 1 for p, row in enumerate(rows) if replaced(row)), default=0)


def _messages(rows: Sequence[Archived]) -> Iterable[list[tuple[int, str]]]:
    """The positions of each message's equal rows, in order, each with the evidence that brought it in.

    A row takes only its surest twin. With two, one mistake would join two real messages.
    """
    uids_from = _uids_carried_from(rows)
    surest: dict[int, Twin] = {}
    for twin in chain(same_uid(rows), same_time(rows), carried(rows)):
        if twin.earlier < uids_from or rows[twin.earlier].uid == rows[twin.later].uid:
            surest.setdefault(twin.later, twin)
    first: dict[int, int] = {}
    messages: dict[int, list[tuple[int, str]]] = {}
    for later, earlier, evidence in sorted(surest.values()):
        first[later] = root = first.get(earlier, earlier)
        messages.setdefault(root, [(root, evidence)]).append((later, evidence))
    return messages.values()


def _uids_carried_from(rows: Sequence[Archived]) -> int:
    """From this position on, another uid means another message. Before it, each row got one of its own."""
    first: dict[bytes, int] = {}
    again = (first[row.uid] for p, row in enumerate(rows) if row.uid and first.setdefault(row.uid, p) != p)
    return min(again, default=len(rows))


def spare_for_display(copies: Sequence[Copy], rows: Sequence[Archived], live_times: LiveTimes) -> list[Copy]:
    """The copies that late Hermes's display of `rows` can do without, if all other rows stay.

    It shows a group of rows as one entry: in the first row's place, with the last row's text.
    """
    groups: dict[tuple[float, int], list[Archived]] = {}
    for row in rows if copies else ():  # speed
        if row.compacted and row.face is not None:
            groups.setdefault((row.time, row.face), []).append(row)
    going = {copy.remove.id for copy in copies}

    def stays(entry: Entry) -> bool:
        return entry[0].time in live_times or any(row.id not in going for row in entry)

    for entry, reads_wrong in _staying(list(groups.values()), stays):
        going.discard(entry[0].id)
        shown = next(row for row in reversed(entry) if row.id not in going)
        # Where an entry reads wrong already, the very same row shows it, so that no fault looks new.
        if shown.digest != entry[-1].digest or reads_wrong:
            going.discard(entry[-1].id)
    return [copy for copy in copies if copy.remove.id in going]


def _staying(entries: Sequence[Entry], stays: Callable[[Entry], bool]) -> Iterator[tuple[Entry, bool]]:
    """A step, which is an entry and the results after it, stays whole. A prompt keeps the next step too.

    With each entry comes whether it is a prompt without a reply, or a result without its call.
    """
    starts = [n for n, entry in enumerate(entries) if n == 0 or entry[0].role != TOOL]
    asked = False
    for start, end in pairwise([*starts, len(entries)]):
        step, first = entries[start:end], entries[start][0]
        if asked or any(map(stays, step)):
            asked = first.role == USER
            yield (
                step[0],
                first.role == TOOL or (asked and (end == len(entries) or entries[end][0].role == USER)),
            )
            for result in step[1:]:
                yield result, first.role == TOOL or not set(result[0].calls) <= set(first.calls)
