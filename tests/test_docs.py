"""The docs name everything that exists, and their examples run."""

import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import hermes_dedup
from hermes_dedup import repair, results
from hermes_dedup.cli.app import cli
from hermes_dedup.kinds import Kind
from tests.support import hermes, script, stores

shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def page(name):
    return (hermes.ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def undocumented(names, text):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` (]", text)]


def test_every_command_and_option():
    options = {
        opt for command in cli.commands.values() for p in command.params for opt in p.opts if "--" in opt
    }
    assert (
        undocumented([*options, *(f"hermes-dedup {name}" for name in cli.commands)], page("commands")) == []
    )


def test_every_json_field_and_error_code():
    names = {field.name for kind in vars(results).values() if is_dataclass(kind) for field in fields(kind)}
    source = "".join(
        file.read_text(encoding="utf-8") for file in (hermes.ROOT / "hermes_dedup").rglob("*.py")
    )
    codes = set(re.findall(r'(?:DedupError|StoreInUse|StoreMissing)\(\s*"(\w+)"', source))
    assert "damaged" in codes
    assert undocumented(names | codes, page("json")) == []


def test_every_kind_and_public_name():
    assert undocumented(Kind, page("duplicates")) == []
    assert undocumented(hermes_dedup.__all__, page("python-api")) == []


def test_the_json_example_has_the_real_shape():
    example, real = json.loads(*blocks(page("json"), "json")), stores.cli_json("upgrade", expect=1)
    for shape in (lambda d: d, lambda d: d["stores"][0], lambda d: d["stores"][0]["error"]):
        assert list(shape(example)) == list(shape(real))


def test_the_readme_shows_what_the_demo_prints():
    [shown] = blocks((hermes.ROOT / "README.md").read_text(encoding="utf-8"), "text")
    printed = (line.split() for line in stores.cli("demo").stdout.splitlines())
    assert [line for line in shown.splitlines() if line.split() not in printed] == []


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


def test_the_systemd_command(run, store, tmp_path):
    command = re.search(r"ExecStartPre=-%h/.local/bin/(.*)", page("deployment"))[1]
    assert "Removed 9" in run(*(word.replace("%h", str(tmp_path)) for word in shlex.split(command)))


@shell
def test_monitoring_and_restoring_a_backup(run, store):
    original = stores.state(store)
    assert run("sh", "-c", recipe("--check")).startswith("WARNING")
    backup = repair(store).backup
    assert run("sh", "-c", recipe("--check")) == "OK\n"

    stores.crash(store, "DELETE FROM messages")
    run("sh", "-c", recipe("BACKUP"), STORE=str(store), BACKUP=str(backup))

    assert stores.state(store) == original


@pytest.mark.skipif(sys.platform != "linux", reason="needs a recent bash")
def test_bash_completion(run):
    press_tab = (
        "COMP_WORDS=(hermes-dedup rep); COMP_CWORD=1; _hermes_dedup_completion hermes-dedup; echo $COMPREPLY"
    )
    assert run("bash", "-c", recipe("COMPLETE") + press_tab) == "repair\n"
