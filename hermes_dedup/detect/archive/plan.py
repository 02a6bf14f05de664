"""Run the rules over one session's archive, and decide which row of each message stays."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from hermes_dedup.detect.archive.kept import same_time, same_uid
from hermes_dedup.detect.archive.restamped import carried
from hermes_dedup.detect.archive.row import Archived, Twin

KIND = "archived"  # stored in the journal

LiveTimes = Mapping[object, int]  # each timestamp of a live row, and the last such row's id


class Copy(NamedTuple):
    remove: Archived
    keep: Archived
    evidence: str


def plan_archive(archived: Sequence[Archived], live_times: LiveTimes, gone: Collection[int]) -> list[Copy]:
    """`archived` is in id order, and includes the rows that earlier runs removed, whose ids are `gone`.

    With those rows, every run sees what the first one saw.
    """
    rows = archived[: _superseded(archived, live_times)]
    twins = chain(same_uid(rows), same_time(rows), carried(rows))
    anchors = set(_display_anchors(rows, live_times))
    copies: list[Copy] = []
    for message in _messages(len(rows), twins):
        present = [(p, evidence) for p, evidence in message if rows[p].id not in gone]
        if present:
            # The oldest keeps the message's place, and a compacted row keeps it searchable.
            keep = next((p for p, _ in present if rows[p].compacted), present[-1][0])
            copies += (Copy(rows[p], rows[keep], why) for p, why in present if p != keep and p not in anchors)
    return sorted(copies)


def _superseded(rows: Sequence[Archived], live_times: LiveTimes) -> int:
    """How many rows a compaction has replaced. The rest were undone by the user, who may want them back."""

    def replaced(row: Archived) -> bool:
        return row.compacted or (row.fractional and live_times.get(row.time, -1) > row.id)

    return max((p + 1 for p, row in enumerate(rows) if replaced(row)), default=0)


def _messages(count: int, twins: Iterable[Twin]) -> Iterable[list[tuple[int, str]]]:
    """The positions of each message's equal rows, in order, each with the evidence that brought it in."""
    parent = list(range(count))
    evidence: dict[int, str] = {}

    def root(p: int) -> int:
        while parent[p] != p:
            parent[p] = parent[parent[p]]
            p = parent[p]
        return p

    for later, earlier, why in twins:
        parent[root(later)] = root(earlier)
        evidence.setdefault(later, why)
        evidence.setdefault(earlier, why)
    messages = defaultdict(list)
    for p in sorted(evidence):
        messages[root(p)].append((p, evidence[p]))
    return messages.values()


def _display_anchors(rows: Sequence[Archived], live_times: LiveTimes) -> Iterator[int]:
    """Late Hermes shows rows with one timestamp as one message: in the first's place, with the last's text.

    So the first such row stays if a live row or a variant shares its time, and so does each change of text.
    """
    latest: dict[tuple[float, int], int] = {}
    for p, row in enumerate(rows):
        if row.compacted:
            before = latest.setdefault((row.time, row.gist), p)
            if rows[before].digest != row.digest:
                yield from (before, p)
                latest[row.time, row.gist] = p
            elif before == p and row.time in live_times:
                yield p
