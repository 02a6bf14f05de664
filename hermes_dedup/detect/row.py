"""A live message as the rules see it, and what two of them can tell about each other."""

import json
import re
from typing import NamedTuple

from hermes_dedup.kinds import Kind
from hermes_dedup.sqltext import as_bytes

USER, ASSISTANT, TOOL, META = b"user", b"assistant", b"tool", b"session_meta"

PAYLOAD = slice(0, 4)  # the fields of a Row that must be equal

_SYSTEM_NOTE = re.compile(rb"\[System note: [^\]]*\]\n\n")


class Row(NamedTuple):
    """Text is left as bytes: matching is byte for byte, and a cell need not be valid UTF-8."""

    role: bytes
    content: bytes | None
    tool_calls: bytes | None
    details: bytes | None  # the other payload columns, joined
    id: int
    time: object  # seconds, unless the cell is odd
    finish_reason: bytes | None
    platform_id: bytes | None
    api_content: bytes | None
    display_metadata: bytes | None

    @property
    def is_call(self) -> bool:
        return self.role == ASSISTANT and bool(self.tool_calls) and self.tool_calls != b"[]"

    @property
    def is_reply(self) -> bool:
        return self.role == ASSISTANT and not self.is_call


class Evidence(NamedTuple):
    kind: Kind
    words: str  # may name {gap}, the time from the original to the copy


class Link(NamedTuple):
    """`copy` repeats the earlier row `original`."""

    copy: Row
    original: Row
    evidence: Evidence


def separate_sends(a: Row, b: Row) -> bool:
    """The platform or the gateway recorded these rows as two different inputs."""
    if _differ(a.platform_id, b.platform_id):
        return True
    return _differ(a.display_metadata, b.display_metadata) and _differ(_owner(a), _owner(b))


def compatible(a: Row, b: Row) -> bool:
    """One row can carry everything that the two carry beside their payload."""
    if not (b.platform_id or b.api_content or b.display_metadata):
        return True
    return not (
        _differ(a.platform_id, b.platform_id)
        or _differ(a.api_content, b.api_content)
        or _differ(a.display_metadata, b.display_metadata)
    )


def without_system_note(content: object) -> bytes | None:
    """The user's own text, if the gateway put its note about an interrupted turn in front of it."""
    data = as_bytes(content)
    note = _SYSTEM_NOTE.match(data)
    return data[note.end() :] if note else None


def _differ(a: object, b: object) -> bool:
    return bool(a and b and a != b)


def _owner(row: Row) -> object:
    try:
        return json.loads(as_bytes(row.display_metadata)).get("gateway_input_owner")
    except (ValueError, AttributeError, RecursionError):
        return None
