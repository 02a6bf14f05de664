"""Foreign keys to `messages`. Hermes has none, but a fork may, and SQLite does not enforce them for us."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hermes_dedup.sqltext import quote
from hermes_dedup.store.hermes.layout import Store


class Reference(NamedTuple):
    table: str
    columns: Sequence[tuple[str, str]]  # its own, each with the column of `messages` that it names

    @property
    def name(self) -> str:
        return f"{self.table}.{', '.join(own for own, _ in self.columns)}"

    def targets(self, store: Store) -> list[int]:
        """The ids of the messages that it refers to."""
        match = " AND ".join(f"m.{quote(parent)} = r.{quote(own)}" for own, parent in self.columns)
        return store.column(
            f"SELECT DISTINCT m.id FROM {quote(self.table)} AS r JOIN messages AS m ON {match}"
        )


def references(store: Store) -> list[Reference]:
    keys = defaultdict(list)
    for table, number, own, parent in store.query(
        """SELECT t.name, k.id, k."from", k."to" FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k
        WHERE t.type = 'table' AND t.rootpage AND lower(k."table") = 'messages'"""
    ):
        keys[table, number].append((own, parent or "id"))
    return [Reference(table, columns) for (table, _), columns in keys.items()]
