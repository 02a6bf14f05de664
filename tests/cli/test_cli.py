"""The command line, run as a user runs it."""

import os
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

import hermes_dedup
from tests.support import script, stores
from tests.support.stores import cli, cli_json

HOSTILE = "[/INST] [bold]\x1b[31mred\x1b]0;title\x07 \u202eevil\x9b2J\rover"


def on_terminal(*arguments, columns=80, typed="", expect=0, **environment):
    """What the command writes to a real terminal."""
    termios = pytest.importorskip("termios", reason="wine has no real console")
    import pty

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    os.write(screen, typed.encode())
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(
        [*stores.CLI, *arguments], env=os.environ | {"TERM": "xterm"} | environment, **streams
    )
    os.close(terminal)
    output = b""
    try:
        while chunk := os.read(screen, 65536):
            output += chunk
    except OSError:  # how Linux says that the other end has closed
        pass
    os.close(screen)
    assert process.wait() == expect, output
    return output.decode()


def test_scan_names_the_damage_and_a_next_command_that_works(damaged):
    output = cli("scan").stdout
    assert output.startswith("Found 9 duplicate rows.")
    for words in ("16 rows", "15 rows for 6 messages, 2.5x", "hermes-agent#860", "Fixed in Hermes 0.17.0"):
        assert words in output
    step = stores.pasted(output.splitlines()[-1].removeprefix("Next: hermes-dedup "))
    assert "Would remove 9" in cli(*step, "--dry-run").stdout
    assert "Removed 9" in cli(*step).stdout


def test_check_fails_on_duplicates_but_not_on_doubtful_or_undone_rows(damaged):
    stores.write(damaged, "30: U hi\n6: U hi", "resend")
    cli("scan", "--check", expect=3)
    assert str(damaged.parent / "backups") in cli("repair").stdout
    assert "Doubtful, and left alone: 1 row" in cli("scan", "--check").stdout
    assert "Restored 9 rows" in cli("undo").stdout
    assert re.search(r"Run 1: repair, .*, undone\n +Removed 9 rows", cli("undo", "--list").stdout)
    assert "9 rows that `undo` put back" in cli("scan", "--check").stdout
    assert "Removed 1 " in cli("repair", "--session", "res", "--include-doubtful").stdout
    assert "undo history (2 runs)" in cli("downgrade").stdout


def test_many_stores_one_summary_and_the_worst_exit_code(damaged, tmp_path):
    home = damaged.parent
    work = stores.create(home / "profiles" / "work", s=script.PAIR)
    broken = stores.create(home / "profiles" / "broken")
    broken.write_text("not a database " * 99)
    (home / "profiles" / "unused").mkdir()
    os.link(work, tmp_path / "alias.db")

    done = cli("scan", expect=1)
    assert done.stdout.startswith("Found 10 duplicate rows in 2 stores. 1 other store could not be read.")
    assert re.search(r"default .* 9 .*\n +work .* 1 ", done.stdout)
    assert str(broken) in done.stderr
    report = cli_json("upgrade", home, tmp_path / "alias.db", damaged, expect=1)

    outcomes = [(store["path"], store["status"]) for store in report["stores"]]
    assert outcomes == [(str(damaged), "ok"), (str(broken), "failed"), (str(work), "ok")]
    assert (report["version"], report["exit_code"], report["stores"][1]["error"]["code"]) == (
        1,
        1,
        "not_sqlite",
    )


def test_a_missing_store_is_never_created(tmp_path):
    assert str(tmp_path / "home") in cli("upgrade", expect=1).stderr
    assert cli_json("upgrade", "--missing-ok", tmp_path)["stores"][0]["status"] == "missing"
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "arguments",
    [
        "repair --include-doubtful",
        "scan --nope",
        "upgrade --wait nan",
        "show",
        "repair --backup-dir --dry-run",
        "repair --incremental --vacuum",
        "backups --before-restore",
    ],
)
def test_usage_errors_are_json_too(arguments):
    assert cli_json(*arguments.split(), expect=2)["error"]["code"] == "usage"


def test_sessions_are_found_by_prefix_in_any_profile(damaged):
    stores.create(damaged.parent / "profiles" / "work", abc1=script.PAIR, abc2=script.PAIR)
    [store] = cli_json("show", "abc1")["stores"]
    first = store["result"]["rows"][0]
    assert (first["verdict"], first["copy_of"]) == ("goes", 2)
    assert first["evidence"] == "same text 4.8 s later, no reply between, carries the platform id"
    assert cli_json("show", "abc", expect=1)["error"]["code"] == "ambiguous_session"
    assert cli_json("repair", "--session", "", expect=1)["error"]["code"] == "unknown_session"


def test_show_folds_clean_stretches(tmp_path):
    stores.create(tmp_path / "home", s="".join(f"30: U q{n}\n2: A a{n}\n" for n in range(20)) + script.PAIR)
    output = cli("show", "s").stdout
    assert "... 34 rows without duplicates ..." in output
    assert "q10" not in output


