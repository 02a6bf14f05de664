"""The kinds of doubt: repeats that bear no mark of copying, and about which the user decides.

A grade removes nothing by itself, so it may rest on timing and on patterns. JSON prints these names.
"""

from enum import StrEnum, auto
from typing import NamedTuple


class Grade(StrEnum):
    LIKELY = auto()  # a copy
    UNCLEAR = auto()  # and more often real than not


class Doubt(StrEnum):
    HISTORY = auto()
    REWRITTEN_PAIR = auto()
    TURNS = auto()
    IMPORT = auto()
    PROMPT = auto()
    ANSWER = auto()
    TAGGED = auto()
    JOINED = auto()
    SAME_TIME = auto()
    OWN_VALUE = auto()
    PART = auto()

    @property
    def grade(self) -> Grade:
        return Grade.LIKELY if self in (Doubt.HISTORY, Doubt.REWRITTEN_PAIR) else Grade.UNCLEAR


class Case(NamedTuple):
    """What `review` says of a doubt, to someone who has never seen the table."""

    for_copy: str
    against: str


CASES = {
    Doubt.HISTORY: Case(
        "Earlier turns stand here again, word for word and in their order.",
        "A script that sends the same prompts and gets cached answers looks like this too.",
    ),
    Doubt.REWRITTEN_PAIR: Case(
        "A prompt stands twice with no answer between, and only the second has the platform's id. "
        "Hermes up to 0.16 stored prompts so.",
        "The chat was stored anew, as by /retry. A send that failed and its resend then look the same.",
    ),
    Doubt.TURNS: Case(
        "A turn or a tool step stands again, word for word, and nothing shows that a model ran for it.",
        "People repeat themselves, and a fast or cached model gives the same answer at once.",
    ),
    Doubt.IMPORT: Case(
        "An earlier turn stands again. Its answer came at once, and is not recorded as the model's.",
        "A command or a script that always gets the same reply looks like this too.",
    ),
    Doubt.PROMPT: Case(
        "A prompt stands again, with no answer between.",
        "People tap twice, and send again when no answer comes.",
    ),
    Doubt.ANSWER: Case(
        "An answer stands again, with no prompt between.",
        "`hermes send` and cron jobs add real messages to a chat in the same way.",
    ),
    Doubt.TAGGED: Case(
        "A prompt stands again behind a tag in brackets, with no answer between. A merge keeps the tag.",
        "In a group, the tag can be the name of someone who said the same.",
    ),
    Doubt.JOINED: Case(
        "The same words stand in the chat twice: once alone, and once joined to others in one row.",
        "They can have been sent again, or restated for the model when the chat was summarised.",
    ),
    Doubt.SAME_TIME: Case(
        "A message has the text and the very time of an earlier one.",
        "When Hermes summarises a chat, it can give a real repeat that time too.",
    ),
    Doubt.OWN_VALUE: Case(
        "These rows bear a mark of copying.",
        "Each has a value that its original lacks, such as another attachment. A merge drops it.",
    ),
    Doubt.PART: Case(
        "These rows bear a mark of copying.",
        "The rest of their turn bears none, and would be left without them.",
    ),
}
