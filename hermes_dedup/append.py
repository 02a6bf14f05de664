"""Appending a message exactly once, for forks of Hermes and bridges to it. Standard library only."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.keys import (
    CLEAR_KEYS,
    KEY_COLUMNS,
    PAYLOAD_COLUMNS,
    UNIQUE_INDEX,
    content_hash,
    count_tool_calls,
    dedup_key,
)
from hermes_dedup.sqltext import as_bytes, quote

_SAME_KEY = "session_id = ? AND role = ? AND content_hash = ? AND turn_seq = ?"


def next_turn_seq(connection: sqlite3.Connection, session_id: str) -> int | None:
    """The position of the session's next message, or None if the store has not been upgraded.

    Call it once, when the message arrives, in the transaction that first stores it.
    """
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        if not _has_constraint(cursor):
            return None
        live = "(active = 1 OR active IS NULL)" if "active" in _columns(cursor) else "1"
        # Past every key too: after rows were removed, a position that is still taken would swallow a repeat.
        sql = f"""SELECT max(count(*), coalesce(max(turn_seq) + 1, 0)) FROM messages
            WHERE session_id = ? AND {live} AND role != 'session_meta'"""
        return int(cursor.execute(sql, (session_id,)).fetchall()[0][0])


def append_message(
    connection: sqlite3.Connection,
    session_id: str,
    role: str,
    content: str | None,
    *,
    turn_seq: int | None,
    platform_message_id: str | None = None,
    tool_calls: Sequence[Mapping[str, object]] | None = None,
    tool_call_id: str | None = None,
    tool_name: str | None = None,
    finish_reason: str | None = None,
    timestamp: float | None = None,
    columns: Mapping[str, str | int | float | bytes | None] | None = None,
) -> int:
    """Store a message at position `turn_seq` of its session, unless it is there, and return its row id.

    A second call for one message fills in what the first left empty, such as the platform id. An
    equal, unanswered prompt with the same platform id is that message, whatever its position.
    `columns` sets other columns of `messages`, such as `reasoning`. Inside the caller's
    transaction this joins it; otherwise it commits. With no position, the message is stored
    without keys, as Hermes would store it; with one, the store must have been upgraded.
    """
    if turn_seq is not None and (role == "session_meta" or turn_seq < 0):
        raise ValueError("turn_seq counts from 0, and session_meta rows have no position")
    row: dict[str, object] = {
        "session_id": session_id,
        "role": role,
        "content": content,
        "platform_message_id": platform_message_id,
        "tool_calls": json.dumps(tool_calls) if tool_calls else None,
        "tool_call_id": tool_call_id,
        "tool_name": tool_name,
        "finish_reason": finish_reason,
        "timestamp": time.time() if timestamp is None else timestamp,
    }
    if reserved := {*row, *KEY_COLUMNS, "id", "active"}.intersection(columns or ()):
        raise ValueError(f"columns cannot set {min(reserved)}")
    row = {name: value for name, value in {**row, **(columns or {})}.items() if value is not None}
    with closing(connection.cursor()) as cursor, _atomically(cursor):
        cursor.row_factory = None
        if turn_seq is not None and not _has_constraint(cursor):
            hint = "Run `hermes-dedup upgrade` on it first, or take turn_seq from `next_turn_seq`."
            raise DedupError(
                ErrorCode.NOT_UPGRADED, _file(cursor), "The store does not have the constraint.", hint
            )
        present = _columns(cursor)
        if missing := row.keys() - present:
            cause = f"`messages` has no column `{min(missing)}`."
            hint = "Leave it out, or let a newer Hermes open the store."
            raise DedupError(ErrorCode.UNSUPPORTED, _file(cursor), cause, hint)
        row |= {"active": 1} if "active" in present else {}
        return _insert(cursor, row) if turn_seq is None else _store_once(cursor, row, turn_seq)


def _store_once(cursor: sqlite3.Cursor, row: dict[str, object], turn_seq: int) -> int:
    digest = content_hash(map(row.get, PAYLOAD_COLUMNS))
    place = (row["session_id"], row["role"], digest, turn_seq)
    key = dedup_key(*place)
    # Hermes clones our columns into other sessions, where their position means nothing.
    cursor.execute(f"{CLEAR_KEYS} WHERE {_SAME_KEY} AND dedup_key IS NOT ?", (*place, key))
    if found := cursor.execute(f"SELECT id FROM messages WHERE {_SAME_KEY}", place).fetchall():
        _complete(cursor, found[0][0], row)
        return int(found[0][0])
    if delivered := _delivered_before(cursor, row, digest):
        return delivered
    return _insert(cursor, row | {"content_hash": digest, "turn_seq": turn_seq, "dedup_key": key})


def _delivered_before(cursor: sqlite3.Cursor, row: dict[str, object], digest: str) -> int | None:
    """The latest prompt with this one's platform id, if it is equal, and has had no reply."""
    if row["role"] != "user" or not row.get("platform_message_id"):
        return None
    live = f"session_id = :session_id AND {'coalesce(active, 1) = 1' if 'active' in row else '1'}"
    reply = f"{live} AND role = 'assistant' AND coalesce(tool_calls, '') IN ('', '[]')"
    sql = f"""SELECT id, content_hash = :digest FROM messages WHERE {live}
        AND role = 'user' AND platform_message_id = :platform_message_id
        AND id > (SELECT coalesce(max(+id), -1) FROM messages WHERE {reply}) ORDER BY +id DESC LIMIT 1"""
    found = cursor.execute(sql, row | {"digest": digest}).fetchall()
    return next((int(row_id) for row_id, equal in found if equal), None)


