"""What identifies a message. These hashes are a stored format: their bytes must never change."""

import json
from collections.abc import Iterable
from hashlib import sha256

from hermes_dedup.sqltext import as_bytes

KEY_COLUMNS = ("content_hash", "turn_seq", "dedup_key")
UNIQUE_INDEX = "hermes_dedup_unique_message"
CLEAR_KEYS = "UPDATE messages SET content_hash = NULL, turn_seq = NULL, dedup_key = NULL"

# Everything that a message says. A store may lack some of these; the order is part of the format.
PAYLOAD_COLUMNS = (
    "content",
    "tool_calls",
    "tool_call_id",
    "tool_name",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "codex_reasoning_items",
    "codex_message_items",
)


def _digest(fields: Iterable[object]) -> str:
    """NULL adds nothing, so a hash stays true when Hermes later adds an empty column."""
    digest = sha256()
    for number, value in enumerate(fields):
        if value is not None:
            data = as_bytes(value)
            digest.update(b"%d:%d:" % (number, len(data)))
            digest.update(data)
    return digest.hexdigest()[:32]


def content_hash(payload: Iterable[object]) -> str:
    """`payload` holds one value for each of PAYLOAD_COLUMNS."""
    return _digest(payload)


def dedup_key(session_id: object, role: object, content_hash: str, turn_seq: int) -> str:
    return _digest((session_id, role, content_hash, turn_seq))


def count_tool_calls(tool_calls: object) -> int:
    """What a `tool_calls` cell adds to `sessions.tool_call_count`."""
    if not isinstance(tool_calls, str | bytes):
        return 0
    try:
        calls = json.loads(as_bytes(tool_calls).decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return 0
    return len(calls) if isinstance(calls, list) else int(bool(calls))
