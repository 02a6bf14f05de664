"""`repair --incremental`: only what is new, the latest chats first, in steps that are each whole."""

import os
import sys
import time

import pytest

from hermes_dedup import WriteOptions, list_runs, repair, scan, status, undo, upgrade
from hermes_dedup.planning.session import Planner
from hermes_dedup.results import Event
from hermes_dedup.run.guard import Guard
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.store.test_upgrade import AT_RISK
from tests.support import script, stores

CHATS = ["newest", "newer", "older", "oldest"]


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Neither its names nor its row ids are in the order of its chats' activity. Each chat is one step."""
    monkeypatch.setattr("hermes_dedup.planning.batches.STEP_ROWS", 4)
    times = {"older": 200, "newest": 400, "oldest": 100, "newer": 300}
    return stores.create(
        tmp_path / "home", **{s: f"@{t}.5: U hi\n2: U#1 hi, a hello" for s, t in times.items()}
    )


@pytest.fixture
def read(monkeypatch):
    """The sessions that are read, in order. `read.cost` gives the seconds that each seems to take."""

    class Read(list):
        cost, spent = staticmethod(lambda session_id: 0), 0

    def session(planner, session_id, *more):
        seen.append(session_id)
        seen.spent += min(seen.cost(session_id), guards[-1].left + 0.01) if guards else 0
        return plan(planner, session_id, *more)

    seen, guards, plan, clock, init = Read(), [], Planner.session, time.monotonic, Guard.__init__
    monkeypatch.setattr(Planner, "session", session)
    monkeypatch.setattr(Guard, "__init__", lambda guard, *rest: guards.append(guard) or init(guard, *rest))
    monkeypatch.setattr(time, "monotonic", lambda: clock() + seen.spent)
    return seen


def run(store, limit=None, **more):
    return repair(store, incremental=True, options=WriteOptions(time_limit=limit), **more)


def test_it_reads_only_what_is_new_and_takes_no_backup_and_adds_no_column(store, read):
    columns, phases = stores.sql(store, "PRAGMA table_info(messages)"), set()
    assert run(store, dry_run=True).removed == 4
    assert run(store, progress=lambda task, *_: phases.add(task)).removed == 4
    assert read == CHATS * 2
    assert "Backing up" not in phases
    assert (stores.backups(store), stores.sql(store, "PRAGMA table_info(messages)")) == ([], columns)

    content = store.read_bytes()
    assert (run(store).removed, read[8:], store.read_bytes()) == (0, [], content)
    stores.write(store, "@900.5: U more\n2: U#2 more, a Yes.", "older")
    assert (status(store).waiting, run(store).removed, read[8:]) == (1, 1, ["older"])
    stores.assert_sound(store)


@pytest.mark.parametrize("reclaim", [False, True])
def test_it_finds_a_new_session_wherever_its_id_sorts(store, read, reclaim):
    stores.sql(store, "ALTER TABLE messages ADD COLUMN name TEXT")  # as a fork might
    run(store, reclaim=reclaim)
    del read[:]
    new = ["Newer", "newer2", "older", "世界"]
    for session_id in new:
        stores.write(store, "@900.5: U more\n2: U#2 more, a Yes.", session_id)
    assert (run(store, reclaim=reclaim).removed, sorted(read)) == (4, sorted(new * (1 + reclaim)))


def test_one_undo_reverses_all_its_steps(store):
    original = stores.data(store)
    assert "Removed 4" in stores.cli("repair", "--incremental").stdout
    undo(store)
    assert (stores.data(store), len(list_runs(store).runs)) == (original, 1)


@pytest.mark.parametrize("limit", [0, 1000])
def test_at_the_limit_it_keeps_what_is_done_and_the_next_run_goes_on(store, read, limit):
    for number in range(8):
        stores.write(store, script.PAIR, f"ancient{number}")
    read.cost = lambda _: 95
    result = run(store, limit)
    assert (result.removed, result.remaining, result.passed_over) == ((10, 2, ()) if limit else (0, 12, ()))
    assert (status(store).waiting, scan(store).duplicates) == (result.remaining, result.remaining)
    assert (
        f"{result.remaining} sessions remain"
        in stores.cli("repair", "--incremental", "--time-limit=0").stdout
    )
    assert f"{result.remaining} chats waiting" in stores.cli("status").stdout
    assert run(store).removed == result.remaining


@pytest.mark.parametrize("step_rows", [4, 99])
def test_a_session_that_cannot_fit_is_passed_over_and_starves_no_other(store, read, monkeypatch, step_rows):
    monkeypatch.setattr("hermes_dedup.planning.batches.STEP_ROWS", step_rows)
    read.cost = lambda session_id: 5000 * (session_id == "newer")
    result = run(store, 1000)
    assert (result.removed, result.remaining, result.passed_over) == (3, 1, ("newer",))
    assert "Passed over: newer" in stores.cli("status", "--check", expect=3).stdout

    stores.write(store, script.PAIR, "ancient")
    assert [run(store, 1000).removed for _ in range(2)] == [1, 0]
    del read[:]
    assert (run(store, 1000).passed_over, read) == (("newer",), [])  # it has had all the time by now

    read.cost = lambda _: 0
    assert repair(store).removed == 1
    assert (status(store).passed_over, status(store).waiting) == ((), 0)


