"""Results as text. A report says what is wrong or what was done, what it costs, and what to run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError
from hermes_dedup.store.file.locate import profile_name

R = TypeVar("R")


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a report must know of the command line."""

    command: str
    selection: Sequence[str]  # the words that name the stores
    sessions: Sequence[str]  # and those that name the sessions
    by_profile: bool  # a profile's name is enough to find its store again
    stores: int  # those without a result included
    unread: int  # of those, how many failed

    def naming(self, store: Path) -> Sequence[object]:
        return ("-p", profile_name(store.parent)) if self.by_profile else (store,)


@dataclass(frozen=True)
class View(Generic[R]):
    """All that the command line must know of one command's results."""

    text: Callable[[Terminal, Sequence[R], Context], None]
    brief: Callable[[R], str | None] = lambda result: None  # for --quiet, if there is anything to say
    plain: Callable[[R], object] = lambda result: result  # for --json
    skipped: Callable[[R], bool] = lambda result: False  # which makes its status `partial`
    writes: bool = False  # its results are `WriteResult`s, in a dry run too
    skipping_fails: bool = True
    found: Callable[[R], bool] = lambda result: False  # for --check
    failure: Callable[[Sequence[R]], DedupError | None] = lambda results: None  # of the command as a whole
    recorded: Callable[[R], Mapping[str, Any]] = lambda result: {}  # its fields in the record of runs
