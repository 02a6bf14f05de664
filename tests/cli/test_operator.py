"""Living with many profiles: status, the record of runs, summaries, time limits, and what people type."""

import json
import os
import re
import shutil
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

import pytest

from hermes_dedup import Attempt, DedupError, WriteOptions, repair, status, upgrade
from hermes_dedup.cli.reports import words
from hermes_dedup.store.file import runlog
from tests.support import script, stores
from tests.support.stores import cli, cli_json

MINUTE = datetime(2026, 5, 28, 20, 27, tzinfo=UTC).astimezone()  # in which the scripted sessions end


@pytest.fixture
def home(damaged):
    stores.create(damaged.parent / "profiles" / "work", chat_7f3a=script.PAIR, chat_9c1d=script.PAIR)
    for number in range(6):
        stores.create(damaged.parent / "profiles" / f"clean{number}", s="30: U hi")
    stores.sql(work(damaged.parent), "UPDATE sessions SET title = 'Trip \x1b[31m' WHERE id = 'chat_7f3a'")
    return damaged.parent


def work(home):
    return home / "profiles" / "work" / "state.db"


def paths(*arguments, **how):
    return [store["path"] for store in cli_json(*arguments, **how)["stores"]]


def test_many_stores_lead_with_the_totals_and_fold_the_clean_ones(home):
    for command, first in (("scan", "Found 11 duplicate rows"), ("repair", "Removed 11 duplicate rows")):
        lines = cli(command).stdout.splitlines()
        assert lines[0] == f"{first} in 8 stores."
        assert [line.count("clean") for line in lines if "clean" in line] == [6]
    assert lines[-1] == f"To reverse it: {words.command('undo', home)}"


def test_quiet_prints_only_changes_and_errors(home):
    assert len(cli("repair", "--quiet").stdout.splitlines()) == 2
    for command in ("repair", "reclaim", "scan"):
        done = cli(command, "-q")
        assert done.stdout + done.stderr == ""
    stores.sql(work(home), "DELETE FROM messages_fts")
    assert "already out of step" in cli("upgrade", "--verify").stdout
    assert "already out of step" in cli("upgrade", "--verify", "-q").stderr
    work(home).write_text("scribble " * 99)
    assert "not an SQLite database" in cli("repair", "-q", expect=1).stderr


def test_status_follows_a_store_through_its_runs(home):
    first, *_, last = cli("status", "--check").stdout.splitlines()
    assert first.endswith("9 chats are waiting to be judged.")
    assert last.endswith(words.command("scan", home))
    cli("upgrade")
    cli("undo", "-p", "work")
    before = stores.files(home)

    output = cli("status", "--check").stdout

    assert stores.files(home) == before
    assert re.search(r"\ndefault: .*\n.*upgrade, ok.* Removed so far: 9 rows", output)
    assert re.search(r"\nwork: .*constraint.*\n.*undo, ok, just now.* Undone: 2 rows. 2 backups", output)
    with stores.connect(work(home)):
        cli("repair", "-p", "work", expect=4)
        cli("status", "--check")  # whoever ran it has been told
        cli("repair", "--incremental", "-p", "work", expect=4)
        output = cli("status", "--check", expect=3).stdout
    assert re.search(r"Needs attention: work.(?s:.*)work: .*held by .*\n.*repair, refused", output)
    assert "The next start goes on." in output
    cli("upgrade", "-p", "work", "--time-limit", "0", expect=1)
    assert re.search(r"timed out.* 2 failures in a row", output := cli("status").stdout)
    assert "Run your upgrade command again without a time limit" in output
    cli("upgrade", "-p", "work")
    assert status(work(home)).problems == ()


def test_no_chat_is_waiting_after_a_repair_that_found_nothing(tmp_path):
    store = stores.create(tmp_path / "home", a="30: U hi", b="30: U hi")
    cli("repair", "--session", "a")
    assert status(store).waiting == 2
    cli("repair")
    assert "Nothing needs attention" in cli("status").stdout
    stores.write(store, f"@{time.time() + 9 - script.EPOCH}: U more", "b")
    assert status(store).waiting == 1


