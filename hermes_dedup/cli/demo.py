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
INSERT INTO schema_version VALUES (17);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, title TEXT, source TEXT, message_count INTEGER, tool_call_count INTEGER
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT, timestamp REAL, role TEXT, content TEXT,
    finish_reason TEXT, platform_message_id TEXT, tool_calls TEXT, tool_call_id TEXT,
    active INTEGER, compacted INTEGER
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
    archived: bool = False


@contextmanager
def demo_store() -> Iterator[Path]:
    with TemporaryDirectory(prefix="hermes-dedup-") as folder:
        path = Path(folder, "state.db")
        _build(path)
        yield path


def _build(path: Path) -> None:
    sessions = {
        ("20260301_trip", "Trip to Portugal", "telegram"): _tripled(),
        ("20260608_dinner", "Dinner on Friday", "feishu"): _paired(),
        ("20260715_logs", "Reading server logs", "cli"): _compacted(),
        ("20260720_essay", "Long essay", "cli"): _healthy(),
    }
    clock = time.time() - 86_400
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_SCHEMA)
        for chat, writes in sessions.items():
            rows = list(writes)
            for pause, *cells, archived in rows:
                clock += pause
                values = (chat[0], clock, *cells, not archived, archived)
                connection.execute(f"INSERT INTO messages VALUES (NULL{', ?' * len(values)})", values)
            live = [row for row in rows if not row.archived]
            calls = sum(count_tool_calls(row.tool_calls) for row in live)
            connection.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", (*chat, len(live), calls))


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


def _compacted() -> Iterator[_Written]:
    """Each compaction archives the live rows, and stores a summary and the latest turns again."""
    live: list[_Written] = []
    for day in range(1, 13):
        log = "".join(f"day {day}, minute {minute}: all services healthy\n" for minute in range(200))
        live += [_Written(60, "user", log), _Written(5.2, "assistant", f"Day {day} looks fine.", "stop")]
        yield from (row._replace(archived=True) for row in live)
        summary = _Written(9.3, "assistant", f"Summary of the days up to {day}.")
        live = [
            summary,
            *(row._replace(pause=0.000_001) for row in live[-16:] if "Summary" not in row.content),
        ]
    yield from live


def _healthy() -> Iterator[_Written]:
    for _ in range(3):
        yield _Written(12, "user", "continue")
        yield _Written(3.1, "assistant", "Carrying on.", "stop")
