"""What the commands show and ask on a real terminal."""

import os
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from tests.cases import CASES
from tests.support import script, stores
from tests.support.stores import cli

HOSTILE = "[/INST] [bold]\x1b[31mred\x1b]0;title\x07 \u202eevil\x9b2J\rover"
# Whether the progress bar appears must not depend on how busy the machine is.
PROGRAM = "from hermes_dedup.cli import main, terminal; terminal._SHOW_PROGRESS_AFTER = {}; main()"


def on_terminal(*arguments, columns=80, typed="", expect=0, bar_after=3600, **environment):
    """What the command writes to a real terminal."""
    termios = pytest.importorskip("termios", reason="wine has no real console")
    import pty

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    os.write(screen, typed.encode())
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command = [sys.executable, "-c", PROGRAM.format(bar_after), *arguments]
    process = subprocess.Popen(command, env=os.environ | {"TERM": "xterm"} | environment, **streams)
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


def test_the_progress_bar_is_erased_before_the_report(damaged):
    bar, report = on_terminal("scan", bar_after=0).rsplit("\x1b[2K", 1)  # erases a line
    assert "%" in bar
    assert report == on_terminal("scan")


@pytest.mark.parametrize("command", ["scan", "show s", "upgrade", "upgrade --json"])
def test_an_ascii_terminal(tmp_path, command):
    store = stores.create(tmp_path / "会话", s=script.PAIR.replace("hi", "你好🙂"))
    output = on_terminal(*command.split(), store, PYTHONIOENCODING="ascii")
    assert output.isascii()
    assert "\\u4f1a" in output


def test_status_breaks_no_word_on_a_narrow_terminal(crowded):
    cli("repair"), cli("upgrade", "--time-limit", "0", expect=1)
    narrow = re.sub(r"\x1b\[[\d;]*m", "", on_terminal("status", columns=45))
    assert narrow.split() == cli("status").stdout.split()
    assert [line for line in narrow.splitlines() if len(line) > 45 and line != str(crowded)] == []


@pytest.mark.parametrize(("typed", "code", "rows"), [("n\n", 1, 108), ("y\n", 0, 216)])
def test_on_a_terminal_an_undo_of_several_stores_asks(crowded, typed, code, rows):
    cli("repair")
    asked = on_terminal("undo", typed=typed, expect=code)
    assert str(crowded / "profiles" / "work" / "state.db") in asked
    assert len(stores.rows(crowded / "state.db")) == rows
    assert code == 0 or "?" not in on_terminal("undo", "--yes")


def plain_lines(output):
    return re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()


def test_a_scan_of_three_profiles_fits_a_screen_and_v_adds_the_rest(crowded):
    for name, (_, text) in CASES.items():
        stores.write(crowded / "state.db", text, name)
    with stores.connect(crowded / "state.db"):
        lines = plain_lines(on_terminal("scan"))
    assert sum(-(-len(line) // 80) for line in lines) < 24
    assert [line[:5] for line in (lines[0], *lines[-2:])] == ["Found", "Next:", "Then:"]
    assert re.search("Chats with the most(?s:.*)Where the", on_terminal("scan", "-v"))


@pytest.mark.parametrize("what", [["s"], ["--run", "1", "--full"]])
def test_show_is_readable_at_45_columns(tmp_path, what):
    text = "What will the weather be in Lisbon?"
    store = stores.create(tmp_path / "home", s=script.DAMAGE.replace("weather?", text))
    cli("repair")
    lines = plain_lines(on_terminal("show", *what, columns=45))
    assert any(text in line for line in lines)
    assert [line for line in lines if len(line) > 45 and str(store) not in line] == []


def test_review_asks_on_a_terminal_and_prints_hostile_text_inert(tmp_path):
    store = stores.create(tmp_path / "home", s=script.history(4, 3))
    stores.sql(store, "UPDATE sessions SET title = ?", HOSTILE)
    stores.sql(store, "UPDATE messages SET content = ? WHERE content = 'question 0'", HOSTILE)
    output = on_terminal("review", typed="v\ny\n", NO_COLOR="1")
    assert re.sub(r"\x1b\[[012]m|\r\n", "", output).isprintable()
    assert ("1 of 1." in output, len(stores.said(store))) == (True, 8)
