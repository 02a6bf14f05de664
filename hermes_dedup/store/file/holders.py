"""The processes that have a file open, or hold a lock on it, as far as each system lets us see them."""

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from hermes_dedup.plugin import subcommand
from hermes_dedup.results import Holder
from hermes_dedup.store.file.locate import expand, root_home

T = TypeVar("T")

_HOST_PID_NAMESPACE = "pid:[4026531836]"  # a constant of the Linux kernel
_WINDOWS_LOCK_OFFSET = 1024 * 1024
_PSUTIL_PATIENCE = 0.5  # seconds; its list of open files can take minutes

# Hermes is a Python program, and nothing in a process shows which modules it has loaded.
_PYTHON = re.compile(r"python|hermes", re.IGNORECASE)
_OURS = re.compile(r"(?:^|[\\/])hermes[-_]dedup(?:\.exe)?$")
_HERMES = re.compile(
    r"(?:^|[\\/])(?:hermes(?:-agent|-acp)?(?:\.exe)?|gateway[.\\/]run(?:\.py)?|run_agent(?:\.py)?)$"
    r"|hermes_(?:cli|state)\b|tui_gateway|acp_adapter"
)


class Users(NamedTuple):
    found: list[Holder]
    complete: bool  # no process that could be Hermes was hidden from us


def processes(path: Path) -> Users:
    """Everybody who has the file open. A check that cannot be made is not `complete`."""
    if sys.platform == "linux":
        return _from_proc(path)
    if sys.platform == "win32":
        return _from_share_mode(path)
    return _from_psutil(path)


def hermes_finder(path: Path) -> Callable[[], list[Holder]]:
    """A function that finds the Hermes processes that want the file while we hold it. Readers are none."""
    if sys.platform == "linux":
        return lambda: _python_writers(path)
    if sys.platform == "win32":
        return _newcomers(path)
    return lambda: [h for h in _from_psutil(path, only_hermes=True).found if h.pid != os.getpid()]


def _is_ours(command: Sequence[str]) -> bool:
    """`hermes-dedup`, or `hermes dedup`, but not Hermes with a profile or a session of that name."""
    for n, word in enumerate(command[:4]):
        if _OURS.search(word):
            return True
        if _HERMES.search(word):
            return subcommand(command[n + 1 :])[:1] == ["dedup"]
    return False


def _may_be_hermes(program: str, command: Sequence[str]) -> bool:
    return bool(_PYTHON.search(program)) and not _is_ours(command)


def _names_hermes(command: Sequence[str]) -> bool:
    return any(map(_HERMES.search, command[:4])) and not _is_ours(command)


def started_at(pid: int) -> float | None:
    """None if there is no such process."""
    with suppress(Exception):  # psutil has errors of its own
        if sys.platform == "linux":
            ticks = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
            return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
        import psutil

        return psutil.Process(pid).create_time()
    return None


def _pids() -> list[int]:
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return []


def _from_proc(path: Path) -> Users:
    """Compares inodes, which, unlike paths, also finds a Hermes inside a container."""
    target, found, pids = path.stat(), [], _pids()
    complete = 1 in pids and os.path.realpath("/proc/self/ns/pid").endswith(_HOST_PID_NAMESPACE)
    for pid in pids:
        with suppress(OSError):  # it has exited
            try:
                if any(_descriptors(pid, target)):
                    found.append(_holder(pid))
            except PermissionError:
                complete &= not _names_hermes(_command(pid))
    return Users(found, complete)


def _python_writers(path: Path) -> list[Holder]:
    found = []
    for pid in set(_pids()) - {os.getpid()}:
        with suppress(OSError):  # it has exited, or is hidden from us
            if _PYTHON.search(program := os.path.basename(os.readlink(f"/proc/{pid}/exe"))):
                modes = (os.lstat(link).st_mode for link in _descriptors(pid, path.stat()))
                if any(mode & 0o200 for mode in modes) and _may_be_hermes(program, _command(pid)):
                    found.append(_holder(pid))
    return found


def _descriptors(pid: int, target: os.stat_result) -> Iterator[str]:
    """The process's links to this file. Each one's permissions say how it was opened."""
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        with suppress(FileNotFoundError):  # closed meanwhile
            if os.path.samestat(target, os.stat(link := f"/proc/{pid}/fd/{descriptor}")):
                yield link


def _holder(pid: int) -> Holder:
    return Holder(pid=pid, name=Path(f"/proc/{pid}/comm").read_text(errors="replace").strip())


def _command(pid: int) -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")


_asking = threading.local()


def _patiently(ask: Callable[[], T]) -> T | None:
    """psutil can fail in any way, or hang. Then it is left behind, and not asked again until it returns."""
    answers: list[T] = []

    def answer() -> None:
        with suppress(Exception):
            answers.append(ask())

    if not (hasattr(_asking, "thread") and _asking.thread.is_alive()):
        _asking.thread = threading.Thread(target=answer, daemon=True)
        _asking.thread.start()
        _asking.thread.join(_PSUTIL_PATIENCE)
    return next(iter(answers), None)


def _from_psutil(path: Path, *, only_hermes: bool = False) -> Users:
    """Compares files and not their paths, whose case need not count."""
    import psutil

    def ask() -> Users:
        name, found, complete = path.resolve().name.casefold(), [], True
        for process in psutil.process_iter():
            with suppress(psutil.Error):  # it has exited, or even its command is hidden
                try:
                    if only_hermes and not _may_be_hermes(process.name(), process.cmdline()):
                        continue
                    alike = (
                        f.path for f in process.open_files() if os.path.basename(f.path).casefold() == name
                    )
                    if any(os.path.exists(file) and path.samefile(file) for file in alike):
                        found.append(Holder(pid=process.pid, name=process.name()))
                except psutil.AccessDenied:
                    complete &= not _PYTHON.search(process.name())
        return Users(found, complete)

    return _patiently(ask) or Users([], complete=False)


def _from_share_mode(path: Path) -> Users:
    """Windows lets us open a file without sharing it only if nobody has it open. It does not say who has."""
    if sys.platform != "win32":
        raise NotImplementedError
    import ctypes
    from ctypes.wintypes import HANDLE

    generic_read, open_existing, sharing_violation = ctypes.c_uint32(1 << 31), 3, 32
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateFileW.restype = HANDLE
    handle = kernel.CreateFileW(str(path), generic_read, 0, None, open_existing, 0, None)
    if handle != HANDLE(-1).value:
        kernel.CloseHandle(HANDLE(handle))
        return Users([], complete=True)
    held = ctypes.get_last_error() == sharing_violation
    return Users([Holder()] if held else [], complete=held)


def _newcomers(path: Path) -> Callable[[], list[Holder]]:
    """Windows does not say who opens a file that we hold. So any Hermes that starts in its home counts."""
    import psutil

    known = _patiently(psutil.pids)

    def may_use_it(home: str | None) -> bool:
        return not home or root_home(expand(os.path.expandvars(home)).resolve()) in path.resolve().parents

    def ask() -> list[Holder]:
        found = []
        for pid in set(psutil.pids()).difference(known) if known else ():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if _names_hermes(command := process.cmdline()) and may_use_it(
                    process.environ().get("HERMES_HOME")
                ):
                    found.append(Holder(pid=pid, name=os.path.basename(command[0])))
        return found

    return lambda: _patiently(ask) or []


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
