"""Run the rules over one session's archive, and decide which row of each message stays."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from hermes_dedup.detect.archive.display import needless
from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.archive.twins import Twin, carried, same_time, same_uid


class Copy(NamedTuple):
    remove: Archived
    keep: Archived
    evidence: str


def plan_archive(archived: Sequence[Archived], live: Sequence[Archived], gone: Collection[int]) -> list[Copy]:
    """`archived` is in id order, and includes the rows that earlier runs removed, whose ids are `gone`.

    With those rows, every run sees what the first one saw.
    """
    rows = archived[: _superseded(archived, live)]
    copies: list[Copy] = []
    for message in _messages(rows):
        present = [(p, evidence) for p, evidence in message if rows[p].id not in gone]
        if present:
            # The oldest keeps the message's place, and a compacted row keeps it searchable.
            keep = next((p for p, _ in present if rows[p].compacted), present[-1][0])
            copies += (Copy(rows[p], rows[keep], why) for p, why in present if p != keep)
    return spare_for_display(sorted(copies), [row for row in rows if row.id not in gone], live)


def _superseded(rows: Sequence[Archived], live: Sequence[Archived]) -> int:
    """How many rows a compaction has replaced. The rest were undone by the user, who may want them back."""
    live_times = {row.time: row.id for row in live}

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


def spare_for_display(
    copies: Sequence[Copy], rows: Sequence[Archived], live: Sequence[Archived]
) -> list[Copy]:
    going = needless({copy.remove.id for copy in copies}, rows, live)
    return [copy for copy in copies if copy.remove.id in going]
