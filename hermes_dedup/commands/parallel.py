"""Reading a large store in several processes. Sessions are independent, and Python uses one core."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from hermes_dedup.commands.survey import GC_THRESHOLD
from hermes_dedup.results import Progress, no_progress
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.failures import out_of_memory
from hermes_dedup.store.hermes.layout import Store

T = TypeVar("T")
Sizes = Mapping[str, int]

# Enough rows to outweigh opening the store again, and few enough to keep every process busy to the end.
PART_ROWS = 25_000
_WORTH_PROCESSES = 4  # parts, since a process takes a fifth of a second to start


def read_in_parts(
    store: Store, sizes: Sizes, read: Callable[[Store, Sizes, Progress], T], workers: int, progress: Progress
) -> list[T]:
    """What `read` returns for each part of the sessions. It must be a module's function."""
    parts = list(_parts(sizes))
    if workers < 2 or len(parts) < _WORTH_PROCESSES:
        return [read(store, sizes, progress)]
    # Not forked: a child must not inherit an open SQLite connection.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent)
    results: list[T] = []
    try:
        with _without_ctrl_c():
            pending = pool.map(partial(_read_part, store.path, read), parts)
        for result in pending:
            results.append(result)
            progress("Reading sessions", len(results), len(parts))
    except BrokenExecutor:  # the system killed a process
        raise out_of_memory(store.path) from None
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _parts(sizes: Sizes) -> Iterator[Sizes]:
    part: dict[str, int] = {}
    rows = 0
    for session_id, size in sizes.items():
        part[session_id] = size
        rows += size
        if rows >= PART_ROWS:
            yield part
            part, rows = {}, 0
    if part:
        yield part


def _read_part(path: Path, read: Callable[[Store, Sizes, Progress], T], part: Sizes) -> T:
    return read_store(path, lambda store: read(store, part, no_progress))


@contextmanager
def _without_ctrl_c() -> Iterator[None]:
    """A worker inherits this, and so prints no traceback if Ctrl-C comes while it is still starting."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive it."""

    def exit_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(GC_THRESHOLD)
    threading.Thread(target=exit_with, args=[multiprocessing.parent_process()], daemon=True).start()
