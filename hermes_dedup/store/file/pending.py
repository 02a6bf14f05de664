"""Answers from `review` that wait beside a store until a run can apply them. They hold no message text."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hermes_dedup.results import Answer, RowName
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.ownership import as_private_as, make_folder, opened, sync


def _file(store: Path) -> Path:
    return store.resolve().parent / "logs" / f"hermes-dedup-answers-{store.resolve().stem}.json"


def read(store: Path) -> list[Answer]:
    """If the file is damaged, its questions are asked again."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return [
            Answer(
                str(session_id),
                merge is True,
                tuple(RowName(int(i), str(d), str(t), int(p)) for i, d, t, p in rows),
            )
            for session_id, merge, rows in json.loads(_file(store).read_bytes())
        ]
    return []


def write(store: Path, answers: Sequence[Answer]) -> None:
    file = _file(store)
    with explained(file):
        file.unlink(missing_ok=True)
        if answers:
            make_folder(file.parent, store, store.resolve().parent)
            with opened(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY) as descriptor:
                as_private_as(store, descriptor, file.parent)
                os.write(descriptor, json.dumps(answers).encode())
                sync(descriptor)
