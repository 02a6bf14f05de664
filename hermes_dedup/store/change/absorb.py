"""Folding a message's copies into the row that stays, on whole rows as they are stored."""

from collections.abc import Iterable
from itertools import compress
from operator import ne

from hermes_dedup.detect.align.loading import DROPPABLE_COLUMNS, holds_text, is_recovered, only_adds_notes
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import DERIVED_COLUMNS, IDENTITY
from hermes_dedup.store.hermes.rows import HIDDEN

PLATFORM_ID, _UID = "platform_message_id", "message_uid"
_MUST_MATCH = frozenset(("session_id", "role", "observed", *PAYLOAD_COLUMNS))
_OWN = _MUST_MATCH.union(DERIVED_COLUMNS)
_VACANT = (None, "")


def differences(row: Cells, other: Cells) -> Cells:
    """The cells of `row` that `other` does not share, besides its id. Both have the same columns."""
    unequal = dict(compress(row.items(), map(ne, row.values(), other.values())))
    unequal.pop("id", None)
    return unequal


def same_bytes(a: object, b: object) -> bool:
    """Two cells that differ at most in their type, such as TEXT and BLOB."""
    return None not in (a, b) and as_bytes(a) == as_bytes(b)


def inheritance(own: Cells, copies: Iterable[Cells]) -> Cells:
    """The values that only the copies have, given their `differences` from `own`."""
    taken: Cells = {}
    for copy in copies:
        if _is_same_result(own, copy) and _completes(copy["content"], taken.get("content", own["content"])):
            taken["content"] = copy["content"]
            if IDENTITY in copy and "timestamp" not in copy:  # which is a digest of the text and the time
                taken[IDENTITY] = copy[IDENTITY]
        for name, value in copy.items():
            if name == "display_kind" and HIDDEN in (own[name], value):
                if own[name] == HIDDEN and not taken.get(name):  # a message that was on show stays so
                    taken[name] = value
            elif (
                value is not None and name not in _OWN and own[name] in _VACANT and taken.get(name) in _VACANT
            ):
                taken[name] = value
                if name == PLATFORM_ID and only_adds_notes(own["content"], copy.get("content")):
                    taken["content"] = copy["content"]  # the gateway's row has the text without the note
    return taken


def same_message(own: Cells, copy: Cells) -> bool:
    """A second opinion on the rules, given a copy's `differences`: equal bytes, or a known exception."""
    names = _MUST_MATCH - {"content"} if _is_same_result(own, copy) else _MUST_MATCH
    return all(_may_differ(name, own, copy[name]) for name in names.intersection(copy))


def _is_same_result(own: Cells, copy: Cells) -> bool:
    """With another text, of which one is the stub that compaction left."""
    return "content" in copy and own["role"] == "tool" and bool(own.get(_UID)) and _UID not in copy


def _completes(text: object, stub: object) -> bool:
    return not is_recovered(text) and len(as_bytes(text or "")) > len(as_bytes(stub or ""))


def _may_differ(name: str, own: Cells, value: object) -> bool:
    if same_bytes(own[name], value):
        return True
    if name in DROPPABLE_COLUMNS:
        return not value
    if name != "content":
        return False
    if own["role"] == "tool":
        return is_recovered(value)
    return bool(own.get("tool_calls")) or holds_text(value, own["content"])
