import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from hermes_dedup import StoreInUse, WriteOptions, repair, scan, upgrade
from hermes_dedup.store.access import usage
from hermes_dedup.store.file import holders
from tests.support import script, stores

JOURNAL_MODES = ["WAL", "DELETE"]


@contextmanager
def other_process(code, *arguments):
    """Runs `code`, then idles until the block ends or its stdin is closed."""
    program = f"import sys\n{code}\nprint(flush=True)\nsys.stdin.read()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process


HOLDING = "import fcntl; f = open(sys.argv[1], 'a'); fcntl.flock(f, fcntl.LOCK_EX)"
IDLE = "import sqlite3; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM messages').fetchall()"


@pytest.mark.parametrize("command", ["repair", "upgrade", "undo", "downgrade"])
def test_an_idle_connection_that_holds_no_lock_is_named(tmp_path, command):
    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    before = stores.files(tmp_path)
    with other_process(IDLE, store) as process:
        assert f"process {process.pid} " in stores.cli(command, store, expect=4).stderr
        assert "Hermes seems to be running" in stores.cli(command, store, "--dry-run").stdout
    (tmp_path / "logs" / "hermes-dedup.jsonl").unlink()
    assert stores.files(tmp_path) == before


def test_the_check_for_other_systems_finds_it_too(damaged):
    assert holders._from_psutil(damaged).found == []
    with other_process(IDLE, damaged) as process:
        assert f"process {process.pid} " in holders._from_psutil(damaged).found[0]


@pytest.mark.skipif(sys.platform == "win32", reason="uses flock")
def test_a_gateways_lock_counts_only_while_it_is_held(damaged):
    lock = damaged.with_name("gateway.lock")
    with other_process(HOLDING, lock), pytest.raises(StoreInUse, match="gateway holds"):
        repair(damaged)
    assert repair(damaged).removed == 9


@pytest.mark.skipif(sys.platform == "win32", reason="uses flock")
@pytest.mark.parametrize(
    ("root", "profile", "state", "served"),
    [
        ("schema22", "schema22", '{"served_profiles": ["default", "work"]}', True),
        ("schema31", "schema31", '{"served_profiles": ["default"]}', False),
        ("schema31", "schema31", "{}", True),
        ("schema31", "schema22", "half a fi", True),
        ("schema22", "schema31", None, True),
        ("schema22", "schema22", "{}", False),
    ],
)
def test_the_root_gateway_may_serve_a_profile(tmp_path, root, profile, state, served):
    stores.create(tmp_path, root)
    store = stores.create(tmp_path / "profiles" / "work", profile, s=script.PAIR)
    if state:
        (tmp_path / "gateway_state.json").write_text(state)
    with other_process(HOLDING, tmp_path / "gateway.lock"):
        stores.cli("repair", store, expect=4 if served else 0)
    assert repair(store).removed == served


def test_the_callers_own_connection_counts(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.PAIR)
    with stores.connect(store), pytest.raises(StoreInUse, match="this process has it open"):
        repair(store)


def test_on_windows_the_check_is_never_complete(damaged, monkeypatch):
    monkeypatch.setattr("psutil.process_iter", lambda _: [])
    assert holders._from_psutil(damaged).complete == (sys.platform != "win32")
    monkeypatch.setattr(sys, "platform", "win32")
    assert not holders.processes(damaged).complete


def test_where_processes_are_hidden_the_sqlite_lock_decides(damaged, monkeypatch):
    monkeypatch.setattr(usage, "other_users", lambda _: holders.Users([], complete=False))
    with other_process(IDLE, damaged), pytest.raises(StoreInUse, match="holds a lock"):
        repair(damaged)
    assert "partial" in repair(damaged).notes[0]


def test_wait_outlasts_the_other_process(damaged):
    with other_process(IDLE, damaged) as process:
        threading.Timer(1.5, process.stdin.close).start()
        assert upgrade(damaged, options=WriteOptions(wait=60)).removed == 9


@pytest.mark.parametrize("mode", JOURNAL_MODES)
@pytest.mark.parametrize("wait", ["0", "60"])
def test_two_runs_at_once(damaged, mode, wait):
    stores.sql(damaged, f"PRAGMA journal_mode = {mode}")
    runs = [subprocess.Popen([*stores.CLI, "upgrade", damaged, "--wait", wait]) for _ in range(2)]
    assert {run.wait() for run in runs} <= ({0} if wait == "60" else {0, 4})
    upgrade(damaged)
    assert (len(stores.rows(damaged)), len(stores.backups(damaged))) == (7, 1)
    stores.assert_keyed(damaged)
    stores.assert_sound(damaged)


@pytest.mark.parametrize("mode", JOURNAL_MODES)
@pytest.mark.parametrize("phase", ["Reading sessions", "Backing up", "Writing keys"])
def test_a_writer_that_starts_after_the_check_loses_nothing(damaged, mode, phase):
    stores.sql(damaged, f"PRAGMA journal_mode = {mode}")
    late = """
import sqlite3, sys
print(flush=True)
c = sqlite3.connect(sys.argv[1], timeout=60)
for n in range(20):
    with c:
        columns = "session_id, role, content, timestamp"
        c.execute(f"INSERT INTO messages ({columns}) VALUES ('s', 'user', ?, 1)", [n])
        c.execute("UPDATE sessions SET message_count = message_count + 1")
"""
    writers = []

    def start_writer(task, *_):
        if task == phase and not writers:
            writers.append(subprocess.Popen([sys.executable, "-c", late, damaged], stdout=subprocess.PIPE))
            writers[0].stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                writers[0].wait(0.3)

    assert upgrade(damaged, progress=start_writer).removed == 9
    writers[0].communicate()
    assert writers[0].returncode == 0
    assert [text for _, text, _ in stores.said(damaged)[6:]] == [str(n) for n in range(20)]
    stores.assert_sound(damaged)


def test_several_processes_scan_as_one_does(tmp_path, monkeypatch):
    store = stores.create(tmp_path, **{f"s{n}": script.DAMAGE for n in range(5)}, last=script.PAIR)
    monkeypatch.setattr("hermes_dedup.commands.parallel.PART_ROWS", 16)
    totals = set()
    assert scan(store, workers=2, progress=lambda _, done, total: totals.add(total)) == scan(store)
    assert totals == {5}
