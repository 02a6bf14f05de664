"""Reading text as the search indexes did. An index is corrupted by removing words that it never held."""

import os
import re
import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from hermes_dedup.keys import content_hash
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.locate import configured_path
from hermes_dedup.store.hermes import search
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import IN_BATCH, batches
from hermes_dedup.store.hermes.search import Index

_TRIGRAM = re.compile(r"""\btokenize\s*=\s*('trigram[^']*'|"trigram[^"]*"|trigram)""", re.IGNORECASE)


def load_cjk(store: Store) -> None:
    """Load the extension that the optional CJK index needs. Without it, SQLite refuses the write."""
    wanted = any(index.name == "messages_fts_cjk" for index in search.indexes(store))
    if not wanted or not hasattr(store.connection, "load_extension"):
        return
    library = configured_path("HERMES_FTS5_CJK_SO") or store.path.parent / "lib" / "libfts5_cjk.so"
    with suppress(OSError, sqlite3.OperationalError):
        # Root must not run code from a folder that Hermes's user can write to.
        if sys.platform != "win32" and not all(
            place.stat().st_uid in (0, os.geteuid()) for place in (library, *library.resolve().parents)
        ):
            return
        store.connection.enable_load_extension(True)
        try:
            store.connection.load_extension(str(library.resolve()))
        finally:
            store.connection.enable_load_extension(False)


def trigram_indexes(store: Store) -> list[Index]:
    return [index for index in search.maintained(store) if _TRIGRAM.search(index.sql)]


def misread(store: Store, index: Index, ids: Sequence[int]) -> Iterator[int]:
    """Those of these rows that our SQLite splits into other tokens than the one that indexed them did.

    The trigram tokenizer of older SQLite stops at a NUL, with which every image message starts, and
    that of newer SQLite reads on. So rows with a NUL are indexed again in memory, and the numbers of
    tokens compared.
    """
    if not (option := _TRIGRAM.search(index.sql)):
        return
    name, columns = quote(index.name), [quote(column) for column in store.columns(index.name)]
    has_nul = " OR ".join(f"instr(CAST({column} AS BLOB), x'00')" for column in columns)
    find = f"SELECT rowid FROM {name} WHERE rowid {IN_BATCH} AND ({has_nul})"
    if not (suspects := [row_id for batch in batches(ids) for row_id in store.column(find, (batch,))]):
        return
    listed, marks = ", ".join(columns), ", ".join("CAST(? AS TEXT)" for _ in columns)
    with closing(Database(store.path, "mode=memory")) as trial:
        trial.execute(f"CREATE VIRTUAL TABLE t USING fts5({listed}, {option[0]}, content='', detail=none)")
        sizes: dict[str, bytes] = {}  # by digest, since most of these rows are copies of each other
        for row_id in suspects:
            [cells] = store.query_bytes(f"SELECT {listed} FROM {name} WHERE rowid = ?", (row_id,))
            if (digest := content_hash(cells)) not in sizes:
                trial.execute(f"INSERT INTO t (rowid, {listed}) VALUES (1, {marks})", cells)
                sizes[digest] = trial.value("SELECT sz FROM t_docsize")
                trial.execute("INSERT INTO t (t) VALUES ('delete-all')")
            indexed = store.value(f"SELECT sz FROM {index.shadow('docsize')} WHERE id = ?", (row_id,))
            if indexed not in (None, sizes[digest]):
                yield row_id
