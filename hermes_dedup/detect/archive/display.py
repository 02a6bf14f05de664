"""The archived copies that late Hermes's display of a session still needs."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.detect.row import TOOL, USER

Entry = list[Archived]  # the rows that it displays as one


def needless(copies: set[int], rows: Sequence[Archived], live: Sequence[Archived]) -> set[int]:
    """The ids of the copies that it can do without, if all other rows stay."""
    while copies:
        copies = _off_show(copies, rows, live)
        if not (needed := set(_deciding(copies, rows, live))):
            break
        copies -= needed
    return copies


def _deciding(going: set[int], rows: Sequence[Archived], live: Sequence[Archived]) -> Iterator[int]:
    """A message is hidden if its newest row is neither live nor compacted, as after /undo.

    So that row stays wherever the newest of the others would say the opposite.
    """
    if all(row.compacted for row in rows):  # speed
        return
    named: dict[object, list[tuple[int, bool]]] = defaultdict(list)  # each row's id, and whether it shows
    for row, shows in (*((row, row.compacted) for row in rows), *((row, True) for row in live)):
        for name in filter(None, (row.uid, *row.absorbed, (row.time, row.look))):
            named[name].append((row.id, shows))
    for versions in named.values():
        (newest, shows), staying = max(versions), [version for version in versions if version[0] not in going]
        if any(shown for _, shown in staying) and max(staying)[1] != shows:
            yield newest


def _off_show(copies: set[int], rows: Sequence[Archived], live: Sequence[Archived]) -> set[int]:
    """It shows a group of rows as one entry: in the first row's place, with the last row's text."""
    groups: dict[tuple[float, int], list[Archived]] = {}
    for row in rows:
        if row.compacted and row.face is not None:
            groups.setdefault((row.time, row.face), []).append(row)
    going, live_times = set(copies), {row.time for row in live}

    def stays(entry: Entry) -> bool:
        return entry[0].time in live_times or any(row.id not in going for row in entry)

    for entry, reads_wrong in _staying(list(groups.values()), stays):
        going.discard(entry[0].id)
        shown = next(row for row in reversed(entry) if row.id not in going)
        # Where an entry reads wrong already, the very same row shows it, so that no fault looks new.
        if shown.digest != entry[-1].digest or reads_wrong:
            going.discard(entry[-1].id)
    return going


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


def shown_again(rows: Sequence[Archived], live: Sequence[Archived]) -> int:
    """How many prompts and answers it shows once more, under another time than an archived one's."""
    times: dict[int | None, set[float]] = defaultdict(set)
    for row in rows:
        if row.compacted and row.face is not None and not row.calls:
            times[row.face].add(row.time)
    for row in live:
        if row.face in times:
            times[row.face].add(row.time)
    return sum(len(own) - 1 for own in times.values())
