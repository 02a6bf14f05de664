"""A consistent copy of the store, as private as the store, that gets its name only once it is whole."""

import glob
import os
import re
from collections.abc import Collection
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from hermes_dedup.results import Progress
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import profile_name
from hermes_dedup.store.file.ownership import as_private_as, make_folder, opened, sync_folder

_PAGES_PER_STEP = 4096
# The label is the store's stem and its profile. The first release left the profile out.
_NAME = re.compile(
    r"(?P<label>.+)-(?P<fingerprint>[0-9a-f]{8})-(?P<time>\d{8}T\d{6}Z)(?:-(?P<number>\d+))?\.db"
)


def default_folder(store: Path) -> Path:
    return store.parent / "backups"  # Hermes's own backup skips folders of this name


def unfinished(store: Path, folder: Path) -> Path:
    """Always the same name for one store, so that the next run clears what a killed one left."""
    return folder / f".{store.stem}-{fingerprint(store)}.partial"


def fingerprint(store: Path) -> str:
    """Profiles all call their store state.db, and may share a backup folder."""
    return sha256(os.fsencode(store.resolve())).hexdigest()[:8]


def parse_name(backup: Path) -> re.Match[str] | None:
    return _NAME.fullmatch(backup.name)


def listing(store: Path, folder: Path) -> list[Path]:
    """Our backups of this store, oldest first."""
    names = {
        file: parse_name(file) for file in folder.glob("*.db") if file.is_file() and not file.is_symlink()
    }
    ours = {file: name for file, name in names.items() if name and name["fingerprint"] == fingerprint(store)}
    return sorted(ours, key=lambda file: (ours[file]["time"], int(ours[file]["number"] or 1)))


def prune(store: Path, folder: Path, keep: int | None, spare: Collection[Path | None]) -> list[str]:
    """Returns notes for the report: the change is committed by now."""
    spared = {file.name for file in spare if file}
    try:
        surplus = [file for file in listing(store, folder)[:-keep] if file.name not in spared] if keep else []
        for file in surplus:
            file.unlink()
    except OSError as error:
        return [f"An older backup could not be deleted: {error.strerror}."]
    return [f"Deleted the older backup {file.name}." for file in surplus]


def discard(backup: Path | None) -> None:
    """After a rollback. A step that fails at every start must not fill the disk."""
    if backup:
        backup.unlink(missing_ok=True)


def take_backup(store: Database, folder: Path, progress: Progress) -> Path:
    partial = unfinished(store.path, folder)
    with explained(folder):
        make_folder(folder, store.path, store.path.resolve().parent)
        copy_to(store, partial, like=store.path, task="Backing up", progress=progress)
        backup = partial.rename(free_name(store.path, folder))
        sync_folder(folder)
    return backup


def copy_to(source: Database, target: Path, *, like: Path, task: str, progress: Progress) -> None:
    """A new file, as private as `like`. It is removed again unless it is whole."""
    with opened(target, os.O_CREAT | os.O_EXCL | os.O_RDWR) as descriptor, ExitStack() as cleanup:
        cleanup.callback(target.unlink, missing_ok=True)
        with closing(Database(target, "mode=rw")) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            copy_pages(source, copy, task, progress)
        as_private_as(like, descriptor, target.parent)
        os.fsync(descriptor)
        cleanup.pop_all()


def copy_pages(source: Database, target: Database, task: str, progress: Progress) -> None:
    """In one transaction of the target's."""

    def report(status: int, remaining: int, total: int) -> None:
        if remaining:  # after the last step it is committed, and too late to stop
            progress(task, total - remaining, total)

    progress(task, 0, 0)
    source.connection.backup(target.connection, pages=_PAGES_PER_STEP, progress=report)


def free_name(store: Path, folder: Path) -> Path:
    profile = profile_name(store.resolve().parent)
    stem = f"{store.stem}-{profile}-{fingerprint(store)}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    # Beyond every number of this second, so that the names stay in order after one was deleted.
    taken = [name for name in map(parse_name, folder.glob(f"{glob.escape(stem)}*")) if name]
    number = 1 + max((int(name["number"] or 1) for name in taken), default=0)
    return folder / f"{stem}{f'-{number}' if number > 1 else ''}.db"
