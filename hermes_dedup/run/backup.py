"""A consistent copy of the store, as private as the store, that gets its name only once it is whole."""

import glob
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import Progress
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import STORE_NAME, profile_name
from hermes_dedup.store.file.ownership import as_private_as, make_folder, opened, sync, sync_folder

_PAGES_PER_STEP = 4096
# Such a backup holds the only copy of the messages that the restore took out.
BEFORE_RESTORE = "-before-restore"
TIME_FORMAT = "%Y%m%dT%H%M%SZ"
_NAME = re.compile(
    r"(?P<label>.+)-(?P<fingerprint>[0-9a-f]{8})-(?P<time>\d{8}T\d{6}Z)(?:-(?P<number>\d+))?"
    rf"(?:{BEFORE_RESTORE})?\.db"
)


def default_folder(store: Path) -> Path:
    return store.parent / "backups"  # Hermes's own backup skips folders of this name


def fingerprint(store: Path) -> str:
    """Profiles all call their store state.db, and may share a backup folder."""
    return sha256(os.fsencode(store.resolve())).hexdigest()[:8]


def parse_name(backup: Path) -> re.Match[str] | None:
    return _NAME.fullmatch(backup.name)


def labels(store: Path) -> tuple[str, str]:
    """How the names of its backups begin. The first release left the profile out."""
    return f"{store.stem}-{profile_name(store.resolve().parent)}", store.stem


def free_name(store: Path, folder: Path, ending: str = "") -> Path:
    stem = f"{labels(store)[0]}-{fingerprint(store)}-{datetime.now(UTC):{TIME_FORMAT}}"
    # Beyond every number of this second, so that the names stay in order after one was deleted.
    taken = [name for name in map(parse_name, folder.glob(f"{glob.escape(stem)}*")) if name]
    number = 1 + max((int(name["number"] or 1) for name in taken), default=0)
    return folder / f"{stem}{f'-{number}' if number > 1 else ''}{ending}.db"


def is_backup(path: Path) -> bool:
    """By its name, or, since people rename those that they want to keep, by its place."""
    file = Path(os.path.realpath(path))
    store = file.parent.parent / STORE_NAME
    return bool(parse_name(file)) or (file.parent == default_folder(store) and os.path.isfile(store))


def require_no_backup(path: Path) -> None:
    if is_backup(path) and os.path.exists(path):
        hint = "Name the store instead. To go back to this backup, use `hermes-dedup restore`."
        raise DedupError(ErrorCode.WRONG_BACKUP, path, "This is a backup, and is never written to.", hint)


def take_backup(store: Database, folder: Path, progress: Progress, ending: str = "") -> Path:
    with explained(folder):
        make_folder(folder, store.path, store.path.resolve().parent)
        with partial_copy(store, store.path, folder, "Backing up", progress) as partial:
            backup = partial.rename(free_name(store.path, folder, ending))
        sync_folder(folder)
    return backup


@contextmanager
def partial_copy(
    source: Database, store: Path, folder: Path, task: str, progress: Progress, *, durable: bool = True
) -> Iterator[Path]:
    """A hidden copy of `source`, closed, and owned like `store` or else its home. It goes unless renamed."""
    partial = folder / f"{_partial_stem(store)}.{secrets.token_hex(4)}.partial"
    try:
        with opened(partial, os.O_CREAT | os.O_EXCL | os.O_RDWR) as descriptor:

            def synced(task: str, done: int, total: int) -> None:
                os.fsync(descriptor)  # step by step, since nothing can interrupt one long sync at the end
                progress(task, done, total)

            with closing(Database(partial, "mode=rw")) as copy:
                copy.query("PRAGMA journal_mode = MEMORY")  # a new file has nothing to journal
                copy.query("PRAGMA synchronous = OFF")
                copy_pages(source, copy, task, synced if durable else progress)
            as_private_as(store if store.exists() else store.parent, descriptor, folder)
            if durable:
                sync(descriptor)
        yield partial
    finally:
        for ending in ("", "-wal", "-shm"):  # Apple's SQLite leaves those two
            Path(f"{partial}{ending}").unlink(missing_ok=True)


def clear_partials(store: Path, *folders: Path) -> None:
    """What a killed run has left is a copy of the chats that nobody knows of."""
    for folder in {store.resolve().parent, default_folder(store), *folders}:
        with suppress(OSError):
            for file in folder.glob(f"{glob.escape(_partial_stem(store))}*.partial*"):
                file.unlink()


def _partial_stem(store: Path) -> str:
    return f".{store.stem}-{fingerprint(store)}"


def copy_pages(source: Database, target: Database, task: str, progress: Progress) -> None:
    """In one transaction of the target's."""

    def report(status: int, remaining: int, total: int) -> None:
        if remaining:  # after the last step it is committed, and too late to stop
            progress(task, total - remaining, total)

    progress(task, 0, 0)
    source.connection.backup(target.connection, pages=_PAGES_PER_STEP, progress=report)
