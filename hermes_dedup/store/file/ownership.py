"""Creating files and folders that belong to the store's owner, and admit nobody whom the store does not."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def opened(path: Path, flags: int) -> Iterator[int]:
    """Never through a symlink: root may be writing in a folder of Hermes's user."""
    descriptor = os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0), 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def as_private_as(original: Path, descriptor: int, folder: Path) -> None:
    """For a file that was just created in `folder`. After a folder, it takes only the owner."""
    status = original.stat()
    exposed = _admitted(folder) & ~_admitted(original.resolve().parent)
    mode = 0 if original.is_dir() else stat.S_IMODE(status.st_mode) & ~exposed
    inherit(descriptor, status, mode | stat.S_IRUSR | stat.S_IWUSR)


def make_folder(folder: Path, owned_like: Path, mode_like: Path) -> None:
    if folder.exists():
        return
    make_folder(folder.parent, owned_like, mode_like)
    if sys.platform == "win32":  # it inherits who may enter; a mode would admit only an elevated creator
        folder.mkdir(exist_ok=True)
        return
    folder.mkdir(mode=0o700, exist_ok=True)
    with opened(folder, os.O_RDONLY) as descriptor:
        inherit(descriptor, owned_like.stat(), stat.S_IMODE(mode_like.stat().st_mode) & 0o755 | 0o700)


def _admitted(folder: Path) -> int:
    """The permission bits that count in this folder. A store often owes its privacy to its folder."""
    modes = [place.stat().st_mode for place in (folder.resolve(), *folder.resolve().parents)]
    group = all(mode & (stat.S_IXGRP | stat.S_IXOTH) for mode in modes)
    others = all(mode & stat.S_IXOTH for mode in modes)
    return stat.S_IRWXG * group | stat.S_IRWXO * others


def inherit(descriptor: int, original: os.stat_result, mode: int) -> None:
    if sys.platform != "win32":
        try:
            os.fchown(descriptor, original.st_uid, original.st_gid)
        except OSError:
            mode &= 0o700  # under another owner or group, the same bits would admit other people
        os.fchmod(descriptor, mode)


def sync(descriptor: int) -> None:
    """On macOS a plain fsync leaves the data in the disk's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # a network file system may not offer it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        with opened(folder.resolve(), os.O_RDONLY) as descriptor:
            sync(descriptor)
