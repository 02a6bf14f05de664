"""After any fault the store is wholly old or wholly new, no backup is partial, and a rerun succeeds."""

import errno
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from hermes_dedup import DedupError, WriteOptions, reclaim, repair, restore, upgrade
from hermes_dedup.commands.undo import undo
from tests.support import script, stores

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or limits")
BULKY = script.DAMAGE.replace("sunny", "sunny." * 20_000)
ARCHIVED = "@10.5: U a {active=0} {compacted=1}\n2: A 1 {active=0} {compacted=1}\n" * 2
JOURNAL_MODES = ["0.19.0", "schema31"]  # WAL, and a rollback journal


def reclaim_only(store):
    return reclaim(store, vacuum=False)


def finished(store, command):
    """The state that an undisturbed run leaves."""
    twin = store.parent.with_name("twin") / store.name
    shutil.copytree(store.parent, twin.parent)
    command(twin)
    return stores.state(twin)


def assert_recovers(store, command, old, new):
    assert stores.state(store) in (old, new)
    stores.assert_sound(store)
    assert all(stores.state(backup) == old for backup in stores.backups(store))
    command(store)
    assert stores.state(store) == new
    assert not list(store.parent.glob("backups/.*"))


@pytest.fixture
def fuse(monkeypatch):
    """Set `fuse.left` to n, and from then on the nth SQL statement that changes a file fails."""

    class Fuse:
        left = 0

        def burn(self, sql, *_):
            if sql.lstrip().startswith(("SELECT", "EXPLAIN", "PRAGMA")):
                return
            self.left -= 1
            if self.left == 0:
                raise sqlite3.OperationalError("injected")

    class Cursor(sqlite3.Cursor):
        def execute(self, *arguments):
            fuse.burn(*arguments)
            return super().execute(*arguments)

        def executemany(self, *arguments):
            fuse.burn(*arguments)
            return super().executemany(*arguments)

    class Connection(sqlite3.Connection):
        def cursor(self):
            return super().cursor(Cursor)

        def execute(self, *arguments):
            return self.cursor().execute(*arguments)

        def executemany(self, *arguments):
            return self.cursor().executemany(*arguments)

    fuse, connect, Plain = Fuse(), sqlite3.connect, sqlite3.Connection
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda name, **k: connect(name, **k, factory=Plain if "mode=memory" in str(name) else Connection),
    )
    return fuse


@pytest.mark.parametrize(
    ("command", "layout", "way"),
    [
        *((upgrade, layout, way) for layout in JOURNAL_MODES for way in ("triggers", "refill")),
        *((undo, layout, "refill") for layout in JOURNAL_MODES),
        (reclaim_only, "0.19.0", "refill"),
        (reclaim_only, "schema31", "triggers"),
    ],
    indirect=["way"],
)
def test_a_failure_at_every_statement(tmp_path, fuse, command, layout, way):
    template = stores.create(
        tmp_path / "template", layout, s=script.DAMAGE + "30: U go\n3: C ls, T x, U#2 go", old=ARCHIVED
    )
    if command is undo:
        upgrade(template, options=WriteOptions(backup=False))
    old, new = stores.state(template), finished(template, command)
    for statement in itertools.count(1):
        store = shutil.copytree(template.parent, tmp_path / "run") / "state.db"
        fuse.left = statement
        try:
            command(store)
        except DedupError:
            fuse.left = 0
            assert stores.state(store) == old
        if fuse.left > 0:
            fuse.left = 0
            break
        assert_recovers(store, command, old, new)
        shutil.rmtree(store.parent)
    assert statement > 20


# The real CLI, which sends itself a signal when a given phase reports progress.
INTERRUPTED = """
import contextlib, os, sys
from hermes_dedup.cli import main, runner
from hermes_dedup.run import lock
from hermes_dedup.store.hermes import reindex
phase, number = sys.argv.pop(), int(sys.argv.pop())
reindex.REFILL_SHARE = float(sys.argv.pop())
lock.CACHE_KIB = 8  # so that uncommitted pages reach the disk
progress = lambda task, *_: task == phase and os.kill(os.getpid(), number)
runner.progress_bar = lambda *_: contextlib.nullcontext(progress)
main()
"""


