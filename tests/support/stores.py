"""Building stores and looking into them without the product's code, and running its command line."""

import io
import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from unittest import mock

import pytest

from hermes_dedup.cli import main
from tests.support import hermes, script

KEYS = ("content_hash", "turn_seq", "dedup_key")
LAYOUTS = (
    "schema4",
    "schema14",
    "schema22",
    "schema31",
    "schema31-trigram",
    "schema33",
)  # or one of hermes.RELEASES
CLI = [sys.executable, "-m", "hermes_dedup"]

# The quick tests need no Hermes, and schemas 4 and 31 are not on PyPI. These stand-ins have the traits that
# matter to a guest: the columns, each layout of the search indexes, and columns that triggers fill and keep.
_TABLES = """
CREATE TABLE schema_version (version INTEGER);
INSERT INTO schema_version VALUES (4);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT, user_id TEXT, model TEXT, model_config TEXT, system_prompt TEXT,
    parent_session_id TEXT, title TEXT, started_at REAL, ended_at REAL, end_reason TEXT,
    message_count INTEGER DEFAULT 0, tool_call_count INTEGER DEFAULT 0
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, timestamp REAL, role TEXT, content TEXT,
    tool_calls TEXT, tool_name TEXT, tool_call_id TEXT, finish_reason TEXT, token_count INTEGER{columns}
);
CREATE INDEX by_session ON messages (session_id, timestamp);
"""
_EXTERNAL = """
CREATE VIRTUAL TABLE messages_fts USING fts5(content, content='messages', content_rowid='id');
CREATE TRIGGER messages_fts_insert AFTER INSERT ON messages BEGIN {index}; END;
CREATE TRIGGER messages_fts_delete AFTER DELETE ON messages BEGIN {forget}; END;
CREATE TRIGGER messages_fts_update AFTER UPDATE {narrowed} ON messages BEGIN {forget}; {index}; END;
"""
_SEARCH = {
    "index": "INSERT INTO messages_fts (rowid, content) SELECT new.id, new.content",
    "forget": "INSERT INTO messages_fts (messages_fts, rowid, content) SELECT 'delete', old.id, old.content",
}
_INLINE = """
CREATE VIRTUAL TABLE {name} USING fts5(content{options});
CREATE TRIGGER {name}_insert AFTER INSERT ON messages BEGIN {index}; END;
CREATE TRIGGER {name}_delete AFTER DELETE ON messages BEGIN {forget}; END;
CREATE TRIGGER {name}_update AFTER UPDATE ON messages BEGIN {forget}; {index}; END;
"""
_COLUMNS_OF_14 = """, reasoning TEXT, reasoning_content TEXT, reasoning_details TEXT,
    codex_reasoning_items TEXT, codex_message_items TEXT, platform_message_id TEXT,
    observed INTEGER DEFAULT 0, active INTEGER DEFAULT 1"""
_COLUMNS_OF_22 = f"{_COLUMNS_OF_14}, compacted INTEGER DEFAULT 0, effect_disposition TEXT, api_content TEXT"
_MIDDLE = """
PRAGMA journal_mode = WAL;
UPDATE schema_version SET version = {version};
ALTER TABLE sessions ADD api_call_count INTEGER DEFAULT 0;
ALTER TABLE sessions ADD origin_json TEXT;
CREATE INDEX by_state ON messages (session_id, active, timestamp);
CREATE TABLE state_meta (key TEXT PRIMARY KEY, value TEXT);
"""
_LATE_COLUMNS = """, reasoning TEXT, platform_message_id TEXT, active INTEGER DEFAULT 1,
    compacted INTEGER DEFAULT 0, api_content TEXT, display_metadata TEXT, message_uid TEXT,
    display_identity BLOB, display_order INTEGER"""
_LATE = """
UPDATE schema_version SET version = 31;
CREATE INDEX by_identity ON messages (session_id, display_identity);
CREATE TRIGGER fill AFTER INSERT ON messages WHEN new.message_uid IS NULL BEGIN
    UPDATE messages SET message_uid = hex(randomblob(8)), display_order = id,
        display_identity = CAST(role || timestamp AS BLOB) WHERE id = new.id;
END;
CREATE TRIGGER regroup AFTER DELETE ON messages BEGIN
    UPDATE messages SET display_order = id WHERE session_id = old.session_id
        AND display_identity = old.display_identity;
END;
"""
# A second index that reads through a view, leaves some rows out, and waits for a rebuild.
_INDEXED = """{row}.role != 'tool'
    AND {row}.id > coalesce((SELECT value FROM state_meta WHERE key = 'fts_rebuild_high_water'), 0)"""
_LEARN = "INSERT INTO messages_fts_trigram (rowid, content) VALUES (new.id, new.content)"
_FORGET = """INSERT INTO messages_fts_trigram (messages_fts_trigram, rowid, content)
    VALUES ('delete', old.id, old.content)"""
