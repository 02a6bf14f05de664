"""Folding a message's copies into the row that stays, on whole rows as they are stored."""

from collections.abc import Iterable
from itertools import compress
from operator import ne

from hermes_dedup.detect.align.loading import only_adds_notes
from hermes_dedup.detect.sameness import MUST_MATCH, has_the_fuller_text
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import DERIVED_COLUMNS, IDENTITY
from hermes_dedup.store.hermes.rows import HIDDEN

PLATFORM_ID = "platform_message_id"
_OWN = MUST_MATCH.union(DERIVED_COLUMNS)
_VACANT = (None, "")


def differences(row: Cells, other: Cells) -> Cells:
    """The cells of `row` that `other` does not share, besides its id. Both have the same columns."""
    unequal = dict(compress(row.items(), map(ne, row.values(), other.values())))
    unequal.pop("id", None)
    return unequal


def inheritance(own: Cells, copies: Iterable[Cells]) -> Cells:
    """The values that only the copies have, given their `differences` from `own`."""
    taken: Cells = {}
    for copy in copies:
        if "content" in copy and has_the_fuller_text(own, copy, taken.get("content", own["content"])):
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
