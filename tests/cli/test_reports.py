"""The questions that people bring: why is it so big, is it still happening, and what did I gain?"""

import json
import re
import sqlite3
import sys
import time

import pytest

import hermes_dedup
from hermes_dedup import repair, restore, scan
from hermes_dedup.cli.reports import words
from hermes_dedup.store.file.locate import hermes_home
from tests.support import script, stores
from tests.support.stores import cli, cli_json

DAY = 86_400
TURNS = "@10.5: U a\n2: A 1\n@20.5: U b\n2: A 2\n"
CLONE = TURNS


def follow(output, label):
    """Runs the command that a report prints after this label."""
    line = re.findall(rf"{label} ?hermes-dedup (.*)", output)[-1]
    return cli(*stores.pasted(line))


@pytest.mark.parametrize(
    ("text", "day"),
    [
        (f"{script.PAIR}{90 * DAY}: U later\n2: A Yes.", 0),
        (f"{TURNS}{CLONE}@{30 * DAY}.5: U c\n2: A 3\n{60 * DAY}: U d", 30),
        (f"{TURNS}@{30 * DAY}.5: U c\n{CLONE}@{30 * DAY + 9}.5: A 3\n{60 * DAY}: U d", 30),
    ],
    ids=["an old copy in a living chat", "a clone before its turn", "a clone within its turn"],
)
def test_a_kind_is_dated_by_when_its_newest_copy_was_written(tmp_path, text, day):
    [kind] = scan(stores.create(tmp_path, s=text)).kinds
    assert kind.newest[:10] == {0: "2026-05-28", 30: "2026-06-27"}[day]
    assert ("No fix is known" if kind.kind == "clone" else "Fixed in Hermes") in cli("scan", tmp_path).stdout


@pytest.mark.parametrize(("layout", "older"), [("schema14", True), ("schema22", False)])
def test_an_update_is_advised_only_if_hermes_is_older_than_the_fix(damaged, layout, older):
    assert "last 14 days" not in cli("scan").stdout
    recent = f"@{time.time() - script.EPOCH}: U hi\n2: U#1 hi, a hello"
    stores.create(damaged.parent / "profiles" / "work", layout, w=recent)
    report = cli("scan").stdout
    assert re.search(r"pair.*\n.* in work. Fixed in", report)
    assert ("older than the fix: update it" in report, "plugin" in report) == (older, False)


def test_for_clones_it_names_the_plugin(tmp_path):
    turns = "".join(f"@{time.time() - script.EPOCH - 99 + n}: U {n}\n0.5: A {n}\n" for n in (0, 9))
    report = cli("scan", stores.create(tmp_path, s=turns * 2)).stdout
    assert ("plugin install" in report, "update" in report) == (True, False)


def test_with_nothing_to_do_it_takes_six_lines(crowded):
    cli("repair", "--reclaim")
    cli("undo", "--row", "14", "-p", "work")
    report = cli("scan").stdout
    assert (len(report.splitlines()), report.endswith("Nothing to do.\n")) == (6, True)
    assert all(words in cli("scan", "-v").stdout for words in ("Where the", "triple: "))


def test_no_report_denies_the_copies_that_it_names(tmp_path):
    store = stores.create(tmp_path / "home", s=script.PAIR)
    stores.run_script(store, "CREATE TABLE pins (m REFERENCES messages); INSERT INTO pins VALUES (1)")
    assert cli("scan").stdout.startswith("Found nothing to remove.")
    assert "Nothing removed." in cli("repair").stdout
    stores.write(store, f"@10.5: U old {ARCHIVED}\n2: A 1 {ARCHIVED}\n" * 2, "old")
    assert re.fullmatch(r"Found 2 archived copies(?s:.*)Next: hermes-dedup reclaim .*\n", cli("scan").stdout)