_TRIGRAM = f"""
CREATE TABLE state_meta (key TEXT PRIMARY KEY, value INTEGER);
CREATE VIEW spoken AS SELECT id, content FROM messages WHERE role != 'tool';
CREATE VIRTUAL TABLE messages_fts_trigram
    USING fts5(content, content='spoken', content_rowid='id', tokenize='trigram');
CREATE TRIGGER messages_fts_trigram_insert AFTER INSERT ON messages
    WHEN {_INDEXED.format(row="new")} BEGIN {_LEARN}; END;
CREATE TRIGGER messages_fts_trigram_delete AFTER DELETE ON messages
    WHEN {_INDEXED.format(row="old")} BEGIN {_FORGET}; END;
CREATE TRIGGER messages_fts_trigram_update AFTER UPDATE OF content ON messages
    WHEN {_INDEXED.format(row="old")} BEGIN {_FORGET}; {_LEARN}; END;
"""
# Schemas 32 and 33 count the edits of a session, and the starts of Hermes.
SCHEMA_33 = """UPDATE schema_version SET version = 33;
CREATE TABLE IF NOT EXISTS runtime_epoch (singleton INTEGER PRIMARY KEY, epoch INTEGER, instance_id TEXT)"""
_REVISIONS = """;
ALTER TABLE sessions ADD transcript_revision INTEGER DEFAULT 0;
CREATE TRIGGER revise AFTER UPDATE OF role, content, api_content, tool_calls, reasoning ON messages BEGIN
    UPDATE sessions SET transcript_revision = 1 + transcript_revision WHERE id = new.session_id;
END;
"""
_scratch = tempfile.TemporaryDirectory()


