"""The kinds of duplicate. Their names are stored in the journal and printed in JSON: never rename one."""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    PAIR = "pair"
    ECHO = "echo"
    DOUBLE_WRITE = "double_write"
    REDELIVERY = "redelivery"
    TRIPLE = "triple"
    RESTART = "restart"
    REPLAY = "replay"
    CLONE = "clone"
    DOUBTFUL = "doubtful"


ARCHIVED = "archived"  # the kind of every copy that `reclaim` removes


class About(NamedTuple):
    """All that any other file needs to know of a kind."""

    summary: str
    report: str | None = None
    fixed_in: str | None = None
    fixed_schema: int = 0  # a store with a lower schema version is of a Hermes that lacks the fix
    single_row: bool = False  # no reply separates the copy from its original, so it can go without its turn
    per_message: bool = False  # each message is copied as it arrives, so one that has such a copy was sent
    by_platform_id: bool = False  # a platform id has one such copy at most
    history: bool = False  # Hermes stored what it had loaded, and a writer would number that as new


ABOUT = {
    Kind.PAIR: About(
        "user message stored again with its platform id",
        "hermes-agent#42039",
        "0.17.0",
        16,
        single_row=True,
        per_message=True,
        by_platform_id=True,
    ),
    Kind.ECHO: About(
        "user message stored again by the Codex runtime",
        "hermes-agent#93546",
        "builds after 7 September 2026",
        23,
        single_row=True,
        per_message=True,
        by_platform_id=True,
    ),
    Kind.DOUBLE_WRITE: About("result or answer stored twice in a row", "hermes-agent#55442", single_row=True),
    Kind.REDELIVERY: About(
        "platform message stored on every retry", "hermes-agent#47237", "0.18.0", 17, single_row=True
    ),
    Kind.TRIPLE: About(
        "turn stored three times", "hermes-agent#860", "builds after 10 March 2026", 5, per_message=True
    ),
    Kind.RESTART: About("turn stored again by the gateway", "hermes-agent#860"),
    Kind.REPLAY: About("history stored again by a gateway", "hermes-agent#55442", history=True),
    Kind.CLONE: About(
        "history stored again with its timestamps",
        "hermes-agent#92231",
        history=True,
    ),
    Kind.DOUBTFUL: About("doubtful repeat, merged on request"),
}
_BY_NAME: dict[str, About] = {kind.value: record for kind, record in ABOUT.items()}
_UNKNOWN = About("copy of a kind that a later hermes-dedup knows")


def about(name: str) -> About:
    """A journal can hold a name from a later release."""
    return _BY_NAME.get(name, _UNKNOWN)
