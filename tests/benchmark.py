"""Times whole hermes-dedup processes beside hand-written SQL. docs/performance.md has the method.

python -m tests.benchmark [--repeat N] [--scale FRACTION] [NAME...]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import bulk

TOOL = [str(Path(sys.executable).with_name("hermes-dedup"))]
GROUPS = "FROM messages GROUP BY session_id, role, content, tool_call_id, tool_calls"


def plain_sql(store, statements):
    program = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); c.close()"
    return [sys.executable, "-c", program, store, f"BEGIN; {statements}; COMMIT"]


def measure(command):
    """Seconds, and peak resident MB."""
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"failed: {command}")
    return seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(title, ours, theirs, repeat, prepare=lambda: None):
    runs = [[], []]
    for _ in range(repeat):
        for side, command in zip(runs, (ours, theirs), strict=True):
            prepare()
            os.sync()
            side.append(measure(command))
    a, b = (statistics.median(seconds for seconds, _ in side) for side in runs)
    peak = max(memory for _, memory in runs[0])
    print(f"{title}: {a:.3f} s beside {b:.3f} s, {a / b:.2f}x, {peak:.0f} MB", flush=True)


def fresh_copies(store):
    copy = store.with_name("copy.db")
    return copy, lambda: shutil.copyfile(store, copy)


def scan(folder, scale, repeat):
    store = bulk.build(folder, bulk.mostly_healthy(int(1_000_000 * scale)), indexed=False)
    count = plain_sql(store, f"SELECT count(*) FROM (SELECT 1 {GROUPS})")
    compare("scan", [*TOOL, "scan", store], count, repeat)

    def add_rows():
        bulk.append(store, bulk.mostly_healthy(100, seed=time.time_ns(), duplicates=0))

    measure([*TOOL, "upgrade", "--no-backup", store])
    compare("upgrade again", [*TOOL, "upgrade", store], [*TOOL, "scan", store], repeat, add_rows)


def scan_tripled(folder, scale, repeat):
    store = bulk.build(folder, bulk.tripled(int(1_000_000 * scale)), indexed=False)
    count = plain_sql(store, f"SELECT count(*) FROM (SELECT 1 {GROUPS})")
    compare("scan, every turn tripled", [*TOOL, "scan", store], count, repeat)


def repair(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.tripled(int(100_000 * scale))))
    delete = plain_sql(copy, f"DELETE FROM messages WHERE id NOT IN (SELECT min(id) {GROUPS})")
    compare("repair", [*TOOL, "repair", "--no-backup", copy], delete, repeat, prepare)


def upgrade(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.mostly_healthy(int(100_000 * scale))))
    fill = plain_sql(
        copy, "ALTER TABLE messages ADD COLUMN k TEXT; UPDATE messages SET k = hex(randomblob(16))"
    )
    compare("first upgrade", [*TOOL, "upgrade", "--no-backup", copy], fill, repeat, prepare)


def one_session(folder, scale, repeat):
    for shape in bulk.REPEATED:
        whole, half = (
            bulk.build(folder / str(rows), bulk.repeated(shape, int(rows * scale)))
            for rows in (200_000, 100_000)
        )
        copies, resets = zip(fresh_copies(whole), fresh_copies(half), strict=True)
        commands = [[*TOOL, "upgrade", "--no-backup", copy] for copy in copies]
        compare(
            f"one session, {shape}, beside half of it", *commands, repeat, lambda r=resets: [f() for f in r]
        )


def help_text(folder, scale, repeat):
    compare("--help", [*TOOL, "--help"], [sys.executable, "-c", "import click"], 10 * repeat)


def main():
    benchmarks = {f.__name__: f for f in (scan, scan_tripled, repair, upgrade, one_session, help_text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(benchmarks)}; all by default")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full row counts")
    arguments = parser.parse_args()
    for name in arguments.names or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder), arguments.scale, arguments.repeat)


if __name__ == "__main__":
    main()