def test_status_does_not_wait_for_a_writer_and_knows_runs_of_the_api(damaged, tmp_path):
    stores.set_journal_mode(damaged, "DELETE")
    seen = []
    options = WriteOptions(backup_dir=tmp_path)
    repair(
        damaged,
        options=options,
        progress=lambda task, *_: task == "Committing" and seen.append(cli_json("status")),
    )
    locked = seen[0]["stores"][0]["result"]
    assert (locked["constraint"], len(locked["in_use_by"])) == (None, 1)
    after = status(damaged)
    assert (after.last_run.command, [b.path.parent for b in after.backups]) == ("repair", [tmp_path])


def test_every_writing_run_is_recorded_without_text_and_the_record_is_bounded(damaged, monkeypatch):
    stores.sql(damaged, "UPDATE sessions SET title = 'secret'")
    cli("repair", "--dry-run"), cli("scan"), cli("undo", "--list")
    assert runlog.read(damaged) == []
    cli("repair", "--session", "secret")
    cli("upgrade", "--time-limit", "0", expect=1)
    ended = [(run.command, run.status, run.error) for run in runlog.read(damaged)]
    assert ended == [("repair", "ok", None), ("upgrade", "failed", "time_limit")]
    log = damaged.parent / "logs" / "hermes-dedup.jsonl"
    assert not re.search("secret|weather", log.read_text())

    last = runlog.read(damaged)[-1]
    for _ in range(3000):
        runlog.append(damaged, last)
    log.write_text(log.read_text() + '{"cut sho')
    assert sum(file.stat().st_size for file in log.parent.iterdir()) < 300_000
    assert status(damaged).last_run == last


@pytest.mark.parametrize("phase", ["Reading sessions", "Backing up", "Removing copies", "Writing keys"])
def test_the_limit_strikes_in_any_phase(damaged, monkeypatch, phase):
    old, clock = stores.state(damaged), time.monotonic

    def progress(task, *_):
        if task == phase:
            monkeypatch.setattr(time, "monotonic", lambda: clock() + 1000)

    with pytest.raises(DedupError, match="time limit"):
        upgrade(damaged, options=WriteOptions(time_limit=999), progress=progress)
    assert (stores.state(damaged), stores.backups(damaged)) == (old, [])


def test_chats_are_named_and_found_as_their_users_know_them(home):
    output = cli("scan", "-p", "work").stdout
    assert f'"Trip \\x1b[31m", cli, {MINUTE:%Y-%m-%d %H:%M}' in output
    for name in ("trip \x1b[31m", "f3a", "chat_7"):
        assert cli_json("show", name)["stores"][0]["result"]["session"]["session_id"] == "chat_7f3a"
    stores.sql(work(home), "UPDATE sessions SET title = 'TRIP \x1b[31m' WHERE id = 'chat_9c1d'")
    error = cli_json("show", "trip \x1b[31m", expect=1)["error"]
    assert error["code"] == "ambiguous_session"
    assert "trip" not in json.dumps(error).lower()
    stores.sql(work(home), "UPDATE sessions SET title = 'chat_7' WHERE id = 'chat_9c1d'")
    assert cli_json("show", "chat_7", expect=1)["error"]["code"] == "ambiguous_session"


def test_a_refusal_while_finding_the_session_is_recorded_too(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.PAIR)
    with stores.connect(store) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        cli("repair", store, "--session", "s", "--time-limit", "1", expect=4)
    assert status(store).last_run.status == "in_use"