def test_printed_commands_name_the_home_unless_it_is_the_usual_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", "")
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    stores.create(hermes_home() / "profiles" / "work", s=script.PAIR)
    assert cli("scan").stdout.endswith("Next: hermes-dedup repair\n")
    assert cli("repair").stdout.endswith("To reverse it: hermes-dedup undo --run 1 -p work\n")
    monkeypatch.setenv("HERMES_HOME", str(hermes_home()))
    assert cli("backups").stdout.endswith(f"{words.command('backups', '--keep', 0, hermes_home())}\n")


def test_a_large_clean_store_is_told_where_its_space_is(tmp_path, monkeypatch):
    monkeypatch.setattr("hermes_dedup.cli.reports.diagnosis._LARGE", 500_000)
    job = f"30: U go\n2: C ls, T {'lorem ipsum ' * 30_000}"
    store = stores.create(tmp_path / "home" / "profiles" / "work", chat="30: U hi", job=job)
    stores.run_script(store, "UPDATE sessions SET source = 'cron' WHERE id = 'job'; VACUUM")
    report = cli("scan").stdout
    assert report.startswith("Found no copies.")
    assert re.search(
        r"search indexes .*#{8,}\n(?s:.*)Tool output.*\n +By source: cron .*\n.*chat: job", report
    )
    assert report.endswith("hermes -p work sessions prune --dry-run\n")

    stores.sql(store, "UPDATE schema_version SET version = 23")
    assert re.search(r"Stop Hermes.*hermes -p work sessions optimize-storage\n$", cli("scan").stdout)
    stores.sql(store, "DELETE FROM sessions WHERE id = 'job'")
    assert (scan(store).orphan_bytes > 0.9 * scan(store).size_bytes, list(scan(store).by_source)) == (
        True,
        ["cli"],
    )
    assert "Rows whose chat no longer exists" in cli("scan").stdout
    stores.sql(store, "UPDATE sessions SET system_prompt = zeroblob(2000000)")
    assert "are the table sessions" in cli("scan").stdout


ARCHIVED = "{active=0} {compacted=1}"


def test_a_schema_that_is_newer_than_we_know_is_named(damaged):
    for version in (33, 34):
        stores.sql(damaged, "UPDATE schema_version SET version = ?", version)
        for command in ("scan", "status", "repair"):
            assert ("newer than 33" in cli(command).stdout) == (version > 33)


def test_a_redacted_report_keeps_every_fact_that_is_not_private(damaged):
    stores.sql(damaged, "CREATE TABLE _litestream_seq (id, seq)")
    whole, redacted = (cli_json("scan", *more)["stores"][0]["result"] for more in ([], ["--redact"]))
    assert {name for name in whole if whole[name] != redacted[name]} == {
        "path",
        "sessions",
        "largest",
        "by_source",
        "other_tables",
    }
    assert redacted["replicated"]


def test_a_dry_run_names_the_chats_that_lose_most(crowded):
    stores.write(crowded / "profiles" / "work" / "state.db", script.DAMAGE * 2, "worst")
    assert re.search(r"lose most:\n +worst .* in work", cli("repair", "--dry-run").stdout)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_redacted_report_names_nothing(tmp_path, options):
    home = tmp_path / "secret-home"
    store = stores.create(home / "profiles" / "secret-profile", secret_id=script.DAMAGE)
    stores.sql(store, "UPDATE sessions SET title = 'secret title', source = 'secret-source'")
    stores.run_script(store, "CREATE TABLE secrets (m REFERENCES messages); INSERT INTO secrets VALUES (14)")
    (home / "state.db").write_text("no store " * 99)
    for more, code in (([], 1), (["--session", "secret name"], 1), (["-p", "secret"], 2), (["--secret"], 2)):
        with stores.connect(store):
            done = cli("scan", "--redact", home, *options, *more, expect=code)
        assert "secret" not in done.stdout + done.stderr
    report = cli("scan", "--redact", store, *options).stdout
    for fact in ("triple", "2026-05-2", hermes_dedup.__version__, sqlite3.sqlite_version, "22"):
        assert fact in report
    assert not options or json.loads(report)["stores"][0]["result"]["duplicates"] == 8


