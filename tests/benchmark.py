"""Times whole hermes-dedup processes beside hand-written SQL. docs/performance.md has the method.

python -m tests.benchmark [--repeat N] [--scale FRACTION] [--keep FOLDER] [NAME...]
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import hermes_dedup
from tests.support import bulk, gateway

TOOL = [str(Path(sys.executable).with_name("hermes-dedup"))]
GROUPS = "FROM messages GROUP BY session_id, role, content, tool_call_id, tool_calls"


def plain_sql(store, statements, then=""):
    program = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); c.executescript(sys.argv[2]); c.close()"
    return [sys.executable, "-c", program, store, f"BEGIN; {statements}; COMMIT; {then}"]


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
    """A tenth of the chats have every turn tripled."""
    scan_and_again(
        "scan", bulk.build(folder, bulk.tripled(int(1_000_000 * scale), every=10), indexed=False), repeat
    )


def scan_worst(folder, scale, repeat):
    """A tenth of the turns are tripled, in every chat."""
    store = bulk.build(folder, bulk.tripled(int(1_000_000 * scale), 0.1), indexed=False)
    scan_and_again("scan, every chat damaged", store, repeat)


def scan_and_again(title, store, repeat):
    copy, prepare = fresh_copies(store)
    prepare()
    measure([*TOOL, "repair", "--no-backup", copy])
    for name, file in ((title, store), (f"{title}, after a repair", copy)):
        compare(
            name, [*TOOL, "scan", file], plain_sql(file, f"SELECT count(*) FROM (SELECT 1 {GROUPS})"), repeat
        )
    copy.unlink()


def upgrade_again(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.tripled(int(1_000_000 * scale), 0), indexed=False))
    prepare()
    measure([*TOOL, "upgrade", "--no-backup", copy])

    def add_rows():
        bulk.append(copy, bulk.tripled(100, 0, seed=time.time_ns()))

    compare("upgrade again", [*TOOL, "upgrade", copy], [*TOOL, "scan", copy], repeat, add_rows)


def incremental(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.tripled(int(1_000_000 * scale), 0), indexed=False))
    prepare()
    command = [*TOOL, "repair", "--incremental", copy]
    measure(command)
    compare("repair --incremental, nothing new", command, [*TOOL, "scan", copy], repeat)


def plugin(folder, scale, repeat):
    """Three starts of the real 0.19.0 gateway, on an ordinary heavy store."""
    built = bulk.build(folder, bulk.tripled(int(150_000 * scale), 0.0875))
    with tempfile.TemporaryDirectory(dir=folder) as home:
        store = Path(shutil.copyfile(built, Path(home, "state.db")))
        gateway.install_plugin(store.parent)
        newest = max(hermes_dedup.scan(store).sessions, key=lambda s: (s.duplicates > 0, s.last_activity))
        for start in range(4):
            if start:
                gateway.run(store.parent)
            found, state = hermes_dedup.scan(store), hermes_dedup.status(store)
            in_newest = sum(s.duplicates for s in found.sessions if s.session_id == newest.session_id)
            print(
                f"plugin, {found.size_bytes / 1e6:,.0f} MB, after {start} starts: {found.duplicates:,} copies"
                f" ({in_newest} in the newest damaged session), {state.waiting:,} sessions waiting,"
                f" {len(state.backups)} backups",
                flush=True,
            )


def reclaim(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.compacted(int(100_000 * scale))))
    delete = f"DELETE FROM messages WHERE active = 0 AND id NOT IN (SELECT min(id) {GROUPS})"
    optimize = (
        f"; INSERT INTO {i} ({i}) VALUES ('optimize')" for i in ("messages_fts", "messages_fts_trigram")
    )
    by_hand = plain_sql(copy, delete + "".join(optimize), then="VACUUM")
    compare("reclaim", [*TOOL, "reclaim", "--no-backup", copy], by_hand, repeat, prepare)


def one_archive(folder, scale, repeat):
    rows = int(200_000 * scale)
    built = bulk.build(folder, bulk.compacted(rows, rows, stretch=12), indexed=False)
    once(built, "scan", "reclaim --no-backup")


def large(folder, scale, repeat):
    built = bulk.build(folder, bulk.compacted(int(1_000_000 * scale)))
    once(built, "scan", "reclaim --no-backup", "undo --no-backup")


def once(built, *commands):
    """Each command in turn on one copy, with the most that it took of the disk beyond the store as it was."""
    copy, prepare = fresh_copies(built)
    prepare()
    for command in commands:
        os.sync()
        size, free = copy.stat().st_size, [shutil.disk_usage(copy.parent).free]
        with ThreadPoolExecutor() as pool:
            run = pool.submit(measure, [*TOOL, *command.split(), copy])
            while not wait([run], 0.05).done:
                free.append(shutil.disk_usage(copy.parent).free)
        seconds, memory = run.result()
        sizes = f"{size / 1e6:,.0f} MB to {copy.stat().st_size / 1e6:,.0f} MB"
        disk = (free[0] - min(free)) / 1e6
        print(
            f"{command}, {sizes}: {seconds:.1f} s, {memory:.0f} MB of memory, {disk:,.0f} MB of disk",
            flush=True,
        )
    copy.unlink()


def repair(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.tripled(int(100_000 * scale))))
    delete = plain_sql(copy, f"DELETE FROM messages WHERE id NOT IN (SELECT min(id) {GROUPS})")
    compare("repair", [*TOOL, "repair", "--no-backup", copy], delete, repeat, prepare)


def upgrade(folder, scale, repeat):
    copy, prepare = fresh_copies(bulk.build(folder, bulk.tripled(int(100_000 * scale), 0.03)))
    fill = plain_sql(
        copy, "ALTER TABLE messages ADD COLUMN k TEXT; UPDATE messages SET k = hex(randomblob(16))"
    )
    compare("first upgrade", [*TOOL, "upgrade", "--no-backup", copy], fill, repeat, prepare)


def one_session(folder, scale, repeat):
    for shape in bulk.REPEATED:
        whole, half = (
            bulk.build(folder / f"{shape} {rows}", bulk.repeated(shape, int(rows * scale)))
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
    every = (
        scan,
        scan_worst,
        repair,
        upgrade,
        upgrade_again,
        reclaim,
        incremental,
        plugin,
        one_session,
        one_archive,
        large,
        help_text,
    )
    benchmarks = {f.__name__: f for f in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(benchmarks)}; all by default")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1.0, help="a fraction of the full row counts")
    parser.add_argument("--keep", type=Path, help="build the stores here, and use them again next time")
    arguments = parser.parse_args()
    for name in arguments.names or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](
                Path(arguments.keep or folder, f"{name}-{arguments.scale}"), arguments.scale, arguments.repeat
            )


if __name__ == "__main__":
    main()