def _insert(cursor: sqlite3.Cursor, row: dict[str, object]) -> int:
    sql = f"INSERT INTO messages ({', '.join(map(quote, row))}) VALUES ({', '.join('?' * len(row))})"
    row_id = cursor.execute(sql, list(row.values())).lastrowid or 0
    cursor.execute(
        "UPDATE sessions SET message_count = coalesce(message_count, 0) + 1,"
        " tool_call_count = coalesce(tool_call_count, 0) + ? WHERE id = ?",
        (count_tool_calls(row.get("tool_calls")), row["session_id"]),
    )
    return row_id


def _complete(cursor: sqlite3.Cursor, row_id: int, row: dict[str, object]) -> None:
    if "platform_message_id" in row:
        sql = "SELECT 1 FROM messages WHERE id = ? AND platform_message_id != ?"
        if cursor.execute(sql, (row_id, row["platform_message_id"])).fetchall():
            cause = f"Row {row_id} holds this text at this position under another platform id."
            raise DedupError(
                ErrorCode.POSITION_TAKEN, None, cause, "This is a new message: give it the next turn_seq."
            )
    for name in row.keys() - {"active", *PAYLOAD_COLUMNS}:
        sql = f"UPDATE messages SET {quote(name)} = ? WHERE id = ? AND {quote(name)} IS NULL"
        cursor.execute(sql, (row[name], row_id))


def _columns(cursor: sqlite3.Cursor) -> set[str]:
    names = cursor.execute("SELECT name FROM pragma_table_info('messages')").fetchall()
    return {as_bytes(name).decode() for (name,) in names}


def _has_constraint(cursor: sqlite3.Cursor) -> bool:
    return bool(cursor.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (UNIQUE_INDEX,)).fetchall())


def _file(cursor: sqlite3.Cursor) -> str:
    return as_bytes(cursor.execute("PRAGMA database_list").fetchall()[0][2]).decode(errors="replace")


@contextmanager
def _atomically(cursor: sqlite3.Cursor) -> Iterator[None]:
    """IMMEDIATE makes a second writer wait its turn; a lock taken later could fail at once."""
    nested = cursor.connection.in_transaction
    cursor.execute("SAVEPOINT hermes_dedup" if nested else "BEGIN IMMEDIATE")
    try:
        yield
        cursor.execute("RELEASE hermes_dedup" if nested else "COMMIT")
    except BaseException:
        if cursor.connection.in_transaction:
            for sql in ("ROLLBACK TO hermes_dedup", "RELEASE hermes_dedup") if nested else ("ROLLBACK",):
                cursor.execute(sql)
        raise
