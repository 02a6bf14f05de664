"""The docs name everything that exists, and their examples run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import hermes_dedup
from hermes_dedup import ErrorCode, Status, repair, results
from hermes_dedup.kinds import Kind
from tests import reference
from tests.support import hermes, script, stores

shell = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")


def page(name):
    return (hermes.ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def undocumented(names, text):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[` (]", text)]


def test_the_reference_is_what_help_prints():
    assert page("reference").split() == reference.text().split(), "run `python -m tests.reference`"


def test_every_link_leads_somewhere():
    for file in (hermes.ROOT / "README.md", *hermes.ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", file.read_text(encoding="utf-8")):
            target = (file.parent / name if name else file).read_text(encoding="utf-8")
            headings = [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall(r"# (.*)", target)
            ]
            assert anchor in ("", *headings), (file.name, name, anchor)


def test_each_folder_of_store_imports_only_those_above_it():
    order = re.findall(r"`hermes_dedup/store/(\w+)/`", page("development"))
    assert len(order) == 5
    for place, folder in enumerate(order):
        for file in (hermes.ROOT / "hermes_dedup" / "store" / folder).glob("*.py"):
            imported = re.findall(r"from hermes_dedup\.store\.(\w+)", file.read_text(encoding="utf-8"))
            assert set(imported) <= set(order[: place + 1]), file


def test_every_json_field_and_error_code():
    names = {field.name for kind in vars(results).values() if is_dataclass(kind) for field in fields(kind)}
    assert undocumented([*names, *ErrorCode, *Status], page("json")) == []


def test_every_kind_and_public_name():
    assert undocumented(Kind, page("duplicates")) == []
    assert undocumented(hermes_dedup.__all__, page("python-api")) == []


def test_the_json_example_has_the_real_shape():
    example, real = json.loads(*blocks(page("json"), "json")), stores.cli_json("upgrade", expect=1)
    for shape in (lambda d: d, lambda d: d["stores"][0], lambda d: d["stores"][0]["error"]):
        assert list(shape(example)) == list(shape(real))


def test_the_readme_shows_what_the_demo_prints():
    [shown] = blocks((hermes.ROOT / "README.md").read_text(encoding="utf-8"), "text")
    shown, printed = (
        re.sub(r"20\d\d-\S+ \S+|[\d.]+ kB", "", text) for text in (shown, stores.cli("demo").stdout)
    )
    words = iter(printed.split())
    assert [word for word in shown.split() if word not in words] == []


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
    assert "9 removed" in run(*(word.replace("%h", str(tmp_path)) for word in shlex.split(command)))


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
    assert [run("sh", "-c", line, PATH="/usr/bin:/bin") for line in lines] == [f"{store}: 9 duplicates\n", ""]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a recent bash")
def test_bash_completion(run):
    press_tab = (
        "COMP_WORDS=(hermes-dedup rep); COMP_CWORD=1; _hermes_dedup_completion hermes-dedup; echo $COMPREPLY"
    )
    assert run("bash", "-c", recipe("COMPLETE") + press_tab) == "repair\n"
