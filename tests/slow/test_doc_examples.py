"""The examples and recipes of the docs run."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_dedup import repair
from tests.cli.test_docs import blocks, page
from tests.support import script, stores

shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


@pytest.fixture
def run(tmp_path):
    """Runs a command as a user whose home is `tmp_path`, with hermes-dedup on the path."""
    environment = {name: value for name, value in os.environ.items() if name != "HERMES_HOME"}
    environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(tmp_path))
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    return lambda *command, **more: subprocess.check_output(
        command, cwd=tmp_path, env=environment | more, text=True
    )


@pytest.fixture
def store(tmp_path):
    return stores.create(tmp_path / ".hermes", s=script.DAMAGE)


def recipe(word):
    [found] = [block for block in blocks(page("deployment"), "sh") if word in block]
    return found


def test_the_python_examples(run, store, tmp_path):
    stores.create(tmp_path / "scratch")
    assert [run(sys.executable, "-c", code) for code in blocks(page("python-api"), "python")] == [
        "16 7\n",
        "True\n",
    ]


@shell
def test_the_entrypoint_starts_hermes_whatever_the_store(run, tmp_path):
    def start():
        entrypoint = recipe("exec").replace("--wait 10", "--wait 1")
        output = run("sh", "-c", entrypoint, "entrypoint", "echo", "started", HERMES_HOME=str(tmp_path))
        assert output.endswith("started\n")
        return output

    assert "no store here yet" in start()
    store = stores.create(tmp_path, s=script.DAMAGE)
    with stores.connect(store):
        assert "Removed" not in start()
    assert "Removed 9" in start()


@pytest.mark.parametrize("home", ["%h", "/home/hermes"])
def test_the_systemd_commands(run, store, tmp_path, home):
    command = re.search(rf"ExecStartPre=-{home}/.local/bin/(.*)", page("deployment"))[1]
    assert "9 removed" in run(*(word.replace(home, str(tmp_path)) for word in shlex.split(command)))


@shell
def test_monitoring(run, store):
    assert run("sh", "-c", recipe("--check")).startswith("WARNING")
    repair(store)
    assert run("sh", "-c", recipe("--check")) == "OK\n"


@shell
def test_the_cron_lines_speak_only_when_there_is_something_to_say(run, store, tmp_path):
    folder = tmp_path / ".local" / "bin"
    folder.mkdir(parents=True)
    (folder / "hermes-dedup").symlink_to(Path(sys.executable).with_name("hermes-dedup"))
    (folder / "hermes").symlink_to(shutil.which("true"))
    lines = [line.split(maxsplit=5)[5] for line in blocks(page("deployment"), "crontab")[0].splitlines()]
    scanned, repaired = (run("sh", "-c", line, PATH="/usr/bin:/bin") for line in lines)
    assert scanned == f"{store}: 9 duplicates\n"
    assert repaired.startswith(f"{store}: 9 removed")
    assert [run("sh", "-c", line, PATH="/usr/bin:/bin") for line in lines] == ["", ""]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a recent bash")
def test_bash_completion(run):
    press_tab = (
        "COMP_WORDS=(hermes-dedup rep); COMP_CWORD=1; _hermes_dedup_completion hermes-dedup; echo $COMPREPLY"
    )
    assert run("bash", "-c", recipe("COMPLETE") + press_tab) == "repair\n"
