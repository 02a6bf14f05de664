"""A live message as the rules see it, and what two of them can tell about each other."""

import json
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum, auto
from operator import length_hint
from typing import NamedTuple, Self

from hermes_dedup.doubts import Doubt, Grade
from hermes_dedup.kinds import Kind

USER, ASSISTANT, TOOL, META = b"user", b"assistant", b"tool", b"session_meta"

PAYLOAD = slice(0, 4)  # the fields of a Row that must be equal

# The replies that Hermes asks the model to continue, and the prompts with which it does so.
_CUT_SHORT = (b"length", b"incomplete")
_NUDGE = b"[System"


class Row(NamedTuple):
    """Text is left as bytes: matching is byte for byte, and a cell need not be valid UTF-8."""

    role: bytes
    content: bytes | None
    tool_calls: bytes | None
    details: bytes | None  # the rest of the payload, and `observed`; see `by_column`
    id: int
    time: object  # seconds, unless the cell is odd
    finish_reason: bytes | None
    platform_id: bytes | None
    extras: bytes | None  # values that a merge must not drop, such as those of a fork's columns
    uid: bytes | None  # late Hermes gives one to each message

    @property
    def size(self) -> int:
        """The bytes that the model is sent. A cell that is no text has no length."""
        return length_hint(self.content) + length_hint(self.tool_calls)

    @property
    def is_call(self) -> bool:
        return self.role == ASSISTANT and bool(self.tool_calls) and self.tool_calls != b"[]"

    @property
    def is_reply(self) -> bool:
        return self.role == ASSISTANT and not self.is_call

    @property
    def ends_turn(self) -> bool:
        return self.is_reply and self.finish_reason not in _CUT_SHORT

    @property
    def from_model(self) -> bool:
        """The agent records a finish_reason with what the model said. Notices and imports have none."""
        return self.role == ASSISTANT and bool(self.finish_reason)

    @property
    def is_failure_notice(self) -> bool:
        """Late Hermes stores one for each send that fails."""
        return by_column(self.extras).get(b"display_kind") == b"failed_turn"

    @property
    def is_observed(self) -> bool:
        """It was said to a group that the bot listens to, and not to the bot."""
        return b"observed" in by_column(self.details)


class Columns(NamedTuple):
    """Some rows, field by field, so that what must visit every row of a store needs no loop in Python."""

    role: Sequence[bytes] = ()
    content: Sequence[bytes | None] = ()
    tool_calls: Sequence[bytes | None] = ()
    details: Sequence[bytes | None] = ()
    id: Sequence[int] = ()
    time: Sequence[object] = ()
    finish_reason: Sequence[bytes | None] = ()
    platform_id: Sequence[bytes | None] = ()
    extras: Sequence[bytes | None] = ()
    uid: Sequence[bytes | None] = ()

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        return cls(*zip(*rows, strict=False))


class Origin(NamedTuple):
    """What Hermes records about the session as a whole."""

    calls: int = 0  # answers that it paid for; 0 if some are archived, since nothing says which
    imported: bool = False  # it began as another tool's log
    forked: bool = False  # it began with another session's rows, as after /branch or /compress
    newer_gateway: bool = False  # one after 0.16 has served it
    newer_unseen: bool = False  # one may have, and left neither that record nor whole seconds
    codex: bool = False  # the Codex runtime has answered in it
    ended: bool = False  # no rule reads this, but it says whether the session can be at risk
    inactive: Sequence[int] = ()  # in order, the ids of the rows between its live ones, as after /undo


class Mark(StrEnum):
    """What proves a copy; see marks.py. The journal stores these names."""

    UID = auto()
    KEPT_TIME = auto()
    FINISH_REASON = auto()
    PLATFORM_ID = auto()
    PAIR = auto()
    ONE_CALL = auto()
    TRIPLED = auto()
    CODEX = auto()
    CARRIED = auto()  # only in the archive


class Evidence(NamedTuple):
    kind: Kind
    words: str  # may name {gap}, the time from the original to the copy
    mark: Mark | None = None  # a doubt has none
    alone: bool = False  # the row can go without its turn, although others of its kind cannot
    unless_merged: Kind | None = None  # real rows look like this, once their copies of that kind are gone
    doubt: Doubt | None = None  # only if the kind is DOUBTFUL

    @property
    def is_likely(self) -> bool:
        return self.doubt is not None and self.doubt.grade is Grade.LIKELY

    @classmethod
    def doubting(cls, doubt: Doubt, words: str, *, alone: bool = False) -> Self:
        return cls(Kind.DOUBTFUL, words, alone=alone, doubt=doubt)


class Link(NamedTuple):
    """`copy` repeats the earlier row `original`."""

    copy: Row
    original: Row
    evidence: Evidence

    def takes_one_of(self, ids: Collection[int]) -> bool:
        """Of a pair, either row can be the one that goes."""
        return self.copy.id in ids or (self.evidence.kind == Kind.PAIR and self.original.id in ids)


def by_column(packed: bytes | None) -> dict[bytes, bytes]:
    """`details` and `extras` hold a name and a value for each filled column, each as `length:bytes`."""
    if not packed:
        return {}
    items, at = [], 0
    while at < len(packed):
        colon = packed.index(b":", at)
        at = colon + 1 + int(packed[at:colon])
        items.append(packed[colon + 1 : at])
    return dict(zip(items[::2], items[1::2], strict=True))


def call_id(result: Row) -> bytes:
    return by_column(result.details).get(b"tool_call_id", b"")


def opens_turn(before: Row, row: Row) -> bool:
    """`row` is a person's message that follows a finished reply."""
    nudge = isinstance(row.content, bytes) and row.content.startswith(_NUDGE)
    return row.role == USER and before.ends_turn and not nudge


def equal_but_for_text(a: Row, b: Row) -> bool:
    return a._replace(content=b.content)[PAYLOAD] == b[PAYLOAD]


def separate_sends(a: Row, b: Row) -> bool:
    """The platform or the gateway recorded these rows as two different inputs."""
    if _differ(a.platform_id, b.platform_id):
        return True
    return a.extras != b.extras and _differ(owner(a), owner(b))


def _differ(a: object, b: object) -> bool:
    return bool(a and b and a != b)


def owner(row: Row) -> object:
    try:
        return json.loads(by_column(row.extras)[b"display_metadata"]).get("gateway_input_owner")
    except (KeyError, ValueError, AttributeError, RecursionError):
        return None
