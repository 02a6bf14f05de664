"""Where a store's bytes are. These are estimates: `dbstat` can be missing, and reads the whole file."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import length_hint
from typing import NamedTuple, Self

from hermes_dedup import revisions
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import primary_code
from hermes_dedup.store.hermes import search, segments
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import fetch, row_count

# A rewrite of the file and a stop of Hermes are worth this share of the file, or this many bytes.
WORTH_SHARE, _WORTH_BYTES = 0.1, 100_000_000

_ROW_BYTES = 50  # of a message, beside its text
_ENTRY_BYTES = 35  # of a row in an ordinary index
_JOURNAL_BYTES = 150  # of a removed row, with its share of its survivor's entry
_HOLES = 0.3  # of the tables, for each part of a search index that is dead
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
_SAMPLE, _TABLE_SAMPLE = 2000, 200
_HASH, _HASHES = 40_503, 65_521  # spreads row ids evenly, whatever pattern the rows repeat in


class Weight(NamedTuple):
    """Some messages, and the bytes of their text."""

    rows: int = 0
    text: int = 0

    @property
    def size(self) -> int:
        return self.text + self.rows * _ROW_BYTES

    @classmethod
    def total(cls, weights: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*weights, strict=True)))


@dataclass(frozen=True)
class Space:
    parts: dict[str, int]  # they add up to the file's size
    others: dict[str, int]  # the bytes of the largest tables that hold no messages
    cost: float  # bytes of the file for each byte of a message, with the search indexes
    tables: int  # bytes that hold messages and their text, and that removing a row leaves holes in
    inline: int  # bytes of the search indexes that are their own copy of the text
    tool_share: float  # of all text
    stored: float  # bytes of a live row's text, with its reasoning, for each that the model is sent

    def weigh(self, rows: int, sent: int) -> Weight:
        """Of live rows."""
        return Weight(rows, int(sent * self.stored))

    def freed_by(self, removed: Weight) -> int:
        return max(int(removed.size * self.cost) - removed.rows * _JOURNAL_BYTES, 0)

    def given_back(self, store: Store, removed: Weight) -> int:
        """What compacting the indexes and the file would give back, once these messages are removed.

        In a small store, our tables can take more than that.
        """
        dead, shares = 0, [0.0]
        for index in _indexes(store):
            size = segments.size(store, index)
            shares.append(segments.dead_share(store, index))
            dead += int(size * shares[-1])
        # Rows that went before have left holes in pages too, unless whole pages became free.
        unused = dead + max(self.parts["free_pages"], int(self.tables * max(shares) * _HOLES))
        in_use = 1 - (unused - self.parts["free_pages"]) / max(store.content_size(), 1)
        new_tables = (
            len(revisions.TABLES) * store.page_size() if removed.rows and not store.layout.revisions else 0
        )
        return unused + int(self.freed_by(removed) * in_use) - new_tables


def worth_compacting(given_back: int, size: int) -> bool:
    return given_back >= min(WORTH_SHARE * size, _WORTH_BYTES)


def is_replicated(store: Store) -> bool:
    """By Litestream, whose replica a vacuum would break."""
    return bool(store.columns("_litestream_seq"))


def measure(store: Store, known: tuple[Weight, Weight] | None = None) -> Space:
    """`known` weighs what the live messages send, and all archived ones. Otherwise a sample does."""
    live, archived, tool_share, stored = _sample(store)
    if known:
        live, archived = Weight(known[0].rows, int(known[0].text * stored)), known[1]
    indexes = _indexes(store)
    terms = min(sum(segments.size(store, i) for i in indexes), store.content_size())
    messages, rows = live.size + archived.size, live.rows + archived.rows
    copies = sum(live.text + archived.text + 10 * rows for index in indexes if index.inline)
    entries = (
        _ENTRY_BYTES
        * rows
        * len(store.query("SELECT 1 FROM pragma_index_list('messages') WHERE NOT partial"))
    )
    shadows = tuple(f"{index.name}_" for index in indexes)
    names = [name for name in store.column(_TABLES) if name != "messages" and not name.startswith(shadows)]
    others = Counter({name: _weigh(store, name) for name in names})
    # The pages that remain hold rows, and what they leave unfilled is shared out among those.
    scale = (store.content_size() - terms) / max(messages + copies + entries + others.total(), 1)
    parts = {
        "live_messages": int(live.size * scale),
        "archived_messages": int(archived.size * scale),
        "search_indexes": terms + int(copies * scale),
        "free_pages": store.size() - store.used(),
    }
    tables = int((messages + copies + entries) * scale)
    parts["other"] = store.size() - sum(parts.values())
    largest = {name: int(size * scale) for name, size in others.most_common(3) if size}
    return Space(
        parts, largest, (tables + terms) / max(messages, 1), tables, int(copies * scale), tool_share, stored
    )


def _indexes(store: Store) -> list[search.Index]:
    return [index for index in search.indexes(store) if store.columns(f"{index.name}_data")]


def _sample(store: Store) -> tuple[Weight, Weight, float, float]:
    """All live and all archived messages, and then `Space.tool_share` and `Space.stored`."""
    rows, layout = row_count(store), store.layout
    sql = f"SELECT id FROM messages WHERE abs(id % {_HASHES}) * {_HASH} % {_HASHES} < ?"
    ids = sorted(store.column(sql, (_HASHES * _SAMPLE / max(rows, 1),)))
    columns = f"{layout.live}, role = 'tool', {layout.payload}, {layout.select('api_content')}"
    counts, text, tool, sent = [0, 0], [0, 0], 0, 0
    for live, is_tool, *sizes in fetch(
        store, columns, ids, lambda row: (*row[:2], *map(length_hint, row[2:]))
    ):
        counts[live] += 1
        text[live] += sum(sizes)
        tool += sum(sizes) if is_tool else 0
        sent += sum(sizes[:2]) * live
    archived, alive = (
        Weight(*(n * rows // max(len(ids), 1) for n in pair)) for pair in zip(counts, text, strict=True)
    )
    return alive, archived, tool / max(sum(text), 1), text[1] / sent if sent else 1


def _weigh(store: Store, table: str) -> int:
    """A fork's table can need functions or collations that only the fork has. Then it weighs nothing."""
    try:
        sample = store.query_bytes(
            f"SELECT * FROM {quote(table)} LIMIT {_TABLE_SAMPLE}",
            each=lambda row: sum(map(length_hint, row)) + 3 * len(row),
        )
        return sum(sample) * int(store.value(f"SELECT count(*) FROM {quote(table)}")) // max(len(sample), 1)
    except sqlite3.OperationalError as error:
        if primary_code(error) != sqlite3.SQLITE_ERROR:
            raise
        return 0
