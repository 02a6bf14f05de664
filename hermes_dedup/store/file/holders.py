"""The processes that have a file open, or hold a lock on it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HOST_PID_NAMESPACE = "pid:[4026531836]"  # a constant of the Linux kernel
_WINDOWS_LOCK_OFFSET = 1024 * 1024


class Users(NamedTuple):
    found: list[str]
    complete: bool  # every process on the machine could be looked at


def processes(path: Path) -> Users:
    return _from_proc(path) if sys.platform == "linux" else _from_psutil(path)


def _has_it_open(pid: int, name: str) -> str:
    return "this process has it open" if pid == os.getpid() else f"process {pid} ({name}) has it open"


def _from_proc(path: Path) -> Users:
    """Compares inodes, which, unlike psutil's paths, also finds a Hermes inside a container."""
    target, found = path.stat(), []
    try:
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        complete = 1 in pids and os.readlink("/proc/self/ns/pid") == _HOST_PID_NAMESPACE
    except OSError:
        return Users([], complete=False)
    for pid in pids:
        try:
            if any(os.path.samestat(target, file) for file in _open_files(pid)):
                name = Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
                found.append(_has_it_open(pid, name))
        except PermissionError:
            complete = False
        except OSError:
            continue  # it has exited
    return Users(found, complete)


def _open_files(pid: int) -> Iterator[os.stat_result]:
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        try:
            yield os.stat(f"/proc/{pid}/fd/{descriptor}")
        except FileNotFoundError:
            continue  # closed meanwhile


def _from_psutil(path: Path) -> Users:
    import psutil

    # On Windows, psutil passes over some open files without saying so.
    target, found, complete = path.resolve(), [], sys.platform != "win32"
    for process in psutil.process_iter(["name", "open_files"]):
        files = process.info["open_files"]
        if files is None:
            complete = False
        elif any(Path(file.path) == target for file in files):
            found.append(_has_it_open(process.pid, process.info["name"]))
    return Users(found, complete)


def is_locked(lock: Path) -> bool:
    """Takes the lock for an instant only: holding it would make a starting gateway give up."""
    if not os.path.isfile(lock) or not os.access(lock, os.R_OK):
        return False
    with lock.open("rb", buffering=0) as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                file.seek(_WINDOWS_LOCK_OFFSET)
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return True
        except OSError:
            return False  # this file system has no such locks
    return False
