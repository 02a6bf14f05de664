import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from hermes_dedup import StoreInUse, WriteOptions, repair, upgrade
from hermes_dedup.cli.record import Record
from hermes_dedup.results import Event
from hermes_dedup.run import lock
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


HOLDING = "f = open(sys.argv[1], 'a'); " + (
    "import msvcrt; f.seek(1 << 20); msvcrt.locking(f.fileno(), msvcrt.LK_NBLCK, 1)"
    if sys.platform == "win32"
    else "import fcntl; fcntl.flock(f, fcntl.LOCK_EX)"
)
IDLE = "import sqlite3; c = sqlite3.connect(sys.argv[1]); c.execute('SELECT * FROM messages').fetchall()"


@pytest.mark.parametrize("command", ["repair", "upgrade", "undo", "downgrade"])
def test_an_idle_connection_that_holds_no_lock_is_named(tmp_path, command):
    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    before = stores.files(tmp_path)
    with other_process(IDLE, store) as process:
        who = "another program" if sys.platform == "win32" else f"process {process.pid} "
        assert who in stores.cli(command, store, expect=4).stderr
        dry_run = stores.cli(command, store, "--dry-run", expect=int(command == "undo"))  # nothing to undo
        assert "Hermes seems to be running" in dry_run.stdout
    (tmp_path / "logs" / "hermes-dedup.jsonl").unlink()
    assert stores.files(tmp_path) == before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has a check of its own")
def test_the_check_for_macos_finds_it_too(damaged, monkeypatch):
    monkeypatch.setattr(holders, "_PSUTIL_PATIENCE", 60)
    assert holders._from_psutil(damaged).found == []
    with other_process(IDLE, damaged) as process:
        assert [holder.pid for holder in holders._from_psutil(damaged).found] == [process.pid]
        assert holders._from_psutil(damaged, only_hermes=True).found != []
        # Where case does not count, the file has this name too.
        os.link(damaged, damaged.with_name("STATE.DB"))
        assert holders._from_psutil(damaged.with_name("STATE.DB")).found != []


def test_a_gateways_lock_counts_only_while_it_is_held(damaged):
    lock = damaged.with_name("gateway.lock")
    with other_process(HOLDING, lock), pytest.raises(StoreInUse, match="gateway holds"):
        repair(damaged)
    assert repair(damaged).removed == 9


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
    with (
        stores.connect(store),
        pytest.raises(StoreInUse, match=r"(this process|another program) has it open"),
    ):
        repair(store)


def test_wait_outlasts_the_other_process(damaged):
    with other_process(IDLE, damaged) as process:
        threading.Timer(0.3, process.stdin.close).start()
        assert upgrade(damaged, options=WriteOptions(wait=60)).removed == 9


@pytest.mark.parametrize("fault", [OSError, RuntimeError, None])
def test_a_list_of_open_files_that_fails_or_hangs_makes_the_check_partial(damaged, monkeypatch, fault):
    released = threading.Event()

    def open_files(_):
        if fault:
            raise fault
        released.wait()

    monkeypatch.setattr("psutil.Process.open_files", open_files)
    assert holders._from_psutil(damaged) == ([], False)
    released.set()
    holders._asking.thread.join()


@pytest.mark.parametrize(
    ("mode", "in_a_home", "said"), [("WAL", True, False), ("DELETE", False, False), ("DELETE", True, True)]
)
def test_a_partial_check_is_mentioned_only_where_hermes_could_hide(
    damaged, monkeypatch, mode, in_a_home, said
):
    monkeypatch.setattr(lock, "other_users", lambda _: holders.Users([], complete=False))
    stores.set_journal_mode(damaged, mode)
    if in_a_home:
        damaged.with_name("config.yaml").touch()
    if mode == "WAL":
        with other_process(IDLE, damaged), pytest.raises(StoreInUse, match="holds a lock"):
            repair(damaged)
    assert any("partial" in note for note in repair(damaged).notes) == said
    assert repair(damaged).notes == ()