def test_after_a_repair_show_and_the_list_of_runs_say_what_it_did(damaged):
    backup = repair(damaged).backup
    shown = cli("show", "s").stdout
    assert re.search(
        rf"\+ 15 {MINUTE:%H:%M}:\d\d user +hi .*\n.*run 1 removed 14; pair: same text 4.8 s later", shown
    )
    listed = cli("undo", "--list").stdout
    assert "Removed 9 rows (8 triple, 1 pair) from s." in listed
    assert f"before run 1 (repair)\n    {backup}" in cli("backups").stdout


def test_undo_of_one_session_reaches_past_later_runs(home):
    for session in ("7f3a", "9c1d"):
        cli("repair", "--session", session)
    assert len(cli_json("undo", "--list", "--session", "7f3a")["stores"][0]["result"]["runs"]) == 1
    both = cli("undo", "--dry-run", "--session", "7f3a", "--session", "9c1d").stdout
    assert "Run 1 is still in effect in chat_7f3a" in both
    assert cli_json("undo", "--session", "7f3a")["stores"][0]["result"]["restored"] == {"chat_7f3a": 1}
    assert cli_json("undo", "-p", "work")["stores"][0]["result"]["restored"] == {"chat_9c1d": 1}


def test_a_profile_is_named_as_in_hermes(home):
    from_profile = {"env": os.environ | {"HERMES_HOME": str(work(home).parent)}}
    assert paths("scan", "-p", "work") == paths("-p", "Work", "scan") == [str(work(home))]
    assert paths("scan", "-p", "default", **from_profile) == [str(home / "state.db")]
    assert len(paths("scan", f"{home}/profiles/")) == 7
    cli("repair", home, "-p", "work", expect=2)
    assert len(paths("plugin", "install", f"{home}/profiles")) == 7
    copy = shutil.copy(work(home), home / "copy.db")
    assert paths("upgrade", "--served", copy) == [str(copy)]
    assert "clean5, work" in cli("scan", "-p", "../x", expect=1).stderr


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("sessions/", "holds Hermes's transcripts"),
        ("state.db-wal", "Pass {home}{os.sep}state.db."),
        ("sessions/a.jsonl", "This is a transcript"),
        ("hermes-backup.zip", "Unpack it"),
        ("work", "Pass `-p work`"),
    ],
)
def test_what_is_no_store_is_named_for_what_it_is(home, typed, said):
    (home / "sessions").mkdir()
    for name in ("state.db-wal", "sessions/a.jsonl", "hermes-backup.zip"):
        (home / name).touch()
    before = stores.files(home)
    assert said.format(home=home, os=os) in cli("repair", typed, cwd=home, expect=1).stderr
    assert stores.files(home) == before


@pytest.fixture
def ctrl_c(monkeypatch):
    """Makes Ctrl-C strike the nth time that a run reports this phase."""

    def strike_at(phase, nth=1):
        seen = []

        def progress(task, *_):
            seen.append(task)
            if task == phase and seen.count(phase) == nth:
                raise KeyboardInterrupt

        monkeypatch.setattr("hermes_dedup.cli.runner.progress_bar", lambda *_: nullcontext(progress))

    return strike_at


@pytest.mark.parametrize(("phase", "saved"), [("Committing", False), ("Vacuuming", True)])
def test_an_interrupted_run_says_whether_it_is_saved_and_so_does_status(damaged, ctrl_c, phase, saved):
    repair(damaged)
    ctrl_c(phase)
    error, later = cli("undo", "--vacuum", expect=1).stderr, cli("status").stdout
    assert len(stores.rows(damaged)) == (16 if saved else 7)
    assert ("is saved" in error, "again" in error, "command again" in later) == (saved, not saved, not saved)
    assert (status(damaged).last_run.saved, "at work" in later) == (saved, False)


def test_a_rerun_is_advised_only_for_the_stores_that_were_not_changed(home, ctrl_c):
    both = ("-p", "default", "-p", "work")
    cli("repair")
    with stores.connect(work(home)):
        error = cli("undo", *both, expect=4).stderr
    cli("undo", "-p", "work"), cli("repair")
    ctrl_c("Committing", 2)
    for said in (error, cli("undo", *both, expect=1).stderr):
        assert f"saved in {home / 'state.db'}. Nothing was changed in {work(home)}; name only those" in said


