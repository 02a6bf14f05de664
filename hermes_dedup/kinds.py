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


class About(NamedTuple):
    summary: str
    report: str | None = None
    fixed_in: str | None = None


ABOUT = {
    Kind.PAIR: About("user message stored again with its platform id", "hermes-agent#42039", "0.17.0"),
    Kind.ECHO: About("user message stored again without its platform id", "hermes-agent#104653"),
    Kind.DOUBLE_WRITE: About("message stored twice in a row", "hermes-agent#96636"),
    Kind.REDELIVERY: About("platform message stored on every retry", "hermes-agent#47237", "0.18.0"),
    Kind.TRIPLE: About("turn stored three times", "hermes-agent#860", "builds after 10 March 2026"),
    Kind.RESTART: About("turn stored again by a second flush", "hermes-agent#12563"),
    Kind.REPLAY: About("history stored again with new timestamps", "hermes-agent#53452"),
    Kind.CLONE: About("history stored again with its timestamps", "hermes-agent#92231"),
    Kind.DOUBTFUL: About("doubtful repeat, merged on request"),
}
