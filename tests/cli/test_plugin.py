"""The installed plugin, loaded as Hermes would load it, and what `status` says of it."""

import json
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from hermes_dedup import plugin, scan
from hermes_dedup.store.file import holders
from tests.support import script, stores
from tests.support.stores import cli, cli_json

ENABLED = "plugins:\n  enabled: [hermes-dedup]\n"


@pytest.fixture
def folder(damaged):
    cli("plugin", "install")
    damaged.with_name("config.yaml").write_text(ENABLED)
    folder = damaged.parent / "plugins" / "hermes-dedup"
    if "HERMES_DEDUP_PLATFORM" in os.environ:  # that Python finds us only in the working directory
        (folder / "command.json").write_text(json.dumps(stores.CLI))
    return folder


@pytest.fixture
def start_gateway(folder, monkeypatch):
    """Returns the child process that the plugin started."""

    def start():
        children, popen = [], subprocess.Popen
        with monkeypatch.context() as patch:
            patch.setattr(subprocess, "Popen", lambda *a, **k: children.append(popen(*a, **k)) or children[0])
            patch.setattr(sys, "argv", ["hermes", "gateway", "run"])
            patch.setenv("HERMES_DEDUP_UPGRADED_BY", "")
            runpy.run_path(folder / "__init__.py")["register"](
                SimpleNamespace(register_cli_command=lambda *_: None)
            )
        return children[0]

    return start


def test_a_starting_gateway_repairs_without_a_backup_or_a_column(damaged, start_gateway):
    assert start_gateway().returncode == 0
    assert (len(stores.rows(damaged)), stores.backups(damaged), scan(damaged).constraint) == (7, [], False)


@pytest.mark.parametrize("variable", ["PYTHONPATH", "PYTHONHOME"])
def test_our_process_imports_none_of_hermess_packages(folder, start_gateway, tmp_path, monkeypatch, variable):
    (tmp_path / "click.py").write_text("raise SystemExit(9)")
    monkeypatch.setenv(variable, str(tmp_path))
    assert start_gateway().returncode == 0

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(sys, "orig_argv", ["python", "hermes", "dedup", "--version"])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(folder / "__init__.py")["_run_cli"](None)
    assert os.environ[variable] == str(tmp_path)


@pytest.mark.parametrize(
    ("config", "limit"),
    [
        ("", "6"),
        ("load_timeout_seconds: 5", "3"),
        ('"load_timeout_seconds": "2.5"', "1.5"),
        ("load_timeout_seconds: 0", "6"),
        ("load_timeout_seconds: 99", "6"),
        ("# load_timeout_seconds: 1", "6"),
        ("download_timeout_seconds: 1", "6"),
    ],
)
def test_it_takes_less_time_where_hermes_allows_less(damaged, config, limit):
    damaged.with_name("config.yaml").write_text(f"{ENABLED}  {config}")
    assert plugin._allowed_seconds(damaged.parent) * plugin._TIME_LIMIT == float(limit)


def test_a_run_that_hangs_is_killed(damaged, folder, start_gateway):
    deaf = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
    cli("plugin", "install", "--reclaim")
    (folder / "command.json").write_text(json.dumps([sys.executable, "-c", deaf]))
    damaged.with_name("config.yaml").write_text(f"{ENABLED}  load_timeout_seconds: 0.5")
    child = start_gateway()
    assert child.wait(60) != 0
    assert {"--incremental", "--reclaim", "--time-limit=0.3"} <= set(child.args)


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        ("-m hermes_cli.main -p work dedup undo", "-p work undo"),
        ("hermes --profile=default dedup undo -p work", "--profile=default undo -p work"),
        ("hermes --profile dedup dedup show dedup", "--profile dedup show dedup"),
        ("hermes dedup undo --profile=default", "undo --profile=default"),
    ],
)
def test_every_spelling_of_a_profile_reaches_our_command(typed, passed):
    assert plugin._typed(typed.split()) == passed.split()


SPOILS = {
    "ready": (lambda folder: None, "plugin enabled"),
    "not_installed": (lambda folder: cli("plugin", "remove"), "not installed"),
    "not_enabled": (lambda folder: (folder.parents[1] / "config.yaml").unlink(), "not enabled"),
    "outdated": (lambda folder: (folder / "__init__.py").write_text("# older"), "outdated"),
    "broken": (lambda folder: (folder / "command.json").write_text('["/no/such/file"]'), "is gone"),
}


@pytest.mark.parametrize("state", SPOILS)
def test_status_knows_its_state(folder, state):
    spoil, words = SPOILS[state]
    spoil(folder)
    assert words in cli("status", "--check", expect=0 if state in ("ready", "not_installed") else 3).stdout
    assert cli_json("status")["stores"][0]["result"]["plugin"] == state


def test_options_that_it_cannot_read_break_it(folder):
    (folder / "options.json").write_text('["--reclaim",]')
    assert "plugin install" in cli("status", "--check", expect=3).stdout