# As far as each system lets us see, this is a Hermes that has opened the store.
HERMES = "import sqlite3; c = sqlite3.connect(sys.argv[1])  # hermes_state"


@pytest.fixture
def during():
    """Makes a `progress` that starts another process when the run reaches a phase, and then lingers."""
    with ExitStack() as running:

        def progress_for(phase, code, *arguments, linger=0.0):
            started = []

            def progress(task, *_):
                if task == phase and not started:
                    started.append(running.enter_context(other_process(code, *arguments)))
                    time.sleep(linger)

            return progress

        yield progress_for


@pytest.mark.parametrize("mode", JOURNAL_MODES)
@pytest.mark.parametrize("phase", ["Reading sessions", "Backing up", "Committing"])
def test_a_run_gives_way_to_a_hermes_that_starts(damaged, during, monkeypatch, mode, phase):
    monkeypatch.setattr("hermes_dedup.run.guard._HERMES_WAITS", 60)
    stores.set_journal_mode(damaged, mode)
    old = stores.state(damaged)
    with pytest.raises(StoreInUse, match="Hermes has started") as raised:
        upgrade(damaged, progress=during(phase, HERMES, damaged))
    assert (raised.value.saved, raised.value.restart) == (False, ())
    assert (stores.state(damaged), list(damaged.parent.glob("backups/*"))) == (old, [])


@pytest.mark.skipif(sys.platform == "win32", reason="has no timer that interrupts Python")
def test_it_gives_way_in_the_middle_of_the_rules(damaged, during, monkeypatch):
    rules = {"__name__": "hermes_dedup.detect.endless"}
    exec("def plan_session(*_, **__):\n    while True: pass", rules)
    monkeypatch.setattr("hermes_dedup.planning.live.plan_session", rules["plan_session"])
    monkeypatch.setattr("hermes_dedup.run.guard._LOOK_EVERY", 0.5)
    with pytest.raises(StoreInUse, match="Hermes has started"):
        repair(damaged, progress=during("Reading sessions", HERMES, damaged))


def test_a_gateway_that_shows_only_by_its_lock_must_be_restarted(damaged, during):
    with pytest.raises(StoreInUse, match="gateway holds") as raised:
        repair(damaged, progress=during("Backing up", HOLDING, damaged.with_name("gateway.lock")))
    assert raised.value.restart


READERS = {
    "a copy": "f = open(sys.argv[1], 'rb')",
    "a query": "import sqlite3; c = sqlite3.connect(f'file:{sys.argv[1]}?mode=ro', uri=True)",
}


@pytest.mark.parametrize("reader", READERS)
def test_a_mere_reader_stops_nothing(damaged, during, reader):
    result = repair(damaged, progress=during("Backing up", READERS[reader], damaged))
    assert (result.removed, result.restart) == (9, ())


def test_a_hermes_that_had_to_wait_too_long_must_be_restarted(damaged, during, monkeypatch):
    monkeypatch.setattr("hermes_dedup.run.guard._HERMES_WAITS", 0.1)
    with pytest.raises(StoreInUse) as raised:
        repair(damaged, progress=during("Backing up", HERMES, damaged, linger=0.2))
    assert raised.value.restart


@pytest.mark.parametrize("as_json", [False, True])
def test_a_hermes_that_came_during_the_commit_is_named_first_and_in_status(damaged, monkeypatch, as_json):
    with ExitStack() as running:

        def follow(record, event, follow=Record.follow):
            follow(record, event)
            if event == Event.SAVED:
                running.enter_context(other_process(HERMES, damaged))

        monkeypatch.setattr(Record, "follow", follow)
        if as_json:
            [store] = stores.cli_json("repair")["stores"]
            assert (store["saved"], len(store["restart"]), store["result"]["removed"]) == (True, 1, 9)
            assert store["result"]["warnings"][0].startswith("Restart Hermes now")
        else:
            assert stores.cli("repair").stdout.startswith("Restart Hermes now")
        stores.cli("repair", expect=4)
        assert stores.cli("status").stdout.startswith("default: Restart Hermes now")
    assert "Restart" not in stores.cli("status").stdout
