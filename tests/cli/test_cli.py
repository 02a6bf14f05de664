"""The command line, run as a user runs it."""

import os
import re
import sys

import pytest

import hermes_dedup
from tests.support import script, stores
from tests.support.stores import cli, cli_json


def test_scan_names_the_damage_and_a_next_command_that_works(damaged):
    output = cli("scan", "-v").stdout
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
    assert "Unclear, and left alone: 1 row" in cli("scan", "--check").stdout
    assert "Restored 9 rows" in cli("undo").stdout
    assert re.search(r"Run 1: repair by hand, .*, undone\n +Removed 9 rows", cli("undo", "--list").stdout)
    assert "You have put back 9 rows" in cli("scan", "--check").stdout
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
    assert "... 36 rows more ..." in output
    assert "q10" not in output
    assert "q10" in cli("show", "s", "--full").stdout


def test_show_says_why_equal_rows_are_real(tmp_path):
    stores.create(tmp_path / "home", s="".join(f"30: U#{n} ok\n2: A Done.\n" for n in range(9)))
    output = cli("show", "s").stdout
    assert "8 rows repeat earlier ones for real: each was sent under a platform id of its own" in output
    assert "8 rows repeat earlier ones for real: the model took its time" in output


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
    assert ("JSONL" in cli("scan", "-v").stdout) == bool(count)
    assert hermes_dedup.repair(damaged).sessions[0].transcript_messages == count
    assert transcript.read_bytes() == content


def test_scan_explains_archived_copies_and_repair_leaves_them(tmp_path):
    archived = "@10.5: U abc {active=0} {compacted=1}\n2: A 1 {active=0} {compacted=1}\n"
    store = stores.create(tmp_path / "home", s=archived * 2 + "30: U undone {active=0}\n30: U abc")
    assert "Found 2 archived copies" in cli("scan", "--check").stdout
    assert hermes_dedup.repair(store).removed == 0


@pytest.mark.parametrize(
    ("folder", "variables"),
    [(".hermes-dev", {"HERMES_DATA_DIR_SUFFIX": "-dev"}), ("a/b", {"HERMES_HOME": " ~/$A/b ", "A": "a"})],
)
def test_the_home_is_found_as_hermes_finds_it(tmp_path, folder, variables):
    store = stores.create(tmp_path / (folder.lstrip(".") if sys.platform == "win32" else folder))
    homes = dict.fromkeys(("HOME", "USERPROFILE", "LOCALAPPDATA"), str(tmp_path))
    environment = os.environ | homes | {"HERMES_HOME": ""} | variables
    assert cli_json("scan", env=environment)["stores"][0]["path"] == str(store)