@pytest.mark.parametrize(
    "value", ["null", "7", "[]", '{"a": 1}', '"\\u0000"', "[7]", pytest.param("[" * 5000, id="nested")]
)
def test_no_record_of_runs_stops_status(damaged, value):
    cli("repair")
    log = damaged.parent / "logs" / "hermes-dedup.jsonl"
    entry = json.loads(log.read_text().splitlines()[-1])
    for name in entry:
        log.write_text(json.dumps(entry | {name: "SPOILED"}).replace('"SPOILED"', value) + f"\n{value}\n")
        assert "default" in cli("status").stdout


@pytest.mark.parametrize(
    ("layout", "config", "variable", "served"),
    [
        ("schema22", "", "", ["default"]),
        ("schema22", "multiplex_profiles: true", "", ["default", "work"]),
        ("schema22", "multiplex_profiles: false", "1", ["default", "work"]),
        ("schema22", "day: 2026-02-30", "", ["default"]),
        ("schema22", "a: !!bool x", "", ["default"]),
        pytest.param("schema22", "a: " + "[" * 600, "", ["default"], id="nested"),
        ("schema22", "gateway: [1]", "", ["default"]),
        ("schema31", "not: [yaml", "", ["default", "work"]),
        ("schema31", "gateway:\n  multiplex_profiles: false", "0", ["default", "work"]),
    ],
)
def test_which_stores_a_gateway_serves(tmp_path, monkeypatch, layout, config, variable, served):
    monkeypatch.setenv("GATEWAY_MULTIPLEX_PROFILES", variable)
    home = stores.create(tmp_path / "default", layout).parent
    (home / "config.yaml").write_text(config)
    for name in ("work", "parked", "apart"):
        stores.create(home / "profiles" / name, layout)
    (home / "profiles" / "parked" / "gateway.parked").touch()
    (home / "profiles" / "apart" / "config.yaml").write_text("gateway: {standalone: true}")
    report = cli_json("upgrade", "--served", "--dry-run", home)
    assert [Path(store["path"]).parent.name for store in report["stores"]] == served


@pytest.mark.parametrize(
    ("config", "served"),
    [
        ("gateway: {standalone: 'yes'}", False),
        ("gateway: {standalone: 1}", False),
        ("gateway: {standalone: 'false'}", True),
        ("standalone: true", True),
    ],
)
def test_standalone_is_read_as_hermes_reads_it(tmp_path, config, served):
    stores.create(tmp_path, "schema31")
    stores.create(tmp_path / "profiles" / "work", "schema31").with_name("config.yaml").write_text(config)
    assert len(paths("upgrade", "--served", "--dry-run", tmp_path)) == 1 + served


def test_a_killed_run_is_not_at_work_because_its_pid_is_in_use_again(damaged):
    long_ago = "2026-01-01T00:00:00+00:00"
    killed = Attempt(
        command="undo", started_at=long_ago, ended_at=long_ago, status="unfinished", pid=os.getpid()
    )
    runlog.append(damaged, killed)
    assert "killed" in (report := cli("status", "--check", expect=3).stdout)
    assert ("whether its change was saved" in report, "again" in report) == (True, False)


def test_only_a_store_that_changed_is_said_to_be_saved(damaged):
    cli("upgrade")
    stores.write(damaged, "900: U more\n2: A Yes.")
    broken = damaged.parent / "profiles" / "work" / "state.db"
    broken.parent.mkdir(parents=True)
    broken.write_text("x" * 999)
    assert cli("repair", expect=1).stderr.endswith("Nothing was changed.\n")
    saved = [cli_json(command, damaged)["stores"][0]["saved"] for command in ("upgrade", "upgrade", "undo")]
    assert saved == [True, False, True]
