"""What Hermes keeps of a session beside its messages: its title, its counters, its end and its transcript."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import TypedDict

from hermes_dedup.detect.row import META, USER, Origin, Row
from hermes_dedup.sqltext import readable
from hermes_dedup.store.hermes.layout import Store


class Description(TypedDict):
    session_id: str
    title: str | None
    platform: str | None
    last_activity: str | None


def describe(store: Store, session_id: str) -> Description:
    cell = store.layout.of_session
    sql = f"SELECT {cell('title')}, {cell('source')} FROM sessions WHERE id = ?"
    title, platform = next(iter(store.query(sql, (session_id,))), (None, None))
    latest = store.value("SELECT max(timestamp) FROM messages WHERE session_id = ?", (session_id,))
    return Description(
        session_id=session_id,
        title=readable(title) or None,
        platform=readable(platform) or None,
        last_activity=iso_time(latest),
    )


def titles(store: Store) -> dict[str, str]:
    return _by_id(store, "title")


def sources(store: Store) -> dict[str, str]:
    """Each session's platform, or `cli`, `cron` and so on."""
    return _by_id(store, "source")


def _by_id(store: Store, name: str) -> dict[str, str]:
    return {
        key: readable(cell)
        for key, cell in store.query(f"SELECT id, {store.layout.of_session(name)} FROM sessions")
    }


Births = frozenset[tuple[object, ...]]


def births(store: Store) -> Births:
    """Each session's id and start. Two files that share one of these are of one store."""
    return frozenset(store.query(f"SELECT id, {store.layout.of_session('started_at')} FROM sessions"))


def iso_time(seconds: object, timespec: str = "seconds") -> str | None:
    if not isinstance(seconds, int | float):
        return None
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec)
    except (OverflowError, OSError, ValueError):
        return None


def subtract(store: Store, session_id: str, *, rows: int, tool_calls: int, rows_left: int) -> str:
    """What the counters count differs between versions, so only subtract. Returns that, for `add_back`."""
    taken = {}
    # Hermes deletes a session whose message_count is not positive.
    for column, amount, least in (("message_count", rows, rows_left), ("tool_call_count", tool_calls, 0)):
        if amount and column in store.layout.session_columns:
            old = store.value(f"SELECT {column} FROM sessions WHERE id = ?", (session_id,))
            if isinstance(old, int):
                new = old - amount if old > amount else least
                store.execute(f"UPDATE sessions SET {column} = ? WHERE id = ?", (new, session_id))
                taken[column] = old - new
    return json.dumps(taken)


def add_back(store: Store, session_id: str, amounts: Mapping[str, int]) -> None:
    for column in ("message_count", "tool_call_count"):
        if amounts.get(column) and column in store.layout.session_columns:
            sql = f"UPDATE sessions SET {column} = {column} + ? WHERE id = ?"
            store.execute(sql, (amounts[column], session_id))


def counts_undone_rows(store: Store, session_id: str) -> bool:
    """After /undo, 0.19 leaves the counters as they were. Compaction and later versions count anew."""
    live = store.value(
        f"SELECT count(*) FROM messages WHERE session_id = ? AND {store.layout.live}", (session_id,)
    )
    sql = f"SELECT 1 FROM sessions WHERE id = ? AND {store.layout.of_session('message_count')} > ?"
    return bool(store.query(sql, (session_id, live)))


def at_risk(store: Store, origin: Origin, live: Iterable[Row]) -> bool:
    """With these live rows, this Hermes loses later messages: user rows meet in exactly one place.

    An unanswered last message becomes such a place as soon as the user writes again.
    """
    if origin.ended or not store.layout.loses_messages:
        return False
    spoken = [row.role for row in live if row.role != META]
    places = sum(a == b == USER for a, b in pairwise(spoken))
    return places == 1 or (places == 0 and spoken[-1:] == [USER])


def active_since(store: Store, seconds: float) -> int:
    return int(store.value("SELECT count(DISTINCT session_id) FROM messages WHERE timestamp > ?", (seconds,)))


def transcript_messages(store_path: Path, session_id: str) -> int | None:
    """How many messages the session's transcript has, if it has one. Up to 0.14 that is a cross-check."""
    file = os.path.join(store_path.parent, "sessions", f"{session_id}.jsonl")
    if os.path.basename(session_id) != session_id or not os.path.isfile(file):
        return None
    try:
        with open(file, encoding="utf-8", errors="replace") as lines:
            return sum(map(_is_message, lines)) or None
    except OSError:
        return None


def _is_message(line: str) -> bool:
    try:
        return json.loads(line).get("role") not in (None, "session_meta")
    except (ValueError, AttributeError, RecursionError):
        return False
