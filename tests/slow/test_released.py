"""Stores that the released code wrote open whole. That code comes from this repository's history."""

import io
import subprocess
import sys
import tarfile

import pytest

from hermes_dedup import (
    append_message,
    downgrade,
    list_runs,
    reclaim,
    repair,
    scan,
    show,
    show_run,
    undo,
    upgrade,
)
from tests.cases import NOTE
from tests.store.test_seen import assert_the_cache_changes_nothing
from tests.store.test_upgrade import AT_RISK
from tests.support import hermes, script, stores

# Each with the revisions that it can leave a store at.
RELEASES = {
    "aa244bb": [("0001",), ("0002",)],
    "15a6798": [("0003",), ("0004",)],
    "906b136": [("0005",), ("0006",)],
}
KEYS = f"SELECT id, {', '.join(stores.KEYS)} FROM messages"
LATER = f"@900.5: U {NOTE}go {{api_content=sent}}\n3: C ls, T x, U#8 go"


@pytest.fixture(scope="module", params=RELEASES)
def released(request, tmp_path_factory):
    """Runs the CLI of that commit."""
    archive = subprocess.run(["git", "archive", request.param], cwd=hermes.ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")

    def run(*arguments):
        subprocess.run([sys.executable, "-m", "hermes_dedup", *arguments], cwd=folder, check=True)

    run.commit = request.param
    return run


@pytest.mark.parametrize("layout", ["0.19.0", "schema31"])
@pytest.mark.parametrize("command", ["repair", "upgrade"])
@pytest.mark.parametrize("upgraded_first", [False, True])
def test_its_runs_are_undone_exactly(tmp_path, released, layout, command, upgraded_first):
    store = stores.create(tmp_path, layout, s=script.DAMAGE)
    schema, rows = stores.schema(store), stores.rows(store)
    released(command, store)
    added = stores.write(store, LATER)[""]
    rows |= {i: row for i, row in stores.rows(store).items() if i in added}
    released(command, store)
    [revision] = stores.sql(store, "SELECT * FROM hermes_dedup_version")
    assert revision in RELEASES[released.commit]

    assert [run.removed for run in list_runs(store).runs] == [1, 9]
    assert len(show(store, "s").rows) == 9
    if upgraded_first:
        assert upgrade(store).removed == 0
    assert [undo(store).restored for _ in range(2)] == [{"s": 1}, {"s": 9}]

    assert stores.rows(store) == rows
    stores.assert_sound(store)
    downgrade(store)
    assert stores.schema(store) == schema


def test_the_keys_are_the_same(tmp_path, released):
    old, new = (stores.create(tmp_path / name, s=script.DAMAGE + LATER) for name in ("old", "new"))
    released("upgrade", old)
    keys = stores.sql(old, KEYS)
    upgrade(old)
    upgrade(new)
    assert stores.sql(old, KEYS) == stores.sql(new, KEYS) == keys
    assert upgrade(old).keyed_sessions == 0


@pytest.mark.parametrize("command", [repair, upgrade])
def test_what_it_kept_and_what_a_writer_numbered_stays(tmp_path, released, command):
    store = stores.create(tmp_path, kept="30: U hi\n15: U hi\n1: U#1 hi, a hello", s="30: U a\n2: A b")
    released("upgrade", store)
    with stores.connect(store) as connection:
        append_message(connection, "s", "user", "ok", turn_seq=2)
        append_message(connection, "s", "user", "ok", turn_seq=3, platform_message_id="7")
    stores.write(store, script.PAIR, "new")
    assert [command(store).removed for _ in range(2)] == [1, 0]


def test_what_was_undone_stays_undone(damaged, released):
    released("upgrade", damaged)
    released("undo", damaged)
    assert (scan(damaged).undone, upgrade(damaged).removed, repair(damaged).removed) == (9, 0, 9)


def test_what_it_deferred_is_merged_later(tmp_path, released):
    store = stores.create(tmp_path, "0.16.0", s=AT_RISK)
    released("upgrade", store)
    stores.sql(store, "UPDATE sessions SET ended_at = 5")
    assert upgrade(store).removed == 1


HEALING = ["repair", "repair --incremental", "upgrade", "reclaim"]


@pytest.mark.parametrize("command", ["repair", "upgrade"])
@pytest.mark.parametrize("healing", HEALING)
def test_its_merges_without_a_mark_come_back_but_not_those_that_the_user_asked_for(
    tmp_path, released, command, healing
):
    fast = "30: U ping\n1.2: A pong" + ", U ping, A pong" * 4
    store = stores.create(tmp_path / "home", fast=fast, s=script.DAMAGE, asked="30: U hm\n6: U hm")
    real, counters = stores.said(store, "fast"), stores.rows(store, "sessions")["fast"]
    released("repair", store, "--session", "asked", "--include-doubtful")
    released(command, store)
    assert (len(stores.said(store, "fast")), scan(store).unproved) == (2, 8)
    others = stores.said(store), stores.said(store, "asked")

    assert "Put back 8 rows in 1 chat" in stores.cli(*healing.split()).stdout

    assert (stores.said(store, "fast"), stores.rows(store, "sessions")["fast"]) == (real, counters)
    assert (stores.said(store), stores.said(store, "asked")) == others
    assert (upgrade(store).put_back, repair(store).removed, scan(store).doubtful) == ({}, 0, 8)
    stores.assert_sound(store)
    stores.assert_keyed(store)


def test_its_runs_can_be_read_and_single_rows_put_back_after_a_compaction(tmp_path, released):
    store = stores.create(tmp_path, s=script.DAMAGE)
    released("repair", store)
    stores.sql(store, "UPDATE messages SET active = 0, compacted = 1")
    released("undo", store)  # which gives up on the session

    assert [row.text for row in show_run(store, 1).sessions[0].rows][-1] == "hi"
    assert [undo(store, **how).restored for how in ({"row": 14}, {})] == [{"s": 1}, {"s": 8}]
    assert stores.sql(store, "SELECT count(*), max(active), min(compacted) FROM messages") == [(16, 0, 1)]
    assert reclaim(store).put_back == {}


@pytest.mark.parametrize("since", ["active = 0, compacted = 1", "active = 0", "active = id < 3"])
def test_its_wrong_merges_come_back_also_once_hermes_has_archived_the_survivors(tmp_path, released, since):
    store = stores.create(
        tmp_path / "home", s=script.DAMAGE + "30: U ping\n1.2: A pong" + ", U ping, A pong" * 2
    )
    released("repair", store)
    assert len(stores.rows(store)) == 9
    stores.sql(store, f"UPDATE messages SET {since}")
    assert [kind.rows for kind in scan(store).merged] == [8, 1]

    assert repair(store, reclaim=True).put_back == {"s": 4}

    flags = stores.sql(store, "SELECT active, compacted FROM messages WHERE id > 16")
    assert (len(flags), len(set(flags)), len(stores.rows(store))) == (6, 1, 13)
    assert "Put back: 4 rows" in stores.cli("status").stdout
    assert_the_cache_changes_nothing(store)


def test_a_chat_that_it_put_at_risk_gets_its_rows_back(tmp_path, released):
    store = stores.create(tmp_path, "0.16.0", s=AT_RISK)
    original = stores.data(store)
    released("repair", store)
    assert (repair(store).put_back, stores.data(store)) == ({"s": 1}, original)
    assert [session.session_id for session in repair(store).deferred] == ["s"]
