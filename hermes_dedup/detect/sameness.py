"""How a copy may differ from the row that stays. The plan asks this, and the run again before it deletes.

`own` has the survivor's cells by column name, and `copy` those of the copy's that differ.
"""

from collections.abc import Mapping

from hermes_dedup.detect.align import loading
from hermes_dedup.detect.row import PAYLOAD, TOOL, USER, Row, by_column
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.sqltext import as_bytes, decode

Cells = Mapping[str, object]

MUST_MATCH = frozenset(("session_id", "role", "observed", *PAYLOAD_COLUMNS))
_UID = "message_uid"


def can_merge(copy: Row, survivor: Row) -> bool:
    if copy[PAYLOAD] == survivor[PAYLOAD]:  # speed
        return True
    own, other = _cells(survivor), _cells(copy)
    return same_message(
        own, {name: other.get(name) for name in own | other if other.get(name) != own.get(name)}
    )


def _cells(row: Row) -> dict[str, object]:
    details = {decode(name): value for name, value in by_column(row.details).items()}
    return {"role": row.role, "content": row.content, "tool_calls": row.tool_calls, _UID: row.uid, **details}


def same_message(own: Cells, copy: Cells) -> bool:
    """Equal bytes, or a difference that Hermes is known to make."""
    names = MUST_MATCH - {"content"} if _is_same_result(own, copy) else MUST_MATCH
    return all(_may_differ(name, own, copy[name]) for name in names.intersection(copy))


def same_bytes(a: object, b: object) -> bool:
    """Two cells that differ at most in their type, such as TEXT and BLOB."""
    return None not in (a, b) and as_bytes(a) == as_bytes(b)


def has_the_fuller_text(own: Cells, copy: Cells, best: object) -> bool:
    """The survivor should have the copy's text in place of `best`, the fullest that it has got so far."""
    text = copy.get("content")
    if _is_same_result(own, copy):
        return not loading.is_recovered(text) and len(as_bytes(text or "")) > len(as_bytes(best or ""))
    is_tagged_prompt = text is not None and as_bytes(own["role"]) == USER and loading.adds_a_tag(text, best)
    return is_tagged_prompt and not same_bytes(text, own.get("api_content"))


def _is_same_result(own: Cells, copy: Cells) -> bool:
    """With another text, of which one is the stub that compaction left."""
    return "content" in copy and as_bytes(own["role"]) == TOOL and bool(own.get(_UID)) and _UID not in copy


def _may_differ(name: str, own: Cells, value: object) -> bool:
    if same_bytes(own.get(name), value):
        return True
    if name in loading.DROPPABLE_COLUMNS:
        return not value
    if name != "content":
        return False
    if as_bytes(own["role"]) == TOOL:
        return loading.is_recovered(value)
    one_holds_the_other = loading.holds_text(value, own[name]) or loading.holds_text(own[name], value)
    return bool(own.get("tool_calls")) or one_holds_the_other
