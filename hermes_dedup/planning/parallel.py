"""Planning a large store in several processes. Sessions are independent, and Python uses one core.

There is no pool, since a pool has threads, and with a second thread every lock that SQLite takes costs more.
"""

import gc
import multiprocessing
import pickle
import signal
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from ctypes import c_long
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

from hermes_dedup.planning.plan import StorePlan, plan_store, select_sessions
from hermes_dedup.planning.session import Planner, Scope
from hermes_dedup.results import Progress, no_progress
from hermes_dedup.store.access.health import require_whole
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.messages import Extent, row_count

Extents = Mapping[str, Extent]
Pipe = Any  # its class differs between systems

WORTH_PROCESSES = 100_000  # rows, since a process takes a fifth of a second to start
PART_ROWS = 5_000  # few enough to keep every process busy to the end
_SPAWN = multiprocessing.get_context("spawn")  # a child must not inherit an open SQLite connection


def plan_in_parts(
    planner: Planner, wanted: Collection[str] | None, workers: int, progress: Progress
) -> StorePlan:
    """For a store that is only read. This process is one of the `workers`."""
    store = planner.store
    if workers < 2 or wanted is not None or row_count(store) < WORTH_PROCESSES:
        extents = select_sessions(store, wanted)
        require_whole(store)
        return plan_store(planner, extents, progress)
    with ExitStack() as stack:
        claimed = _SPAWN.RawValue(c_long)
        helpers = [stack.enter_context(_helper(planner, claimed)) for _ in range(workers - 1)]
        parts = list(_parts(select_sessions(store, None)))
        working = [pipe for pipe, sentinel in helpers if _handed_over(parts, pipe, sentinel)]
        require_whole(store)
        planned = dict(_plan_unclaimed(planner, parts, claimed, progress))
        for pipe in working:
            with suppress(EOFError, OSError):
                planned |= {n: pickle.loads(plan) for n, plan in pipe.recv()}
    # What a helper failed at is done here, where it either works or gives its error.
    return StorePlan.joined(
        [planned.get(n) or plan_store(planner, part, no_progress) for n, part in enumerate(parts)]
    )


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


def _plan_unclaimed(
    planner: Planner, parts: Sequence[Extents], claimed: c_long, progress: Progress
) -> Iterator[tuple[int, StorePlan]]:
    """The count needs no lock: at worst, a part is planned twice."""
    while (n := claimed.value) < len(parts):
        claimed.value = n + 1
        progress("Reading sessions", n, len(parts))
        yield n, plan_store(planner, parts[n], no_progress)


@contextmanager
def _helper(planner: Planner, claimed: c_long) -> Iterator[tuple[Pipe, int]]:
    """Another process. It asks for the parts, and answers with those that it has planned."""
    ours, theirs = _SPAWN.Pipe()
    arguments = planner.store.path, planner.scope, claimed, theirs, gc.get_threshold()[0]
    process = _SPAWN.Process(target=_help, args=arguments, daemon=True)
    with ours:
        with theirs, _without_ctrl_c():
            process.start()
        try:
            yield ours, process.sentinel
        finally:
            process.kill()
            process.join()


def _handed_over(parts: Sequence[Extents], pipe: Pipe, sentinel: int) -> bool:
    """On Windows, the pipe to a process that ends while it is starting stays open for ever."""
    with suppress(EOFError, OSError):
        if pipe in wait([pipe, sentinel]):
            pipe.recv()
            pipe.send(parts)
            return True
    return False


def _help(path: Path, scope: Scope, claimed: c_long, parent: Pipe, gc_threshold: int) -> None:
    """Ctrl-C and errors are the parent's to handle."""

    def follow_parent(*_: object) -> None:
        if parent.poll():  # it has no more to say, so it is gone
            sys.exit(1)

    def plan(store: Store) -> list[tuple[int, bytes]]:
        planned = _plan_unclaimed(Planner(store, scope), parts, claimed, follow_parent)
        return [(n, pickle.dumps(part)) for n, part in planned]  # now, and not while the parent waits

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(gc_threshold)
    with suppress(Exception):
        parent.send(None)
        parts = parent.recv()
        parent.send(read_store(path, plan))


@contextmanager
def _without_ctrl_c() -> Iterator[None]:
    """A helper inherits this, and so prints no traceback if Ctrl-C comes while it is still starting."""
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # which would otherwise lift the block, as the first process starts
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
