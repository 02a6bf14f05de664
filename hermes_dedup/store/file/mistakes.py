"""What people pass in place of a store, and what to tell them."""

import os
import re
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.store.file.locate import (
    DEFAULT_PROFILE,
    STORE_NAME,
    hermes_home,
    profile_homes,
    root_home,
    sudo_hint,
)

_FOLDERS = {"sessions": "transcripts", "backups": "backups", "logs": "logs"}


def mistaken_for_a_store(path: Path) -> DedupError | None:
    exists = os.path.lexists(path)
    if not (found := _by_name(path) or (not exists and _by_place(path))):
        return None
    if exists:
        return DedupError(ErrorCode.NOT_SQLITE, path, *found)
    return StoreMissing(ErrorCode.MISSING, path, *found)


def _by_name(path: Path) -> tuple[str, str] | None:
    if companion := re.fullmatch(r"(.+\.db)-(?:wal|shm|journal)", path.name):
        return (
            "This is a working file that SQLite keeps beside the store.",
            f"Pass {path.with_name(companion[1])}.",
        )
    if path.suffix == ".jsonl" or (path.suffix == ".json" and path.parent.name == "sessions"):
        hint = f"Pass the store, such as {path.parent.parent / STORE_NAME}, and name one chat with --session."
        return "This is a transcript, which hermes-dedup never changes.", hint
    if path.suffix in (".zip", ".gz", ".tgz"):
        return (
            "This is an archive, such as `hermes backup` makes.",
            "Unpack it, and pass the folder with state.db.",
        )
    return None


def _by_place(path: Path) -> tuple[str, str] | None:
    folder = path.parent
    if hint := sudo_hint(path) or sudo_hint(folder):
        return "There is no such file.", hint
    if path.name == STORE_NAME and folder.name in _FOLDERS and os.path.lexists(folder.parent / STORE_NAME):
        cause = f"The folder {folder.name} holds Hermes's {_FOLDERS[folder.name]}, and no store."
        return cause, f"Pass {folder.parent / STORE_NAME}."
    if path.name in (DEFAULT_PROFILE, *(home.name for home in profile_homes(root_home(hermes_home())))):
        return f"There is no such file, but {path.name} is a profile.", f"Pass `-p {path.name}`."
    return None
