"""The recipe in docs/python-api.md, applied word for word to the real 0.19.0 gateway."""

import re
import shutil
import textwrap

import pytest

from hermes_dedup import repair, upgrade
from tests.support import hermes, stores

PAGE = (hermes.ROOT / "docs" / "python-api.md").read_text(encoding="utf-8")


def edit(file, pattern, replacement):
    text, found = re.subn(pattern, replacement, file.read_text(encoding="utf-8"), count=1, flags=re.DOTALL)
    assert found, pattern
    file.write_text(text, encoding="utf-8")


@pytest.fixture
def patched(tmp_path):
    folder = shutil.copytree(hermes.install("0.19.0"), tmp_path / "patched")
    parameter = re.search(r"the parameter `(.*?)`", PAGE)[1]
    ending = textwrap.indent(re.search(r"```py\n(.*?)```", PAGE, re.DOTALL)[1], " " * 8)
    method = r"(def append_message\(.*?)(\) -> int:.*?\n) {8}def .*?\n(?= {4}def )"
    edit(folder / "hermes_state.py", method, lambda found: found[1] + parameter + found[2] + ending)
    calls = re.findall(r"\| `(\S+\.py)` \| `(.*?)` \|", PAGE)
    assert len(calls) == 2
    for name, argument in calls:
        edit(folder / name, r"db\.append_message\(", rf"\g<0>{argument},")
    return folder


@pytest.fixture
def store(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home" / "state.db"


def texts(store):
    return [text for _, text, _ in stores.said(store, *stores.rows(store, "sessions"))]


def test_nothing_is_lost_on_a_new_install_or_after_failed_turns(store, patched):
    sent = ["hello", "refuse a", "x", "refuse b", "y", "continue"]
    hermes.chat("0.19.0", store.parent, *sent, patched=patched)
    upgrade(store)
    hermes.chat("0.19.0", store.parent, "continue", "continue", patched=patched)

    turns = ([t] if t.startswith("refuse") else [t, f"re: {t}"] for t in [*sent, "continue", "continue"])
    assert texts(store) == [text for turn in turns for text in turn]
    stores.assert_keyed(store)
    stores.assert_sound(store)


def test_a_gateway_that_stores_each_turn_again_leaves_one_row_with_the_platform_id(store, patched):
    edit(patched / "gateway" / "session.py", r" or skip_db:", ":")
    hermes.chat("0.19.0", store.parent, "before", patched=patched)
    assert texts(store) == ["before", "re: before"] * 2
    upgrade(store)
    known = texts(store)
    assert known == ["before", "re: before"]

    hermes.chat("0.19.0", store.parent, "ok", "ok", patched=patched)

    assert texts(store) == known + ["ok", "re: ok"] * 2
    assert stores.sql(store, "SELECT count(platform_message_id) FROM messages WHERE content = 'ok'") == [(2,)]


def test_a_history_that_the_flush_stores_again_under_new_positions_is_found(store, patched):
    hermes.chat("0.19.0", store.parent, "one", "two", patched=patched)
    upgrade(store)
    edit(patched / "run_agent.py", r"if id\(msg\) in history_ids or id\(msg\) in seed_ids:", "if False:")
    hermes.chat("0.19.0", store.parent, "three", patched=patched)
    assert texts(store).count("one") > 1
    stores.assert_keyed(store)

    repair(store)

    assert texts(store) == ["one", "re: one", "two", "re: two", "three", "re: three"]
