"""A consistent copy of the store, as private as the store, that gets its name only once it is whole."""

import glob
import os
import re
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Progress
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import profile_name
from hermes_dedup.store.file.ownership import as_private_as, make_folder, opened, sync_folder
from hermes_dedup.store.hermes import chats
from hermes_dedup.store.hermes.layout import Store

_PAGES_PER_STEP = 4096
# Such a backup holds the only copy of the messages that the restore took out, so it is never pruned.
BEFORE_RESTORE = "-before-restore"
_NAME = re.compile(
    r"(?P<label>.+)-(?P<fingerprint>[0-9a-f]{8})-(?P<time>\d{8}T\d{6}Z)(?:-(?P<number>\d+))?"
    rf"(?:{BEFORE_RESTORE})?\.db"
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


def labels(store: Path) -> tuple[str, str]:
    """How the names of its backups begin. The first release left the profile out."""
    return f"{store.stem}-{profile_name(store.resolve().parent)}", store.stem


def listing(store: Path, folder: Path) -> list[Path]:
    """The files that have the name of one of our backups of this path, oldest first."""
    ours = {}
    for file in folder.glob("*.db"):
        name = parse_name(file)
        if name and name["fingerprint"] == fingerprint(store) and name["label"] in labels(store):
            ours[file] = (name["time"], int(name["number"] or 1))
    return sorted((file for file in ours if file.is_file() and not file.is_symlink()), key=ours.__getitem__)


def is_own_folder(store: Path, folder: Path) -> bool:
    """Any other may be shared by stores that have one path, as those of containers do."""
    return folder.resolve() == default_folder(store).resolve()


def surplus(store: Store, folder: Path, keep: int) -> list[Path]:
    files = [file for file in listing(store.path, folder) if not file.stem.endswith(BEFORE_RESTORE)]
    if not is_own_folder(store.path, folder):
        files = [file for file in files if _is_related(file, store)]
    return files[:-keep]


def _is_related(file: Path, store: Store) -> bool:
    try:
        return read_store(file, lambda backup: chats.share_a_session(backup, store))
    except DedupError:
        return False


def discard(backup: Path | None) -> None:
    """After a rollback. A step that fails at every start must not fill the disk."""
    if backup:
        backup.unlink(missing_ok=True)


def take_backup(store: Database, folder: Path, progress: Progress, ending: str = "") -> Path:
    partial = unfinished(store.path, folder)
    with explained(folder):
        make_folder(folder, store.path, store.path.resolve().parent)
        copy_to(store, partial, like=store.path, task="Backing up", progress=progress)
        backup = partial.rename(free_name(store.path, folder, ending))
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


def free_name(store: Path, folder: Path, ending: str = "") -> Path:
    stem = f"{labels(store)[0]}-{fingerprint(store)}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    # Beyond every number of this second, so that the names stay in order after one was deleted.
    taken = [name for name in map(parse_name, folder.glob(f"{glob.escape(stem)}*")) if name]
    number = 1 + max((int(name["number"] or 1) for name in taken), default=0)
    return folder / f"{stem}{f'-{number}' if number > 1 else ''}{ending}.db"