@contextmanager
def connect(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.text_factory = lambda data: data.decode("utf-8", "surrogateescape")
        connection.execute("PRAGMA synchronous = OFF")
        yield connection


def sql(path, statement, *parameters):
    with connect(path) as connection:
        return connection.execute(statement, parameters).fetchall()


def run_script(path, statements):
    with connect(path) as connection:
        connection.executescript(statements)


def set_journal_mode(path, mode):
    """Apple's SQLite would keep the WAL file, and go back to it unless it is empty."""
    run_script(path, f"PRAGMA journal_size_limit = 0; PRAGMA journal_mode = {mode}")


def crash(store, statements):
    """Run SQL in a process that then dies without closing the store."""
    program = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", program, store, statements], check=True)


def _inline(name, options=""):
    text = "printf('%s ', new.tool_name) || ifnull(new.tool_calls, '')"
    index = f"INSERT INTO {name} (rowid, content) SELECT new.id, ifnull(new.content, '') || ' ' || {text}"
    forget = f"DELETE FROM {name} WHERE rowid = old.id"
    return _INLINE.format(name=name, options=options, index=index, forget=forget)


def _stand_in(layout):
    if layout == "schema4":
        return _TABLES.format(columns="") + _EXTERNAL.format(narrowed="", **_SEARCH)
    if layout == "schema33":
        return _stand_in("schema31-trigram") + SCHEMA_33 + _REVISIONS
    if layout.startswith("schema31"):
        tables = _TABLES.format(columns=_LATE_COLUMNS) + _EXTERNAL.format(narrowed="OF content", **_SEARCH)
        return tables + _LATE + (_TRIGRAM if layout.endswith("trigram") else "")
    tables = _TABLES.format(columns=_COLUMNS_OF_14 if layout == "schema14" else _COLUMNS_OF_22)
    search = _inline("messages_fts") + _inline("messages_fts_trigram", ", tokenize='trigram'")
    return tables + _MIDDLE.format(version=layout.removeprefix("schema")) + search


def create(folder, layout="schema22", **sessions):
    """A store with one session for each keyword, whose value is its script."""
    template = Path(_scratch.name, layout, "state.db")
    if not template.exists():
        template.parent.mkdir(exist_ok=True)
        if layout in LAYOUTS:
            run_script(template, _stand_in(layout))
        else:
            hermes.run(layout, template)
    folder.mkdir(parents=True, exist_ok=True)
    path = shutil.copyfile(template, folder / "state.db")
    for session, text in sessions.items():
        write(path, text, session)
    return path


def write(path, text, session="s"):
    """Append a script. Returns the ids of its rows by mark."""
    marks, cells = zip(*script.parse(text), strict=True)
    ids = insert(path, cells, session)
    return {mark: [i for i, own in zip(ids, marks, strict=True) if own == mark] for mark in ("", "-", "?")}


def insert(path, rows, session="s"):
    with connect(path) as connection:
        present = {column[1] for column in connection.execute("PRAGMA table_info(messages)")}
        connection.execute(
            "INSERT OR IGNORE INTO sessions (id, source, started_at) VALUES (?, 'cli', 1)", [session]
        )
        ids, calls = [], 0
        for row in rows:
            cells = {name: value for name, value in row.items() if name in present} | {"session_id": session}
            statement = f"INSERT INTO messages ({', '.join(cells)}) VALUES ({', '.join('?' * len(cells))})"
            ids.append(connection.execute(statement, list(cells.values())).lastrowid)
            calls += "tool_calls" in row
        connection.execute(
            "UPDATE sessions SET message_count = message_count + ?, tool_call_count = tool_call_count + ?"
            " WHERE id = ?",
            (len(ids), calls, session),
        )
    return ids


def rows(path, table="messages"):
    """By id, without the key columns."""
    with connect(path) as connection:
        connection.row_factory = sqlite3.Row
        found = connection.execute(f"SELECT * FROM {table} ORDER BY id")
        return {row["id"]: {k: v for k, v in dict(row).items() if k not in KEYS} for row in found}


def data(path):
    """What Hermes owns."""
    return rows(path), rows(path, "sessions")


def schema(path):
    return sql(path, "SELECT type, name, tbl_name, sql FROM sqlite_master ORDER BY name")


def state(path):
    """Everything that tells an old store from a new one."""
    return schema(path), sql(path, "SELECT * FROM messages"), rows(path, "sessions")


def said(path, session="s"):
    live = [r for r in rows(path).values() if r["session_id"] == session and r.get("active") != 0]
    return [(r["role"], r["content"], r["tool_calls"]) for r in live if r["role"] != "session_meta"]


APPLE = os.environ.get("HERMES_DEDUP_PLATFORM") == "apple"


def files(folder):
    """Apple's SQLite leaves its working files in place, and even a reader touches those."""
    found = (
        file for file in folder.rglob("*") if not (APPLE and file.name in ("state.db-shm", "state.db-wal"))
    )
    return {file: file.read_bytes() for file in found if file.is_file()}


def backups(path):
    return sorted(path.parent.glob("backups/*.db"))


def assert_sound(path):
    """The file, its search indexes and its counters are all right."""
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    for name, definition in sql(path, "SELECT name, sql FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'"):
        sql(path, f"INSERT INTO {name} ({name}, rank) VALUES ('integrity-check', 1)")
        if "content=" not in definition:
            assert sql(path, f"SELECT rowid FROM {name} ORDER BY 1") == [(i,) for i in rows(path)]
    counted = """SELECT s.id, count(m.id), coalesce(sum(json_array_length(tool_calls)), 0)
        FROM sessions AS s LEFT JOIN messages AS m ON session_id = s.id GROUP BY s.id ORDER BY s.id"""
    assert sql(path, "SELECT id, message_count, tool_call_count FROM sessions ORDER BY id") == sql(
        path, counted
    )


def assert_keyed(path):
    """Live messages are numbered from 0 in each session, and no other row has keys."""
    found, position, messages = (
        sql(path, f"SELECT id, {', '.join(KEYS)} FROM messages ORDER BY id"),
        {},
        rows(path),
    )
    for row_id, digest, turn_seq, key in found:
        row = messages[row_id]
        if row["role"] == "session_meta" or row.get("active") == 0:
            assert (digest, turn_seq, key) == (None, None, None)
        else:
            position[row["session_id"]] = position.get(row["session_id"], -1) + 1
            assert turn_seq == position[row["session_id"]]
            assert len(bytes.fromhex(digest + key)) == 32
    keys = [key for *_, key in found if key]
    assert len(keys) == len(set(keys))


def _in_process(arguments, env=None, cwd=os.curdir, stdin=None):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="") for _ in range(2))
    with (
        mock.patch.dict(os.environ, env or {}, clear=env is not None),
        mock.patch.multiple(
            sys, argv=["hermes-dedup", *arguments], stdout=out, stderr=err, stdin=stdin or io.StringIO()
        ),
        chdir(cwd),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    texts = (stream.detach().getvalue().decode() for stream in (out, err))
    return subprocess.CompletedProcess(arguments, int(ended.value.code or 0), *texts)


def pasted(line):
    """The words that this system's shell makes of a printed command."""
    return [word.strip('"') for word in shlex.split(line, posix=sys.platform != "win32")]


def cli(*arguments, expect=0, apart=False, **how):
    """Runs the command line in this process, or `apart`, in one of its own."""
    words = list(map(str, arguments))
    if apart:
        done = subprocess.run([*CLI, *words], capture_output=True, encoding="utf-8", **how)
    else:
        done = _in_process(words, **how)
    assert done.returncode == expect, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, **how):
    return json.loads(cli(*arguments, "--json", **how).stdout)
