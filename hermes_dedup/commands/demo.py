"""A small damaged store, for people who have no Hermes. All its text is invented."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hermes_dedup.keys import count_tool_calls

_SCHEMA = """
CREATE TABLE schema_version (version INTEGER);
INSERT INTO schema_version VALUES (16);
CREATE TABLE sessions (id TEXT PRIMARY KEY, ended_at REAL, message_count INTEGER, tool_call_count INTEGER);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, timestamp REAL, role TEXT, content TEXT,
    finish_reason TEXT, platform_message_id TEXT, tool_calls TEXT, tool_call_id TEXT
);
CREATE INDEX messages_by_session ON messages (session_id);
"""


class _Written(NamedTuple):
    pause: float
    role: str
    content: str
    finish_reason: str | None = None
    platform_message_id: str | None = None
    tool_calls: str | None = None
    tool_call_id: str | None = None


@contextmanager
def demo_store() -> Iterator[Path]:
    with TemporaryDirectory(prefix="hermes-dedup-") as folder:
        path = Path(folder, "state.db")
        _build(path)
        yield path


def _build(path: Path) -> None:
    sessions = {"trip-planning": _tripled(), "group-chat": _paired(), "real-repeats": _healthy()}
    clock = time.time() - 86_400
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_SCHEMA)
        for session_id, writes in sessions.items():
            rows = list(writes)
            for pause, *cells in rows:
                clock += pause
                values = (session_id, clock, *cells)
                connection.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)
            calls = sum(count_tool_calls(row.tool_calls) for row in rows)
            connection.execute("INSERT INTO sessions VALUES (?, NULL, ?, ?)", (session_id, len(rows), calls))


def _tripled() -> Iterator[_Written]:
    """hermes-agent#860: the agent logs each turn, flushes it again, and the gateway adds a third copy."""
    for city in ("Lisbon", "Porto", "Faro"):
        call = json.dumps([{"id": f"call_{city}", "function": {"name": "weather", "arguments": city}}])
        turn = [
            _Written(40, "user", f"What is the weather in {city}?"),
            _Written(1.8, "assistant", "", "tool_calls", tool_calls=call),
            _Written(0.3, "tool", f"{city}: 21 C, clear, light wind", tool_call_id=f"call_{city}"),
            _Written(2.4, "assistant", f"It is clear and 21 C in {city}.", "stop"),
        ]
        yield from turn
        yield from (row._replace(pause=0.001) for row in turn)
        yield from (row._replace(pause=0.001, finish_reason=None) for row in turn)


def _paired() -> Iterator[_Written]:
    """hermes-agent#42039: the agent stores the user's message, and the gateway does so again."""
    chat = [("Book a table for four", "For which evening?"), ("Friday", "Booked."), ("Thanks", "Enjoy!")]
    for number, (question, answer) in enumerate(chat):
        yield _Written(25, "user", question)
        yield _Written(4.8, "user", question, platform_message_id=f"msg-{number}")
        yield _Written(0.002, "assistant", answer)


def _healthy() -> Iterator[_Written]:
    for _ in range(3):
        yield _Written(12, "user", "continue")
        yield _Written(3.1, "assistant", "Carrying on.", "stop")