def test_hostile_text_is_inert_and_cjk_lines_up(tmp_path):
    texts = (HOSTILE, "帮我记一下" * 20, "短", "plain")
    rows = [cells for n, text in enumerate(texts) for _, cells in script.parse(f"30: U x\n2: U#{n} x")]
    stores.insert(
        stores.create(tmp_path / "home"),
        [r | {"content": texts[n // 2]} for n, r in enumerate(rows)],
        HOSTILE,
    )

    shown = on_terminal("show", "[/INST]", NO_COLOR="1")
    for output in (shown, on_terminal("scan", NO_COLOR="1"), cli("repair", "--dry-run").stdout):
        plain = re.sub(r"\x1b\[[012]m", "", output).replace("\r\n", "\n")  # bold and dim are not colours
        assert plain.replace("\n", "").isprintable()
        assert "[/INST]" in plain
    lines = [line for line in re.sub(r"\x1b\[[012]m", "", shown).splitlines() if "copy of" in line]
    assert len(lines) == 4
    assert len({cell_len(line) for line in lines}) == 1
    assert cell_len(lines[0]) <= 80


def test_colour_on_a_terminal_only(damaged):
    assert "\x1b[31m" in on_terminal("show", "s")
    piped = cli("show", "s")
    assert "\x1b" not in piped.stdout + piped.stderr


@pytest.mark.parametrize("command", ["scan", "show s", "upgrade", "upgrade --json"])
def test_an_ascii_terminal(tmp_path, command):
    store = stores.create(tmp_path / "会话", s=script.PAIR.replace("hi", "你好🙂"))
    output = on_terminal(*command.split(), store, PYTHONIOENCODING="ascii")
    assert output.isascii()
    assert "\\u4f1a" in output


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


@pytest.mark.parametrize(
    "name", ["a b", "100%41 %(x)s", "#1", "what?mode=rwc", "[red]x[/]", "会话", "~", "~nobody"]
)
def test_odd_paths(tmp_path, name):
    if sys.platform == "win32" and "?" in name:
        pytest.skip("Windows forbids this name")
    store = stores.create(tmp_path / name, s=script.PAIR)
    assert str(store) in cli("upgrade", name, "--backup-dir", name, cwd=tmp_path).stdout
    assert len(stores.rows(store)) == 2
    assert len(list(store.parent.glob("*.db"))) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="wine cannot make symlinks")
def test_a_tilde_that_no_shell_expanded_and_a_symlink(damaged, tmp_path):
    (tmp_path / "link.db").symlink_to(damaged)
    cli("repair", "~/link.db", env=os.environ | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)})
    assert (tmp_path / "link.db").is_symlink()
    assert len(stores.rows(damaged)) == 7


TRANSCRIPT = '{"role": "session_meta"}\n{"role": "user"}\n{"role": "assistant"}\n'


@pytest.mark.parametrize(
    ("content", "count"),
    [
        (TRANSCRIPT.encode(), 2),
        (TRANSCRIPT.replace("\n", "\r\n\r\n").encode(), 2),
        (TRANSCRIPT.encode("utf-16"), None),
        (TRANSCRIPT.encode("utf-8-sig") + b'[1]\n{"role": "us\xff', 2),
        (b"\x00\xff" * 99, None),
    ],
)
def test_the_transcript_is_a_cross_check_that_never_fails(damaged, content, count):
    transcript = damaged.parent / "sessions" / "s.jsonl"
    transcript.parent.mkdir()
    transcript.write_bytes(content)
    assert ("JSONL" in cli("scan").stdout) == bool(count)
    assert hermes_dedup.repair(damaged).sessions[0].transcript_messages == count
    assert transcript.read_bytes() == content


def test_scan_explains_archived_copies_and_repair_leaves_them(tmp_path):
    archived = "@10.5: U abc {active=0} {compacted=1}\n2: A 1 {active=0} {compacted=1}\n"
    store = stores.create(tmp_path / "home", s=archived * 2 + "30: U undone {active=0}\n30: U abc")
    assert "Found 2 archived copies" in cli("scan", "--check").stdout
    assert hermes_dedup.repair(store).removed == 0


def test_an_internal_error_names_our_line_and_no_text(damaged):
    program = """
from hermes_dedup import cli
from hermes_dedup.planning import live
live.plan_session = lambda live, *_, **__: {}[live[0].content]
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", program, "scan"], capture_output=True, text=True)
    assert re.search(r"KeyError at hermes_dedup/planning/live\.py:\d+", done.stderr)
    assert "weather" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("folder", "variables"),
    [(".hermes-dev", {"HERMES_DATA_DIR_SUFFIX": "-dev"}), ("a/b", {"HERMES_HOME": " ~/$A/b ", "A": "a"})],
)
def test_the_home_is_found_as_hermes_finds_it(tmp_path, folder, variables):
    store = stores.create(tmp_path / (folder.lstrip(".") if sys.platform == "win32" else folder))
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path))
    environment = os.environ | homes | {"HERMES_HOME": ""} | variables
    assert cli_json("scan", env=environment)["stores"][0]["path"] == str(store)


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
