"""Each oddity is handled rightly, or refused with its cause and without a change."""

import os
import shutil
import sqlite3
import subprocess

import pytest

from hermes_dedup import DedupError, WriteOptions, repair, scan, upgrade
from hermes_dedup.commands.downgrade import downgrade
from hermes_dedup.commands.show import show
from hermes_dedup.commands.undo import undo
from tests.support import script, stores

NO_FTS = "DROP TABLE messages_fts;" + "".join(
    f"DROP TRIGGER messages_fts_{t};" for t in ("insert", "update", "delete")
)
ODDITIES = {
    "NULL active": "UPDATE messages SET active = NULL WHERE id % 2",
    "invalid UTF-8": """UPDATE messages SET content = content || CAST(x'ff80' AS TEXT),
        token_count = CAST(x'fe' AS TEXT) || id""",
    "BLOB content": "UPDATE messages SET content = CAST(content AS BLOB) WHERE id % 2",
    "text in counters": "UPDATE sessions SET message_count = 'many', tool_call_count = NULL",
    "text and NULL times": """INSERT INTO messages (session_id, role, content, timestamp) VALUES
        ('s', 'user', 'x', 'noon'), ('s', 'user', 'x', NULL),
        ('s', 'user', 'x', 9e999), ('s', 'user', 'x', 9e999)""",
    "NULL role and session": "INSERT INTO messages (session_id, role) VALUES ('s', NULL), (NULL, 'user')",
    "malformed tool_calls": "UPDATE messages SET tool_calls = '[{\"id' WHERE tool_calls NOT NULL",
    "no session row": "DELETE FROM sessions",
    "unknown columns": 'ALTER TABLE messages ADD "order"; UPDATE messages SET "order" = x\'00ff\'',
    "no FTS": NO_FTS,
    "no schema_version": "DROP TABLE schema_version",
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_is_repaired_and_restored_exactly(tmp_path, oddity):
    round_trip(tmp_path, ODDITIES[oddity])


def round_trip(folder, change):
    store = stores.create(folder, "schema31", s=script.DAMAGE)
    stores.run_script(store, change)
    original = stores.data(store), stores.schema(store)
    no_backup = WriteOptions(backup=False)

    assert scan(store).duplicates == sum(row.verdict == "goes" for row in show(store, "s").rows) == 9
    assert upgrade(store, options=no_backup).removed == 9
    assert upgrade(store, options=no_backup).keyed_sessions == 0
    undo(store, options=no_backup)
    downgrade(store, options=no_backup)

    assert (stores.data(store), stores.schema(store)) == original


@pytest.mark.parametrize("shm", ["kept", "lost"])
def test_committed_rows_still_in_the_wal(damaged, shm):
    stores.crash(damaged, "UPDATE messages SET content = 'only in the WAL' WHERE id = 16")
    if shm == "lost":
        damaged.with_name("state.db-shm").unlink()
    before = damaged.read_bytes()
    assert show(damaged, "s").rows[-1].text == "only in the WAL"
    assert damaged.read_bytes() == before

    backup = repair(damaged).backup

    assert stores.rows(backup)[16]["content"] == stores.rows(damaged)[16]["content"] == "only in the WAL"


def test_a_hot_journal_stops_a_scan_and_is_rolled_back_by_a_write(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    stores.crash(store, "PRAGMA cache_size = 1; BEGIN; UPDATE messages SET content = hex(randomblob(50000))")
    with pytest.raises(DedupError, match="hot journal"):
        scan(store)
    assert repair(store).removed == 9
    stores.assert_sound(store)


def scribble(store, table):
    [(page,)] = stores.sql(store, "SELECT rootpage FROM sqlite_master WHERE name = ?", table)
    with store.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def tear(store):
    """As when the file is copied in mid-write: the table's pages are newer than those of its indexes."""
    stores.sql(store, "DELETE FROM messages")
    pages, old = (
        stores.sql(
            store, "SELECT rootpage FROM sqlite_master WHERE type = 'index' AND tbl_name = 'messages'"
        ),
        store.read_bytes(),
    )
    stores.write(store, script.DAMAGE)
    with store.open("r+b") as file:
        for (page,) in pages:
            file.seek((page - 1) * 4096)
            file.write(old[(page - 1) * 4096 : page * 4096])


def test_a_torn_file_is_not_called_free_of_duplicates(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    upgrade(store)
    tear(store)
    for command in ("scan", "repair", "reclaim", "upgrade"):
        assert "hermes -p default sessions recover --source" in stores.cli(command, store, expect=1).stderr


def replace_with(statements):
    def spoil(store):
        store.unlink()
        stores.run_script(store, statements)

    return spoil


TEXT_IDS = "CREATE TABLE sessions (id); CREATE TABLE messages (id TEXT, session_id, role, content, timestamp)"
CJK_INDEX = """
    CREATE VIRTUAL TABLE messages_fts_cjk USING fts5(content, tokenize = 'unicode61');
    INSERT INTO messages_fts_cjk (rowid, content) SELECT id, content FROM messages;
    CREATE TRIGGER messages_fts_cjk_delete AFTER DELETE ON messages BEGIN
        DELETE FROM messages_fts_cjk WHERE rowid = old.id;
    END;
    PRAGMA writable_schema = ON;
    UPDATE sqlite_master SET sql = replace(sql, 'unicode61', 'cjk_unicode61') WHERE name = 'messages_fts_cjk';
"""
NEWER = "CREATE TABLE hermes_dedup_version (version_num); INSERT INTO hermes_dedup_version VALUES ('0999')"
UNINDEXED = "INSERT INTO messages_fts (messages_fts, rowid, content) VALUES ('delete', 14, 'hi')"


def add_cjk_index(store):
    if stores.APPLE:
        pytest.skip("Apple's SQLite does not let the test forge this index")
    stores.run_script(store, CJK_INDEX)


# name: (how to spoil the store, the error's code, whether a scan is refused too)
REFUSALS = {
    "missing": (os.unlink, "missing", True),
    "empty": (lambda store: store.write_bytes(b""), "not_hermes", True),
    "text": (lambda store: store.write_text("dear diary\n" * 99), "not_sqlite", True),
    "another program's": (replace_with("CREATE TABLE messages (id, body)"), "not_hermes", True),
    "truncated": (lambda store: os.truncate(store, 10_000), "damaged", True),
    "messages damaged": (lambda store: scribble(store, "messages"), "damaged", True),
    "damaged elsewhere": (lambda store: scribble(store, "messages_fts_idx"), "damaged", False),
    "TEXT ids": (replace_with(TEXT_IDS), "unsupported", True),
    "newer revision": (lambda store: stores.run_script(store, NEWER), "newer_revision", True),
    "column taken": (
        lambda store: stores.sql(store, "ALTER TABLE messages ADD Turn_Seq"),
        "column_taken",
        False,
    ),
    "drifted index": (lambda store: stores.sql(store, UNINDEXED), "search_drifted", False),
    "no CJK tokenizer": (add_cjk_index, "tokenizer_missing", False),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_is_refused_with_its_cause(tmp_path, name):
    spoil, code, scan_too = REFUSALS[name]
    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    spoil(store)
    before = stores.files(tmp_path)
    for command in (upgrade, scan) if scan_too else (upgrade,):
        with pytest.raises(DedupError) as raised:
            command(store)
        assert (raised.value.code, raised.value.path) == (code, str(store))
    assert stores.files(tmp_path) == before


def test_repair_and_downgrade_leave_a_same_named_column_alone(damaged):
    stores.run_script(damaged, "ALTER TABLE messages ADD dedup_key; UPDATE messages SET dedup_key = 'theirs'")
    original = stores.schema(damaged)
    assert repair(damaged).removed == 9
    downgrade(damaged)
    assert stores.sql(damaged, "SELECT DISTINCT dedup_key FROM messages") == [("theirs",)]
    assert stores.schema(damaged) == original


def test_drift_that_a_repair_does_not_worsen_is_only_reported(damaged):
    stores.sql(damaged, "DELETE FROM messages_fts WHERE rowid IN (1, 14)")
    result = repair(damaged, options=WriteOptions(verify=True))
    assert result.removed == 9
    assert result.notes[-1].startswith("The search index messages_fts was already out of step")


def test_without_the_cjk_tokenizer_a_run_that_removes_nothing_still_works(tmp_path):
    store = stores.create(tmp_path, s="30: U hi")
    add_cjk_index(store)
    upgrade(store)
    stores.assert_keyed(store)


# An extension that offers SQLite's own tokenizer under the name of Hermes's.
TOKENIZER = """
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT1
int sqlite3_extension_init(sqlite3 *db, char **error, const sqlite3_api_routines *routines) {
    SQLITE_EXTENSION_INIT2(routines);
    fts5_api *api = 0; sqlite3_stmt *query; fts5_tokenizer methods; void *data;
    sqlite3_prepare_v2(db, "SELECT fts5(?)", -1, &query, 0);
    sqlite3_bind_pointer(query, 1, &api, "fts5_api_ptr", 0);
    sqlite3_step(query);
    sqlite3_finalize(query);
    api->xFindTokenizer(api, "unicode61", &data, &methods);
    return api->xCreateTokenizer(api, "cjk_unicode61", data, &methods, 0);
}
"""


@pytest.mark.skipif(
    not hasattr(sqlite3.Connection, "load_extension"), reason="this Python loads no extensions"
)
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_cjk_tokenizer_is_loaded_from_the_home(damaged):
    library = damaged.parent / "lib" / "libfts5_cjk.so"
    library.parent.mkdir()
    if subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=TOKENIZER, text=True
    ).returncode:
        pytest.skip("needs SQLite's headers")
    add_cjk_index(damaged)
    assert repair(damaged).removed == 9
