"""How a command ended on one store: its status and its exit code."""

import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse, StoreMissing
from hermes_dedup.results import Holder, Status


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    FOUND = 3
    IN_USE = 4


def worst(codes: Iterable[Exit]) -> Exit:
    return min(codes, key=(Exit.FAILED, Exit.IN_USE, Exit.FOUND, Exit.DONE).index, default=Exit.DONE)


@dataclass(frozen=True)
class Outcome:
    path: Path
    status: Status
    exit_code: Exit
    result: Any = None  # of the type that the command's `View` takes
    error: DedupError | None = None
    saved: bool | None = False  # a change is in the store; None if that is not known
    restart: tuple[Holder, ...] = ()


def failed(path: Path, error: DedupError, *, missing_ok: bool = False) -> Outcome:
    if missing_ok and isinstance(error, StoreMissing):
        return Outcome(path, Status.MISSING, Exit.DONE)
    status, code = (
        (Status.IN_USE, Exit.IN_USE) if isinstance(error, StoreInUse) else (Status.FAILED, Exit.FAILED)
    )
    return Outcome(path, status, code, error=error, saved=error.saved, restart=error.restart)


def interrupted(outcomes: Sequence[Outcome], stores: Sequence[Path]) -> DedupError:
    return DedupError(ErrorCode.INTERRUPTED, None, "Interrupted.", what_is_saved(outcomes, stores))


def what_is_saved(outcomes: Sequence[Outcome], stores: Sequence[Path]) -> str:
    """Running `undo` once more where it is saved would reverse an older run too."""
    saved = {outcome.path: outcome.saved for outcome in outcomes if outcome.saved is not False}
    if not saved:
        return "Nothing was changed, so you can run the command again."
    sentences = {
        True: "The change is saved in {}.",
        None: "It is not known whether the change is saved in {}; `hermes-dedup undo --list` shows that.",
        False: "Nothing was changed in {}; name only those if you run the command again.",
    }
    groups = {state: [str(path) for path in stores if saved.get(path, False) is state] for state in sentences}
    return " ".join(sentences[state].format(", ".join(paths)) for state, paths in groups.items() if paths)


def internal(path: Path | None, error: Exception) -> DedupError:
    """A bug. Its message could quote a conversation, so only its type and our last line are shown."""
    package = Path(__file__).parents[1]
    places = [
        (Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    file, line = [place for place in places if place[0].is_relative_to(package)][-1]
    where = f"{file.relative_to(package.parent).as_posix()}:{line}"
    cause = f"hermes-dedup failed unexpectedly ({type(error).__name__} at {where})."
    return DedupError(ErrorCode.INTERNAL, path, cause, "Please report this.")
