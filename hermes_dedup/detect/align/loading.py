"""How a message changes on its way through Hermes: a replay stores what was loaded, not what was stored."""

import re
from collections.abc import Sequence

from hermes_dedup.detect.row import ASSISTANT, USER, Row, by_column
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.sqltext import as_bytes, decode

# What the agent's copy of a prompt can start with: after an interrupted turn, and after /model.
_NOTE = r"(?:\[System note: [^\]]*|\[Note: model was just switched [^\n]*?)\]"
_NOTES = re.compile(rf"\A(?:{_NOTE}\n\n)+")
_LEADING_NOTES = re.compile(rf"(?:{_NOTE}(?:\s+|$))*")
_RECALLED = re.compile(r"<memory-context>.*?</memory-context>|</?memory-context>", re.DOTALL)
_TIME = re.compile(r"\[[A-Z][a-z]{2} \d{4}-\d\d-\d\d \d\d:\d\d:\d\d[^\]\n]*\] ")
_TAG = re.compile(r"\[[^\]\n]*\]\s+")
_REVIEW = "Review the conversation above and "
_RECOVERED = b"[Orphan recovery: "

# Some writers leave these out. The call id stays, since it says what a result belongs to.
DROPPABLE_COLUMNS = (*PAYLOAD_COLUMNS[PAYLOAD_COLUMNS.index("tool_name") :], "observed")
_DROPPABLE = frozenset(name.encode() for name in DROPPABLE_COLUMNS)


def _text(content: object) -> str:
    return "" if content is None else decode(as_bytes(content))


def only_adds_notes(noted: object, plain: object) -> bool:
    """`noted` is the text `plain`, behind Hermes's notes to the model."""
    whole, end = _text(noted), _text(plain)
    return whole.endswith(end) and bool(_NOTES.fullmatch(whole.removesuffix(end)))


def without_notes(content: object) -> str:
    return _NOTES.sub("", _text(content), count=1)


def loaded_text(content: object) -> str:
    """A prompt or reply without its outer whitespace, recalled memories and leading notes."""
    return _LEADING_NOTES.sub("", _RECALLED.sub("", _text(content)).strip(), count=1)


def without_time(text: str) -> str:
    """A gateway can put the time in front of each prompt that it loads."""
    time = _TIME.match(text)
    return loaded_text(text[time.end() :]) if time else text


def adds_a_tag(tagged: object, plain: object) -> bool:
    """`tagged` is the text `plain`, behind words in brackets that are neither a note nor the time."""
    text = without_time(loaded_text(tagged))
    tag = _TAG.match(text)
    return tag is not None and text[tag.end() :] == loaded_text(plain)


def holds_text(copy: object, original: object) -> bool:
    """All the words of `original` stand in `copy`, whatever loading has put around them."""
    words = " ".join(loaded_text(original).split())
    found = " ".join(loaded_text(copy).split())
    return f" {words} " in f" {found} "


def is_recovered(content: object) -> bool:
    """Loading puts this notice in place of the result of an interrupted tool."""
    return as_bytes(content).startswith(_RECOVERED)


def keeps_details(copy: Row, original: Row) -> bool:
    """The copy has the original's tool fields and reasoning, or lacks some that a writer may drop."""
    has, had = by_column(copy.details), by_column(original.details)
    return all(
        has.get(name) == had.get(name) or (name in _DROPPABLE and not has.get(name)) for name in has | had
    )


def may_be_dropped(rows: Sequence[Row], p: int) -> bool:
    """One of Hermes's loaders leaves row `p` out of the history."""
    row = rows[p]
    if row.is_call or row.role not in (USER, ASSISTANT):  # some keep no tool step at all
        return True
    answers_review = row.role == ASSISTANT and _is_review(rows[p - 1])
    return not loaded_text(row.content) or row.is_observed or _is_review(row) or answers_review


def _is_review(row: Row) -> bool:
    return loaded_text(row.content).startswith(_REVIEW)
