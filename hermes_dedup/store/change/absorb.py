"""Folding a message's copies into the row that stays, on whole rows as they are stored."""

from collections.abc import Iterable
from itertools import compress
from operator import ne

from hermes_dedup.detect.row import without_system_note
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import DERIVED_COLUMNS

PLATFORM_ID = "platform_message_id"
_MUST_MATCH = frozenset(("session_id", "role", *PAYLOAD_COLUMNS))


def differences(row: Cells, other: Cells) -> Cells:
    """The cells of `row` that `other` does not share, besides its id. Both have the same columns."""
    unequal = dict(compress(row.items(), map(ne, row.values(), other.values())))
    unequal.pop("id", None)
    return unequal


def inheritance(own: Cells, copies: Iterable[Cells]) -> Cells:
    """The values that only the copies have, given their `differences` from `own`."""
    taken: Cells = {}
    for copy in copies:
        for name, value in copy.items():
            vacant = own[name] in (None, "") and taken.get(name) in (None, "")
            if vacant and value is not None and name not in _MUST_MATCH and name not in DERIVED_COLUMNS:
                taken[name] = value
                if name == PLATFORM_ID and own["role"] == "user" and "content" in copy:
                    taken["content"] = copy["content"]  # the gateway's row has the text without the note
    return taken


def same_message(own: Cells, copy: Cells) -> bool:
    """A second opinion on the rules, given a copy's `differences`: equal bytes, or a known exception."""
    unequal = [
        name
        for name in _MUST_MATCH.intersection(copy)
        if None in (own[name], copy[name]) or as_bytes(own[name]) != as_bytes(copy[name])
    ]
    if unequal != ["content"]:
        return not unequal
    a, b = as_bytes(own["content"]), as_bytes(copy["content"])
    return without_system_note(a) == b or without_system_note(b) == a or bool(own.get("tool_calls"))
