"""The JSONL transcripts that Hermes kept up to 0.14. They are a cross-check, never a source of truth."""

import json
import os
from pathlib import Path


def transcript_messages(store_path: Path, session_id: str) -> int | None:
    """How many messages the session's transcript has, or None if there is no readable one."""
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