def test_no_profile_starves_another(store, read):
    others = [stores.create(store.parent / "profiles" / name, **{name: script.PAIR}) for name in "abc"]
    read.cost = lambda session_id: {"a": 5000, "b": 5000}.get(session_id, 10)
    report = stores.cli_json("repair", "--incremental", "--time-limit", "1000")
    assert [entry["result"]["removed"] for entry in report["stores"]] == [4, 0, 0, 1]
    assert [len(status(other).passed_over) for other in others] == [1, 1, 0]


@pytest.mark.parametrize("phase", ["Removing copies", "Committing", Event.SAVED])
def test_ctrl_c_leaves_whole_steps_that_one_undo_reverses(store, phase):
    original, seen = stores.data(store), []
    run(store, 0)

    def progress(task, *_):
        seen.append(task)
        if task == phase and seen.count("Removing copies") == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as raised:
        repair(store, incremental=True, options=WriteOptions(on_event=progress), progress=progress)
    steps = 3 if phase == Event.SAVED else 2
    assert (raised.value.result.removed, scan(store).duplicates) == (steps, 4 - steps)
    stores.assert_sound(store)
    undo(store)
    assert stores.data(store) == original


def test_it_keeps_the_keys_right(store):
    upgrade(store)
    stores.write(store, "@900.5: U more\n2: U#2 more, a Yes.", "older")
    stores.write(store, "30: U new", "healthy")
    assert run(store).removed == 1
    stores.assert_keyed(store)
    assert upgrade(store).keyed_sessions == 0


def test_it_leaves_what_was_undone_and_the_sessions_at_risk(tmp_path):
    store = stores.create(tmp_path, "schema14", risky=AT_RISK, s=script.PAIR)
    run(store)
    undo(store)
    stores.write(store, "@900.5: U more\n2: A Yes.")
    result = run(store)
    assert (result.removed, result.remaining, [s.session_id for s in result.deferred]) == (0, 0, ["risky"])
    assert [(s.session_id, s.reason) for s in status(store).passed_over] == [("risky", "at_risk")]
    stores.sql(store, "UPDATE schema_version SET version = 16")
    assert (run(store).removed, status(store).passed_over) == (1, ())


def test_with_reclaim_it_sweeps_every_archive_once_and_does_not_vacuum(store, read):
    write(store, CASES["timestamps kept"], "oldest")
    run(store)
    result = run(store, reclaim=True)
    assert (result.by_kind, result.file_bytes, stores.backups(store)) == ({"archived": 2}, None, [])
    del read[:]
    assert (run(store, reclaim=True).removed, read) == (0, [])
    undo(store)
    stores.write(store, "@900.5: U more", "oldest")
    assert run(store, reclaim=True).removed == 0


def test_a_large_archive_does_not_keep_its_sessions_live_rows_waiting(store, read, monkeypatch):
    write(store, CASES["timestamps kept"], "newest")
    original, archive = stores.data(store), Planner._archive

    def slowly(planner, session_id, *more):
        read.spent += 501 * (session_id == "newest")
        return archive(planner, session_id, *more)

    with monkeypatch.context() as patch:
        patch.setattr(Planner, "_archive", slowly)
        result = run(store, 1000, reclaim=True)
    assert (result.by_kind, result.passed_over) == ({"pair": 4}, ("newest",))
    undo(store)
    assert stores.data(store) == original


def test_one_run_takes_both_sorts_from_a_session_in_two_steps(store):
    write(store, CASES["timestamps kept"], "newest")
    original = stores.data(store)
    assert run(store, reclaim=True).removed == list_runs(store).runs[0].removed == 6
    assert undo(store).restored["newest"] == 3
    assert stores.data(store) == original


def test_a_session_that_fails_starves_no_other(tmp_path):
    store = stores.create(
        tmp_path / "home", "schema31", old=script.PAIR, new="@900.5: U yo\n2: U#2 yo, a Yes."
    )
    stores.sql(store, "INSERT INTO messages_fts (messages_fts, rowid, content) VALUES ('delete', 4, 'yo')")
    for removed in (1, 0):
        [entry] = stores.cli_json("repair", "--incremental", expect=1)["stores"]
        assert (entry["status"], entry["result"]["removed"]) == ("partial", removed)
        assert "out of step" in entry["result"]["skipped"][0]["reason"]
    assert "Passed over: new" in stores.cli("status", "--check", expect=3).stdout


def test_keeping_its_books_is_no_saved_change(store):
    stores.run_script(
        store, "CREATE TABLE t (a); CREATE TRIGGER fork AFTER DELETE ON messages BEGIN DELETE FROM t; END"
    )
    assert stores.cli("repair", "--incremental", expect=1).stderr.endswith("Nothing was changed.\n")


def test_status_says_when_a_start_gets_nowhere(store):
    stores.cli("repair", "--incremental", "--time-limit=0")
    assert "out of time before it finished a chat" in stores.cli("status", "--check", expect=3).stdout
    stores.cli("repair", "--incremental", "--time-limit=100")
    stores.cli("status", "--check")


@pytest.mark.skipif(sys.platform == "win32", reason="its SQLite can interrupt the check")
@pytest.mark.parametrize(("seconds_per_read", "checks"), [(0, 1), (60, 0)])
def test_on_a_slow_disk_the_pages_go_unchecked_and_the_chats_are_repaired(
    store, read, monkeypatch, seconds_per_read, checks
):
    def slowly(*given):
        read.spent += seconds_per_read
        return pread(*given)

    pread, checked = os.pread, []
    monkeypatch.setattr(os, "pread", slowly)
    monkeypatch.setattr("hermes_dedup.store.health.require_pages", checked.append)
    assert (run(store, 1000).removed, len(checked)) == (4, checks)
