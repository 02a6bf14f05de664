"""A record of writing runs, outside the store, so that refusals and failures are in it too.

It holds counts and codes, never message text or titles. Failing to keep it never fails a run.
"""

import json
import os
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from hermes_dedup.results import Attempt, Holder, Status
from hermes_dedup.store.file.ownership import as_private_as, make_folder, opened

T = TypeVar("T", Attempt, Holder)

_LIMIT = 128 * 1024  # bytes, for the file and for its one predecessor


def _files(store: Path) -> tuple[Path, Path]:
    current = store.resolve().parent / "logs" / "hermes-dedup.jsonl"
    return current.with_suffix(".jsonl.1"), current


def append(store: Path, attempt: Attempt) -> None:
    older, current = _files(store)
    line = json.dumps({"store": store.resolve().name, **asdict(attempt)}, default=str) + "\n"
    with suppress(OSError):
        if not os.access(store, os.W_OK):  # a stranger's file here could lock the owner out of it
            return
        make_folder(current.parent, store, store.resolve().parent)
        if current.exists() and current.stat().st_size > _LIMIT:
            current.replace(older)
        with suppress(FileExistsError), opened(current, os.O_CREAT | os.O_EXCL | os.O_WRONLY) as descriptor:
            as_private_as(store, descriptor, current.parent)
        if current.is_file():
            with opened(current, os.O_WRONLY | os.O_APPEND) as descriptor:
                os.write(descriptor, line.encode())


def read(store: Path) -> list[Attempt]:
    """Oldest first, each run as it last stood. A line that is cut short or makes no sense is passed over."""
    attempts: list[Attempt] = []
    name = store.resolve().name
    for file in filter(os.path.isfile, _files(store)):
        with suppress(OSError):
            for line in file.read_bytes().splitlines():
                with suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError):
                    if (entry := json.loads(line))["store"] == name:
                        restart = tuple(_typed(Holder, holder) for holder in entry.pop("restart", ()))
                        attempts.append(replace(_typed(Attempt, entry), restart=restart))
    ends = {(run.command, run.started_at, run.pid): n for n, run in enumerate(attempts)}
    return [
        run
        for n, run in enumerate(attempts)
        if run.status != Status.UNFINISHED or ends[run.command, run.started_at, run.pid] == n
    ]


def _typed(kind: type[T], entry: dict[str, Any]) -> T:
    types = {field.name: cast(type, field.type) for field in fields(kind) if field.name in entry}
    if not all(isinstance(entry[name], wanted) for name, wanted in types.items()):
        raise TypeError
    return kind(**{name: entry[name] for name in types})
