"""The plugin, in the real `hermes` command of 0.19.0."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hermes_dedup import plugin, scan, status
from tests.support import hermes, script, stores

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="stops the gateway with a signal")

QUIET = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "model_catalog": {"enabled": False},
}


@pytest.fixture
def home(damaged):
    """With the profile `work`, and the plugin installed and enabled in both."""
    work = stores.create(damaged.parent / "profiles" / "work", "0.19.0", s=script.PAIR)
    stores.cli("plugin", "install")
    for folder in (damaged.parent, work.parent):
        configure(folder)
    return damaged.parent


def configure(folder, **more):
    (folder / "config.yaml").write_text(json.dumps(QUIET | {"plugins": {"enabled": ["hermes-dedup"]}} | more))


def start(home, *arguments):
    launcher = Path(hermes.__file__).with_name("launcher.py")
    return subprocess.Popen(
        [sys.executable, "-S", launcher, *arguments],
        env=hermes.environment("0.19.0", home, gateway=True),
        cwd=home,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def command(home, *arguments):
    process = start(home, *arguments)
    return process.communicate(timeout=120)[0], process.returncode


def run_gateway(home, *before, own=None, meanwhile=lambda: None):
    """Until it says that it is running."""
    state, process = (own or home) / "gateway_state.json", start(home, *before, "gateway", "run")
    state.unlink(missing_ok=True)
    try:
        deadline = time.monotonic() + 120
        while not (state.exists() and '"running"' in state.read_text()):
            assert process.poll() is None, process.communicate()[0]
            assert time.monotonic() < deadline
            time.sleep(0.1)
        meanwhile()
    finally:
        process.kill()
        process.communicate()


def duplicates(home):
    return [scan(folder).duplicates for folder in (home, home / "profiles" / "work")]


def test_each_gateway_repairs_its_own_store_before_it_opens_it(home):
    def refused():
        assert "hermes gateway stop" in stores.cli("repair", "-p", "default", expect=4).stderr
        assert "Hermes seems to be running" in stores.cli("scan", "-p", "default").stdout

    run_gateway(home, meanwhile=refused)
    assert duplicates(home) == [0, 1]
    run_gateway(home, "-p", "work", own=home / "profiles" / "work")
    assert duplicates(home) == [0, 0]
    assert status(home / "profiles" / "work").last_run.outcome == "1 removed, migrated"


def test_a_gateway_for_all_profiles_repairs_them_all(home):
    configure(home, gateway={"multiplex_profiles": True})
    run_gateway(home)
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
    run_gateway(home)
    assert command(home, "dedup", "scan")[1] == 1


def test_a_run_that_hangs_is_killed(monkeypatch):
    deaf = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"
    children, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: children.append(popen(*a, **k)) or children[0])
    monkeypatch.setattr(plugin, "_command", lambda: [sys.executable, "-c", deaf])
    monkeypatch.setattr(plugin, "_TERMINATE_AFTER", 1)
    plugin._upgrade()
    assert children[0].wait(60) < 0


@pytest.mark.parametrize(
    ("line", "starts"),
    [
        ("gateway run --replace", True),
        ("--yolo gateway", True),
        ("gateway restart", False),
        ("gateway status", False),
        ("-z gateway", False),
        ("chat -q gateway run", False),
    ],
)
def test_only_a_starting_gateway_counts(line, starts):
    assert plugin._starts_gateway(line.split()) == starts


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
