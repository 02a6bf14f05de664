"""The JSONL transcripts that Hermes kept up to 0.14. They are a cross-check, never a source of truth."""

import json
from pathlib import Path


def transcript_messages(store_path: Path, session_id: str) -> int | None:
    """How many messages the session's transcript has, or None if there is no readable one."""
    name = f"{session_id}.jsonl"
    if Path(name).name != name:
        return None
    file = store_path.parent / "sessions" / name
    try:
        if not file.is_file():
            return None
        with file.open("rb") as probe:
            encoding = json.detect_encoding(probe.read(4))
        with file.open(encoding=encoding, errors="replace") as lines:
            return sum(map(_is_message, lines)) or None
    except (OSError, ValueError):
        return None


def _is_message(line: str) -> bool:
    try:
        return json.loads(line).get("role") not in (None, "session_meta")
    except (ValueError, AttributeError, RecursionError):
        return False