def test_every_report_fits_a_screen(crowded):
    for line in (
        "scan",
        "repair --dry-run -p work",
        "repair --reclaim",
        "status",
        "undo --list",
        "backups",
        "undo -p work",
    ):
        assert len(cli(*line.split()).stdout.splitlines()) <= 24, line


def test_show_prints_the_command_for_one_doubtful_row(tmp_path):
    store = stores.create(
        tmp_path / "my home", s="30: U a\n6: U a\n2: A 1\n30: U b\n6: U b\n2: A 2", other=script.PAIR
    )
    follow(cli("show", "s", store).stdout.split("Or merge")[0], " ")
    assert list(stores.rows(store)) == [1, 3, 4, 5, 6, 7, 8, 9]
    for row in (1, 99):
        assert (
            cli_json("repair", "--row", row, store, expect=1)["stores"][0]["error"]["code"] == "not_doubtful"
        )


def test_numbers_of_rows_and_runs_need_one_store(crowded):
    assert "Name one store" in cli("repair", "--row", "18", expect=2).stderr
    cli("repair", "-p", "work")
    assert "Undid run 1" in cli("undo", "--run", "1", "--dry-run").stdout.replace("Would undo", "Undid")
    cli("repair")
    assert "Name one store" in cli("undo", "--run", "1", expect=2).stderr


def test_the_printed_way_back_reverses_its_own_run(tmp_path):
    store = stores.create(tmp_path / "my home", a=script.PAIR, b=script.DAMAGE)
    first = cli("repair", "--session", "a", store).stdout
    cli("repair", store)
    assert "Restored 1 row" in follow(first, "To reverse it:").stdout


def test_backups_are_listed_and_deleted_but_those_before_a_restore_only_on_request(damaged):
    first = repair(damaged).backup
    precious = restore(first).backup
    report = cli("repair", "--reclaim").stdout
    listed = cli_json("backups")["stores"][0]["result"]["backups"]
    assert [(b["run"], b["before_restore"], b["size_bytes"] > 0) for b in listed] == [
        (None, False, True),
        (None, True, True),
        (3, False, True),
    ]
    assert "Would delete 1 backup" in cli("backups", "--keep", "1", "--dry-run").stdout
    assert len(stores.backups(damaged)) == 3
    with stores.connect(damaged):
        assert "--before-restore" in follow(report, "free it:").stdout
    assert stores.backups(damaged) == [precious]
    damaged.rename(damaged.with_name("away"))
    assert str(precious) in cli("backups").stdout
    damaged.with_name("away").rename(damaged)
    cli("backups", "--keep", "0", "--before-restore")
    assert stores.backups(damaged) == []


def test_a_mistyped_home_is_mentioned_even_when_quiet(tmp_path):
    assert cli("upgrade", "--missing-ok", "--quiet", tmp_path).stderr == ""
    for typed in ("hmoe", "hmoe/state.db"):
        done = cli("repair", "--incremental", "--served", "--missing-ok", "--quiet", tmp_path / typed)
        assert (done.stdout, f"no folder {tmp_path / 'hmoe'}." in done.stderr) == ("", True)


def test_under_sudo_the_invoking_users_home_is_named(tmp_path, monkeypatch):
    stores.create(tmp_path / "ada" / ".hermes")
    monkeypatch.setenv("SUDO_USER", "ada")
    monkeypatch.setattr("os.path.expanduser", lambda path: str(path).replace("~", f"{tmp_path}/"))
    for command in ("scan", "scan -p work", "plugin install"):
        assert f"pass {tmp_path / 'ada' / '.hermes'}." in cli(*command.split(), expect=1).stderr


def test_commands_are_quoted_for_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    typed = words.command("undo", "--run", 2, r"C:\a\state.db", r"C:\R&D\state.db", "C:\\My home\\")
    assert typed == r'hermes-dedup undo --run 2 C:\a\state.db "C:\R&D\state.db" "C:\My home\\"'
