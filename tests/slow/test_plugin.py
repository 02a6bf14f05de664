"""The plugin, in the real `hermes` command of 0.19.0."""

import json
import shutil
import subprocess
import sys
from itertools import chain

import pytest

from hermes_dedup import scan, status
from tests.support import bulk, gateway, hermes, script, stores
from tests.support.gateway import command, configure


@pytest.fixture
def home(damaged):
    """With the profile `work`, and the plugin installed and enabled in both."""
    stores.create(damaged.parent / "profiles" / "work", "0.19.0", s=script.PAIR)
    gateway.install_plugin(damaged.parent)
    return damaged.parent


def duplicates(home):
    return [scan(folder).duplicates for folder in (home, home / "profiles" / "work")]


def test_each_gateway_repairs_its_own_store_before_it_opens_it(home):
    def refused(_):
        assert "hermes -p default gateway stop" in stores.cli("repair", "-p", "default", expect=4).stderr
        assert "Hermes seems to be running" in stores.cli("scan").stdout

    gateway.run(home, meanwhile=refused)
    assert duplicates(home) == [0, 1]
    gateway.run(home, "-p", "work", own=home / "profiles" / "work")
    assert duplicates(home) == [0, 0]
    assert status(home / "profiles" / "work").last_run.outcome == "1 removed"


def test_a_gateway_for_all_profiles_repairs_them_all(home):
    configure(home, gateway={"multiplex_profiles": True})
    gateway.run(home)
    assert duplicates(home) == [0, 0]


def test_hermes_dedup_is_our_cli_and_other_commands_repair_nothing(home):
    assert command(home, "dedup", "scan", "--check")[1] == 3
    assert command(home, "dedup", "scan", "--nope")[1] == 2
    assert "Examples:" in command(home, "dedup", "--help")[0]
    for line in (
        "dedup status -p default",
        "dedup status --profile=default",
        "--profile=default dedup status",
    ):
        assert len(json.loads(command(home, *line.split(), "--json")[0])["stores"]) == 1
    assert "hermes-dedup" in command(home, "plugins", "list")[0]
    assert duplicates(home) == [9, 1]


@pytest.mark.parametrize("executable", [["/no/such/file"], [sys.executable, "-c", "input.hang"]])
def test_no_failure_of_ours_stops_hermes(home, executable):
    (home / "plugins" / "hermes-dedup" / "command.json").write_text(json.dumps(executable))
    gateway.run(home)
    assert command(home, "dedup", "scan")[1] == 1


def test_a_restart_without_a_service_manager_repairs_too(home):
    def restart(inside):
        stores.write(home / "state.db", script.PAIR, "later")
        gateway.run(home, verb="restart", inside=inside)

    gateway.run(home, meanwhile=restart)
    assert duplicates(home) == [0, 1]
    assert status(home).failures == 0


def test_a_store_of_many_chats_is_repaired_at_the_starts_and_without_a_backup(tmp_path):
    store = bulk.build(tmp_path / "home", chain(bulk.compacted(2000), bulk.tripled(6000, 0.1)))
    gateway.install_plugin(store.parent, "--reclaim")
    before = scan(store)
    for _ in range(3):
        if status(store).waiting:
            gateway.run(store.parent)
    after = scan(store)
    assert min(before.duplicates, before.archive.copies) > 500
    assert (after.duplicates, after.archive.copies, stores.backups(store)) == (0, 0, [])
    assert not after.constraint


def test_a_plugin_of_an_earlier_release_goes_on_running_upgrade(home):
    show = ["git", "show", "15a6798:hermes_dedup/plugin/__init__.py"]
    if (released := subprocess.run(show, cwd=hermes.ROOT, capture_output=True)).returncode:
        pytest.skip("needs the repository's history")
    (home / "plugins" / "hermes-dedup" / "__init__.py").write_bytes(released.stdout)
    (home / "plugins" / "hermes-dedup" / "options.json").unlink()
    gateway.run(home)
    assert (scan(home).duplicates, scan(home).constraint, status(home).plugin) == (0, True, "outdated")


@pytest.mark.parametrize(
    "arguments", [["hermes", "--provider", "custom", "gateway", "run"], ["-m", "gateway.run"]]
)
def test_other_ways_to_start_the_gateway_repair_too(home, arguments):
    gateway.run_as(home, *arguments)
    assert (duplicates(home), status(home).last_run.started_by) == ([0, 1], "plugin")


def test_a_start_on_a_nearly_full_disk_leaves_hermes_its_room(small_disk, tmp_path):
    store = stores.create(small_disk / "home", "0.19.0", **{f"s{n}": script.DAMAGE for n in range(300)})
    gateway.install_plugin(store.parent)
    (store.parent / "skills").symlink_to(tmp_path)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 5_000_000))
    gateway.run(store.parent)
    assert status(store).last_run.error == "disk_full"


def test_a_row_that_a_start_removed_is_found_and_put_back_after_a_compaction(tmp_path, monkeypatch):
    monkeypatch.setenv("COMPACT", str(tmp_path / "appended"))
    home, store = tmp_path / "home", tmp_path / "home" / "state.db"
    home.mkdir()
    hermes.chat("0.16.0", home, "hello", "refuse this")
    hermes.chat("0.19.0", home, "again")
    original = stores.rows(store)
    gateway.install_plugin(home)
    gateway.run(home)
    [removed] = set(original) - set(stores.rows(store))
    hermes.chat(
        "0.19.0", home, "read a", "ok", "read and fill", "ok", "read b", "read and fill", "ok", "/compress"
    )
    gateway.install_plugin(home)
    gateway.run(home), gateway.run(home)
    [session] = stores.rows(store, "sessions")
    live = stores.said(store, session)

    assert "Run 1: repair by the plugin" in stores.cli("undo", "--list").stdout
    shown = stores.cli("show", "--run", "1").stdout
    assert "refuse this" in shown
    stores.cli(*stores.pasted(shown.splitlines()[-1])[1:])

    gateway.run(home)
    back = stores.rows(store)[removed]
    assert back == original[removed] | {"active": 0, "compacted": 1}
    assert stores.said(store, session) == live
