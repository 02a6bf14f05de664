"""Arguments, pipes, signals, imports, the clock, and a second run beside the first."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

import hermes_dedup
from hermes_dedup import status, upgrade
from tests.support import script, stores
from tests.support.stores import cli, cli_json

ENDLESS = """CREATE VIEW endless AS
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n;
    CREATE TRIGGER slow AFTER DELETE ON messages BEGIN SELECT * FROM endless; END"""


def test_a_title_stays_text_and_on_windows_a_path_takes_wildcards(damaged, tmp_path):
    stores.sql(damaged, "UPDATE sessions SET title = 'Fix $PATH *'")
    assert "Session s:" in cli("show", "Fix $PATH *", apart=True, cwd=tmp_path).stdout
    cli("scan", "--check", tmp_path / "h*" / "*.db", expect=3 if sys.platform == "win32" else 1)


@pytest.mark.parametrize("arguments", [[], ["--json"]])
def test_a_closed_pipe_does_not_stop_the_work(damaged, tmp_path, arguments):
    second = stores.create(tmp_path / "second", s=script.PAIR)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*stores.CLI, "repair", damaged, second, *arguments], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    assert len(stores.rows(second)) == 2


def test_an_internal_error_names_our_line_and_no_text(damaged):
    program = """
from hermes_dedup import cli
from hermes_dedup.planning import live
live.plan_session = lambda rows, *_, **__: {}[rows[0].content]
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program, "scan"], capture_output=True, text=True)
    assert re.search(r"KeyError at hermes_dedup/planning/live\.py:\d+", done.stderr)
    assert "weather" not in done.stdout + done.stderr


def test_help_and_version_load_nothing_heavy():
    assert hermes_dedup.__version__ in cli("--version").stdout
    done = cli("--help", apart=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Examples:" in done.stdout
    assert "click" in done.stderr
    assert not re.search(r"\b(rich|sqlalchemy|alembic|sqlite3)\b", done.stderr)


def test_every_module_imports_without_posix_modules():
    program = """
import importlib, pkgutil, sys, click, rich.console, hermes_dedup
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
for module in pkgutil.walk_packages(hermes_dedup.__path__, "hermes_dedup."):
    if not module.name.endswith("__main__"):
        print(importlib.import_module(module.name).__name__)
"""
    assert b"store.file.holders" in subprocess.check_output([sys.executable, "-c", program])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "ending"), [("SIGKILL", "unfinished"), ("SIGTERM", "failed")])
def test_a_run_that_is_stopped_is_recorded_too(damaged, name, ending):
    stores.run_script(damaged, ENDLESS)
    with subprocess.Popen([*stores.CLI, "repair"], stderr=subprocess.DEVNULL) as process:
        while not stores.backups(damaged):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
    assert status(damaged).last_run.status == ending


@pytest.mark.parametrize("mode", ["WAL", "DELETE"])
@pytest.mark.parametrize("wait", ["0", "60"])
def test_two_runs_at_once(damaged, mode, wait):
    stores.set_journal_mode(damaged, mode)
    runs = [subprocess.Popen([*stores.CLI, "upgrade", damaged, "--wait", wait]) for _ in range(2)]
    assert {run.wait() for run in runs} <= ({0} if wait == "60" else {0, 4})
    upgrade(damaged)
    assert (len(stores.rows(damaged)), len(stores.backups(damaged))) == (7, 1)
    stores.assert_keyed(damaged)
    stores.assert_sound(damaged)


def test_times_are_shown_in_the_local_zone(damaged):
    for zone, time_of_day in (("UTC", "20:2"), ("ABC-2", "22:2")):
        assert f"2026-05-28 {time_of_day}" in cli("scan", apart=True, env=os.environ | {"TZ": zone}).stdout


def test_a_store_that_never_ends_is_rolled_back_and_starves_no_other(damaged):
    """It is neither the largest nor the last."""
    larger = stores.create(damaged.parent / "profiles" / "z", s=script.PAIR.replace("hi", "hi" * 19_999))
    stores.run_script(damaged, ENDLESS)
    old = stores.state(damaged)

    first, second = cli_json("repair", "--time-limit", "4", expect=1)["stores"]

    assert (first["error"]["code"], second["status"]) == ("time_limit", "ok")
    assert "by hand" in first["error"]["hint"]
    assert (stores.state(damaged), stores.backups(damaged), len(stores.rows(larger))) == (old, [], 2)