@pytest.mark.parametrize(("multiplexed", "code"), [(True, 0), (False, 3)])
def test_a_profile_that_the_root_gateway_serves_needs_no_plugin_of_its_own(
    damaged, folder, multiplexed, code
):
    stores.create(damaged.parent / "profiles" / "work", s=script.PAIR)
    cli("plugin", "install")
    damaged.with_name("config.yaml").write_text(f"{ENABLED}multiplex_profiles: {multiplexed}")
    cli("status", "--check", expect=code)


def test_it_is_not_installed_from_uvs_cache(damaged, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "uv" / "archive-v0" / "Xq3"))
    assert "uv tool install" in cli("plugin", "install", expect=1).stderr
    assert not (damaged.parent / "plugins").exists()


@pytest.mark.parametrize(
    ("line", "starts"),
    [
        ("hermes gateway run --replace", True),
        ("hermes --yolo gateway", True),
        ("hermes --provider X gateway run", True),
        ("hermes gateway -p work restart", True),
        ("-m gateway.run", True),
        ("src/gateway/run.py", True),
        ("hermes gateway status", False),
        ("hermes -z gateway", False),
        ("hermes chat -q gateway run", False),
    ],
)
def test_only_a_starting_gateway_counts(monkeypatch, line, starts):
    monkeypatch.setattr(sys, "orig_argv", ["python", *line.split()])
    monkeypatch.setattr(sys, "argv", ["-m"] if line.startswith("-m") else line.split())
    assert plugin._starts_gateway() == starts
    assert holders._names_hermes(sys.orig_argv)


@pytest.mark.parametrize(
    ("line", "ours"),
    [
        ("hermes-dedup repair", True),
        ("-m hermes_dedup scan", True),
        ("hermes -p work dedup scan", True),
        ("hermes --resume dedup", False),
        ("hermes -p dedup", False),
        ("hermes --resume hermes-dedup", False),
    ],
)
def test_only_our_own_commands_are_taken_for_ours(line, ours):
    assert holders._may_be_hermes("python3", ["python3", *line.split()]) != ours


def test_installing_again_keeps_the_options_and_a_new_profile_gets_them(damaged, folder):
    work = damaged.parent / "profiles" / "work"
    cli("plugin", "install", "--reclaim")
    stores.create(work, s=script.PAIR)
    assert "plugin install" in cli("status", "--check", expect=3).stdout
    cli("plugin", "install")
    work.joinpath("config.yaml").write_text(ENABLED)
    assert cli("status", "--check").stdout.count("plugin enabled, with --reclaim") == 2
    cli("plugin", "install", "--no-reclaim")
    assert "--reclaim" not in cli("status").stdout


def test_its_runs_are_known_as_its_own_and_do_not_hide_the_bug(damaged, start_gateway):
    stores.write(damaged, f"@{time.time() - script.EPOCH}: U now\n2: U#2 now, a Yes.", "recent")
    start_gateway()
    assert re.search(r"Run 1: repair by the plugin.*\n.*8 triple, 2 pair", cli("undo", "--list").stdout)
    stores.sql(damaged, "UPDATE schema_version SET version = 10")
    assert re.search(r"last 14 days.*\n +pair: .*#42039.*\n.* 2 merged, last on", cli("scan").stdout)
    assert re.search(r"Removed so far: 10 rows.* about 1 token a request in recent", cli("status").stdout)


def test_install_and_remove_touch_only_our_folder(damaged):
    home = damaged.parent
    (home / "profiles" / "new").mkdir(parents=True)
    (home / "config.yaml").write_text("model: mine")
    before = stores.files(home)
    for _ in range(2):
        assert "hermes -p new plugins enable hermes-dedup" in stores.cli("plugin", "install").stdout
    alone = [
        sys.executable,
        "-I",
        "-S",
        home / "profiles" / "new" / "plugins" / "hermes-dedup" / "__init__.py",
    ]
    subprocess.run(alone, check=True)
    stores.cli("plugin", "remove")
    assert stores.files(home) == before

    (home / "plugins" / "hermes-dedup").mkdir()
    (home / "plugins" / "hermes-dedup" / "theirs.py").touch()
    for verb in ("install", "remove"):
        assert "did not install" in stores.cli("plugin", verb, expect=1).stderr


@pytest.mark.parametrize("with_store", [False, True])
def test_the_leftover_folder_gets_no_plugin_and_loses_one_that_it_has(damaged, folder, with_store):
    leftover = damaged.parent / "profiles" / "default"
    (leftover / "pairing").mkdir(parents=True)
    if with_store:
        stores.create(leftover)
    assert cli("plugin", "install").stdout.count("plugins enable") == 1
    assert not (leftover / "plugins").exists()

    shutil.copytree(folder, leftover / "plugins" / "hermes-dedup")
    cli("status", "--check")
    cli("plugin", "remove")
    assert list((leftover / "plugins").iterdir()) == []
