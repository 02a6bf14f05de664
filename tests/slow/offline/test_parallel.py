"""`scan` in several processes: the same result, whatever becomes of a helper, and none left behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

from hermes_dedup import scan
from hermes_dedup.planning import parallel
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.support import script, stores

PARTS = 6


@pytest.fixture
def store(tmp_path):
    path = stores.create(tmp_path, **{f"s{n}": script.DAMAGE for n in range(5)}, last=script.PAIR)
    write(path, CASES["timestamps kept"], "zip")
    return path


@pytest.fixture
def planned_here(monkeypatch):
    """Any store counts as large. The list fills with the parts that this process plans itself."""
    parts, plan_store = [], parallel.plan_store
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(parallel, "PART_ROWS", 16)
    monkeypatch.setattr(parallel, "plan_store", lambda *given: parts.append(given[1]) or plan_store(*given))
    return parts


@pytest.mark.parametrize("workers", [2, 3])
def test_the_helpers_plan_what_this_process_has_not_claimed(store, planned_here, workers):
    def wait_for_the_helpers(*_):
        for helper in multiprocessing.active_children():
            while helper.is_alive():
                if sys.platform != "win32":
                    os.kill(helper.pid, signal.SIGINT)  # which is not a helper's to handle, even as it starts
                helper.join(0.01)

    together = scan(store, workers=workers, progress=wait_for_the_helpers)
    assert len(planned_here) <= 1
    assert together == scan(store)


@pytest.mark.parametrize("step", ["select_sessions", "require_whole"])  # before it has the parts, and after
def test_the_parts_that_a_dead_helper_claimed_are_planned_again(store, planned_here, monkeypatch, step):
    alone, start, take_step = scan(store), parallel._helper, getattr(parallel, step)
    planned_here.clear()

    def with_all_claimed(planner, claimed):
        claimed.value = PARTS
        return start(planner, claimed)

    def after_a_kill(*given):
        for helper in multiprocessing.active_children():
            helper.kill()
        return take_step(*given)

    monkeypatch.setattr(parallel, "_helper", with_all_claimed)
    monkeypatch.setattr(parallel, step, after_a_kill)
    assert scan(store, workers=2) == alone
    assert len(planned_here) == PARTS


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("delay", [0, 1])  # while the helper starts, and while it waits for the parts
@pytest.mark.parametrize(("send", "name"), [("killpg", "SIGINT"), ("kill", "SIGKILL")])
def test_a_stopped_scan_leaves_no_helper_and_no_traceback(store, send, name, delay):
    program = """
import os, time
from hermes_dedup import cli
from hermes_dedup.planning import parallel
parallel.WORTH_PROCESSES = 0
parallel.select_sessions = lambda *_: (print("started", flush=True), time.sleep(600))
os.cpu_count = lambda: 2
cli.main()
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", program, "scan", store], process_group=0, **pipes
    ) as process:
        assert process.stdout.readline() == b"started\n"
        time.sleep(delay)
        getattr(os, send)(process.pid, getattr(signal, name))
        _, errors = process.communicate(timeout=60)  # a helper that lived on would hold the pipes open
    assert b"Traceback" not in errors