@posix
@pytest.mark.parametrize("layout", JOURNAL_MODES)
@pytest.mark.parametrize(
    ("phase", "refill_share"),
    [("Backing up", "0"), ("Indexing", "0"), ("Writing keys", "2"), ("Committing", "0")],
)
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
def test_a_signal_in_each_phase(tmp_path, name, phase, refill_share, layout):
    store = stores.create(tmp_path / "home", layout, s=BULKY)
    old, new = stores.state(store), finished(store, upgrade)
    number = getattr(signal, name)

    arguments = ["upgrade", store, refill_share, str(number.value), phase]
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, *arguments], capture_output=True, text=True)

    if name == "SIGKILL":
        assert done.returncode == -number
    else:
        assert (done.returncode, done.stderr.splitlines()[0]) == (1, "Error: Interrupted.")
    assert stores.state(store) == old
    assert_recovers(store, upgrade, old, new)


@posix
def test_ctrl_c_stops_a_long_statement(damaged):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    stores.run_script(
        damaged,
        f"""CREATE VIEW endless AS {endless};
        CREATE TRIGGER slow AFTER DELETE ON messages BEGIN SELECT * FROM endless; END""",
    )
    old = stores.state(damaged)
    process = subprocess.Popen([*stores.CLI, "repair", damaged], stderr=subprocess.PIPE, text=True)
    try:
        while not stores.backups(damaged):
            assert process.poll() is None
            time.sleep(0.05)
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate(timeout=60)[1]
    finally:
        process.kill()
    assert stores.state(damaged) == old


def fill(disk):
    with (
        open(disk / "filler", "wb", buffering=0) as filler,
        pytest.raises(OSError, check=lambda e: e.errno == errno.ENOSPC),
    ):
        filler.writelines(bytes(4096) for _ in range(10_000))


@pytest.mark.parametrize("layout", JOURNAL_MODES)
@pytest.mark.parametrize("phase", ["Reading sessions", "Checking the file", "Journalling"])
def test_a_disk_that_fills_before_the_run_the_backup_or_the_write(small_disk, phase, layout, way):
    store = stores.create(small_disk / "home", layout, s=BULKY)
    old, new = stores.state(store), finished(store, upgrade)

    with pytest.raises(DedupError) as raised:
        upgrade(store, progress=lambda task, *_: task == phase and fill(small_disk))

    assert raised.value.code == "disk_full"
    assert "needs about" in raised.value.cause or phase != "Reading sessions"
    (small_disk / "filler").unlink()
    assert stores.state(store) == old
    assert_recovers(store, upgrade, old, new)


@posix
@pytest.mark.parametrize("arguments", [[], ["--no-backup"]])
def test_a_quota_that_stops_the_backup_or_the_write(tmp_path, arguments):
    """Unlike the small disk, this needs no privilege."""
    import resource

    store = stores.create(tmp_path / "home", s=BULKY)
    old, new = stores.state(store), finished(store, upgrade)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    assert (
        "free space"
        in stores.cli(
            "upgrade", store, *arguments, expect=1, apart=True, preexec_fn=limit, env=environment
        ).stderr
    )
    assert stores.state(store) == old
    assert_recovers(store, upgrade, old, new)


def test_a_failed_vacuum_leaves_the_repair_in_place(small_disk):
    store = stores.create(small_disk, s=BULKY)
    options = WriteOptions(vacuum=True)
    result = repair(
        store, options=options, progress=lambda task, *_: task == "Vacuuming" and fill(small_disk)
    )
    (small_disk / "filler").unlink()
    assert "vacuum failed" in result.notes[-1]
    assert len(stores.rows(store)) == 7
    stores.assert_sound(store)


@pytest.mark.parametrize("layout", JOURNAL_MODES)
def test_no_failure_leaves_restored_rows_without_their_marker(tmp_path, fuse, layout):
    store = stores.create(tmp_path, layout, s=script.DAMAGE)
    source, repaired = repair(store).backup, stores.rows(store)
    for statement in itertools.count(1):
        fuse.left = statement
        with suppress(DedupError):
            restore(source, options=WriteOptions(backup=False))
        failed, fuse.left = fuse.left <= 0, 0
        restored = stores.rows(store) != repaired
        assert (repair(store, incremental=True).removed, restored or failed) == (0, True)
        if restored:
            break
    assert statement > 20
