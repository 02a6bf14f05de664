"""How large a search index is, and how much of it speaks of rows that are gone, from FTS5's own pages.

No SQL reports either, and to `dbstat` the entries of removed rows are as full as any. They can be
most of a file that the plugin has repaired, so without this `scan` would find nothing to gain. The
format is described at the head of SQLite's fts5_index.c.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, islice
from math import ceil

from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH
from hermes_dedup.store.hermes.search import Index

_SEGMENT, _LEAVES = 1 << 37, 1 << 31  # a page's id is its segment's number times the first, plus its own
_SAMPLE_PAGES, _ENTRIES_PER_PAGE = 250, 50


def _segments(store: Store, index: Index) -> list[range]:
    """The ids of each segment's leaves."""
    data, start = index.shadow("data"), _SEGMENT
    found = []
    while (first := store.value(f"SELECT min(id) FROM {data} WHERE id >= ?", (start,))) is not None:
        start = first - first % _SEGMENT
        last = store.value(f"SELECT max(id) FROM {data} WHERE id < ?", (start + _LEAVES,))
        if last is not None and last >= first:
            found.append(range(first, last + 1))
        start += _SEGMENT
    return found


def size(store: Store, index: Index) -> int:
    """All the leaves of a segment but its last are full."""
    sql = f"SELECT length(block) FROM {index.shadow('data')} WHERE id = ?"
    return sum(
        (store.value(sql, (ids[(len(ids) - 1) // 2],)) or 0) * (len(ids) - 1)
        + (store.value(sql, (ids[-1],)) or 0)
        for ids in _segments(store, index)
    )


def dead_share(store: Store, index: Index) -> float:
    """An estimate, from a sample of the pages. Removing a row adds entries, until segments are merged."""
    leaves = _segments(store, index)
    if len(leaves) < 2 or not store.columns(f"{index.name}_docsize") or "detail" in index.sql.lower():
        return 0
    step = max(sum(map(len, leaves)) / _SAMPLE_PAGES, 1)
    dead = total = 0.0
    before = 0
    for ids in leaves:
        for n in range(ceil(before / step), ceil((before + len(ids)) / step)):
            page = store.value(
                f"SELECT block FROM {index.shadow('data')} WHERE id = ?",
                (ids.start + int(n * step) - before,),
            )
            if isinstance(page, bytes):
                total += len(page)
                dead += len(page) * _dead_on(store, index, page)
        before += len(ids)
    return dead / total if total else 0


def _dead_on(store: Store, index: Index, page: bytes) -> float:
    with suppress(IndexError, ZeroDivisionError):  # a page that is damaged, or holds only the end of an entry
        entries = list(islice(_entries(page), _ENTRIES_PER_PAGE))
        sql = f"SELECT id FROM {index.shadow('docsize')} WHERE id {IN_BATCH}"
        alive = set(store.column(sql, (json.dumps([row_id for row_id, _ in entries]),)))
        return sum(length for row_id, length in entries if row_id not in alive) / sum(n for _, n in entries)
    return 0


def _entries(page: bytes) -> Iterator[tuple[int, int]]:
    """Each row id on a leaf, with the bytes that its entry takes, and its term's if it is the first."""
    at, end = int.from_bytes(page[:2]), int.from_bytes(page[2:4])
    steps, footer = [], end
    while footer < len(page):
        step, footer = _varint(page, footer)
        steps.append(step)
    terms, row_id = set(accumulate(steps)), 0
    at = at or min(terms, default=end)
    while (start := at) < end:
        if at in terms:
            if at != steps[0]:
                _, at = _varint(page, at)  # how much it shares with the term before
            length, at = _varint(page, at)
            at, row_id = at + length, 0
        if at < end:
            difference, at = _varint(page, at)
            length, at = _varint(page, at)
            at, row_id = at + length // 2, row_id + difference
            yield row_id, min(at, end) - start


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    while data[at] > 127:
        value, at = (value << 7) + data[at] - 128, at + 1
    return (value << 7) + data[at], at + 1
