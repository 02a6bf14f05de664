"""How a command ended on one store: its status and its exit code."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

from hermes_dedup.errors import DedupError, ErrorCode, StoreInUse, StoreMissing
from hermes_dedup.results import ScanResult, Status, UndoResult


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    DUPLICATES = 3
    IN_USE = 4


def worst(codes: Iterable[Exit]) -> Exit:
    return min(codes, key=(Exit.FAILED, Exit.IN_USE, Exit.DUPLICATES, Exit.DONE).index, default=Exit.DONE)


@dataclass(frozen=True)
class Outcome:
    path: Path
    status: Status
    exit_code: Exit
    result: Any = None
    error: DedupError | None = None


def attempt(path: Path, work: Callable[[], Any], *, missing_ok: bool, check: bool) -> Outcome:
    try:
        result = work()
    except StoreInUse as error:
        return Outcome(path, Status.IN_USE, Exit.IN_USE, error=error)
    except DedupError as error:
        if missing_ok and isinstance(error, StoreMissing):
            return Outcome(path, Status.MISSING, Exit.DONE)
        return Outcome(path, Status.FAILED, Exit.FAILED, error=error)
    except Exception as error:
        return Outcome(path, Status.FAILED, Exit.FAILED, error=internal(path, error))
    if getattr(result, "skipped", ()):  # undo has then still done all that can be done
        return Outcome(
            path, Status.PARTIAL, Exit.DONE if isinstance(result, UndoResult) else Exit.FAILED, result
        )
    found = check and isinstance(result, ScanResult) and result.duplicates
    return Outcome(path, Status.OK, Exit.DUPLICATES if found else Exit.DONE, result)


def interrupted() -> DedupError:
    hint = "Each store is either as it was or wholly done; run the command again."
    return DedupError(ErrorCode.INTERRUPTED, None, "Interrupted.", hint)


def internal(path: Path | None, error: Exception) -> DedupError:
    """A bug. Its message could quote a conversation, so only its type and our last line are shown."""
    package = Path(__file__).parents[1]
    places = [
        (Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    file, line = [place for place in places if place[0].is_relative_to(package)][-1]
    where = f"{file.relative_to(package.parent).as_posix()}:{line}"
    cause = f"hermes-dedup failed unexpectedly ({type(error).__name__} at {where})."
    hint = "The store is either as it was or wholly done. Please report this."
    return DedupError(ErrorCode.INTERNAL, path, cause, hint)
