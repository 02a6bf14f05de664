"""A consistent copy of the store, as private as the store, that gets its name only once it is whole."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count
from pathlib import Path

from hermes_dedup.results import Progress
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.hermes.layout import Store

_PAGES_PER_STEP = 4096


def default_folder(store: Store) -> Path:
    return store.path.parent / "backups"  # Hermes's own backup skips folders of this name


def unfinished(store: Store, folder: Path) -> Path:
    """Always the same name for one store, so that the next run clears what a killed one left."""
    return folder / f".{_label(store)}.partial"


def take_backup(store: Store, folder: Path, progress: Progress) -> Path:
    original, partial = store.path.stat(), unfinished(store, folder)

    def report(status: int, remaining: int, total: int) -> None:
        progress("Backing up", total - remaining, total)

    with explained(folder), ExitStack() as cleanup:
        _make_folder(folder, store.path.resolve().parent.stat(), original)
        with _opened(partial, os.O_CREAT | os.O_EXCL | os.O_RDWR) as descriptor:
            cleanup.callback(partial.unlink, missing_ok=True)
            with closing(Database(partial, "mode=rw")) as copy:
                copy.execute("PRAGMA journal_mode = OFF")
                store.connection.backup(copy.connection, pages=_PAGES_PER_STEP, progress=report)
            exposed = _admitted(folder) & ~_admitted(store.path.resolve().parent)
            _inherit(descriptor, original, stat.S_IMODE(original.st_mode) & ~exposed)
            os.fsync(descriptor)
        backup = partial.rename(_free_name(store, folder))
        _sync_folder(folder)
    return backup


@contextmanager
def _opened(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _label(store: Store) -> str:
    """Profiles all call their store state.db, and may share a backup folder."""
    return f"{store.path.stem}-{sha256(os.fsencode(store.path.resolve())).hexdigest()[:8]}"


def _free_name(store: Store, folder: Path) -> Path:
    stem = f"{_label(store)}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    names = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.db" for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _make_folder(folder: Path, home: os.stat_result, original: os.stat_result) -> None:
    if folder.exists():
        return
    _make_folder(folder.parent, home, original)
    folder.mkdir(mode=0o700, exist_ok=True)
    if sys.platform != "win32":
        with _opened(folder, os.O_RDONLY | os.O_NOFOLLOW) as descriptor:
            _inherit(descriptor, original, stat.S_IMODE(home.st_mode) & 0o755 | 0o700)


def _admitted(folder: Path) -> int:
    """The permission bits that count in this folder. A store often owes its privacy to its folder."""
    modes = [place.stat().st_mode for place in (folder.resolve(), *folder.resolve().parents)]
    group = all(mode & (stat.S_IXGRP | stat.S_IXOTH) for mode in modes)
    others = all(mode & stat.S_IXOTH for mode in modes)
    return stat.S_IRWXG * group | stat.S_IRWXO * others


def _inherit(descriptor: int, original: os.stat_result, mode: int) -> None:
    if sys.platform != "win32":
        try:
            os.fchown(descriptor, original.st_uid, original.st_gid)
        except OSError:
            mode &= 0o700  # under another owner or group, the same bits would admit other people
        os.fchmod(descriptor, mode)


def _sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        with _opened(folder, os.O_RDONLY) as descriptor:
            os.fsync(descriptor)
