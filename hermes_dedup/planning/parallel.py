"""Planning a large store in several processes. Sessions are independent, and Python uses one core."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hermes_dedup.planning.plan import StorePlan, plan_store
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Progress, no_progress
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file.failures import out_of_memory
from hermes_dedup.store.hermes.messages import Extent

Extents = Mapping[str, Extent]

# Enough rows to outweigh opening the store again, and few enough to keep every process busy to the end.
PART_ROWS = 25_000
_WORTH_PROCESSES = 4  # parts, since a process takes a fifth of a second to start


def plan_in_parts(planner: Planner, extents: Extents, workers: int, progress: Progress) -> StorePlan:
    """Like `require_whole` and `plan_store`, for a store that is only read."""
    parts, path = list(_parts(extents)), planner.store.path
    if workers < 2 or len(parts) < _WORTH_PROCESSES:
        require_whole(planner.store)
        return plan_store(planner, extents, progress)
    # Not forked: a child must not inherit an open SQLite connection.
    pool = ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), _follow_parent, gc.get_threshold()[:1]
    )
    whole = StorePlan()
    try:
        with _without_ctrl_c():
            pending = pool.map(partial(_plan_part, path, planner.scope), parts)
        require_whole(planner.store)  # while the processes start
        for done, part in enumerate(pending, 1):
            whole = StorePlan(
                whole.sessions + part.sessions, whole.skipped + part.skipped, whole.rows + part.rows
            )
            progress("Reading sessions", done, len(parts))
    except BrokenExecutor:  # the system killed a process
        raise out_of_memory(path) from None
    finally:
        pool.shutdown(cancel_futures=True)
    return whole


def _parts(extents: Extents) -> Iterator[Extents]:
    part: dict[str, Extent] = {}
    rows = 0
    for session_id, extent in extents.items():
        part[session_id] = extent
        rows += extent.rows
        if rows >= PART_ROWS:
            yield part
            part, rows = {}, 0
    if part:
        yield part


def _plan_part(path: Path, scope: Scope, part: Extents) -> StorePlan:
    return read_store(path, lambda store: plan_store(Planner(store, scope), part, no_progress))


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


def _follow_parent(gc_threshold: int) -> None:
    """Ctrl-C is the parent's to handle, and a worker must not outlive it."""

    def exit_with(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(gc_threshold)
    threading.Thread(target=exit_with, args=[multiprocessing.parent_process()], daemon=True).start()
