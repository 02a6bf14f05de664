"""What an update puts back of the rows that the released code has merged, and what it leaves merged."""

import io
import json
import shutil
import time

import pytest

from hermes_dedup import (
    DedupError,
    downgrade,
    questions,
    reclaim,
    repair,
    scan,
    show_run,
    status,
    undo,
    upgrade,
)
from tests.slow.test_corpus import SHARED
from tests.slow.test_released import RELEASES, release
from tests.store.test_seen import assert_the_cache_changes_nothing
from tests.store.test_upgrade import AT_RISK
from tests.support import hermes, script, stores
from tests.support.stores import cli

V0_3, V0_4 = "906b136", "1dd31bb"
FAST = "30: U ping\n1.2: A pong" + ", U ping, A pong" * 2  # real, and merged up to 0.3


@pytest.fixture(params=[commit for commit in RELEASES if commit != V0_4])
def released(request):
    """One that merged rows without a mark."""
    return release(request.param)


@pytest.fixture(params=[False, True], ids=["", "past 0.4"])
def update(request):
    """Lets 0.4 make a run on the store first, or does not."""
    return lambda store: release(V0_4)("repair", "--incremental", store) if request.param else None


def shared(tmp_path, name):
    if not (SHARED / name).exists():
        pytest.skip("there is no corpus beside the checkout")
    (tmp_path / "home").mkdir()
    return shutil.copyfile(SHARED / name / "state.db", tmp_path / "home" / "state.db")


def lost(store, name):
    present = stores.rows(store)
    return sum(
        present.keys().isdisjoint(ids)
        for ids in json.loads((SHARED / name / "truth.json").read_text())["messages"]
    )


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

    assert "Put back 8 rows (about 8 tokens)" in stores.cli(*healing.split()).stdout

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


@pytest.mark.parametrize(("send", "back"), [("30: U hi\n1: U#1 hi", {"s": 2}), ("30: U hi", {})])
def test_on_0_16_a_real_message_comes_back_unless_that_puts_the_chat_at_risk(tmp_path, send, back):
    store = stores.create(tmp_path / "home", "0.16.0", s=f"{send}\n9: U hi, a Hello.")
    stores.sql(store, "UPDATE sessions SET billing_mode = 'subscription_included'")  # to 0.4, that was Codex
    original = stores.data(store)[0]
    release(V0_4)("repair", store)
    assert stores.data(store)[0] != original

    assert ("Not put back yet, though they may be real: 1 row" in cli("scan").stdout) == (not back)
    assert (repair(store).put_back, stores.data(store)[0] == original) == (back, bool(back))


def test_after_an_update_repair_comes_before_review(tmp_path, monkeypatch):
    store = stores.create(tmp_path / "home", fast=FAST)
    release(V0_3)("repair", store)
    stores.write(store, script.history(4), "likely")
    assert [line.split()[2] for line in cli("scan").stdout.splitlines()[-2:]] == ["repair", "review"]
    monkeypatch.setattr("hermes_dedup.cli.terminal.can_ask", lambda: True)
    said = cli("review", stdin=io.StringIO("\n")).stdout
    assert ("Run `repair` first for 1 chat" in said, "unclear" in said) == (True, False)


def test_a_likely_history_stays_merged_and_undo_still_restores_it(tmp_path):
    store = stores.create(tmp_path / "home", s=script.history(5, 3), fast=FAST)
    original = stores.data(store)
    release(V0_3)("repair", store)
    assert "only a backup has them" in cli("downgrade", "--dry-run").stdout
    said = cli("repair").stdout
    assert all(words in said for words in ("Put back 4 rows", "cannot be proved", "copies: 30 rows in s."))
    assert (len(stores.said(store)), scan(store).likely, scan(store).healing.likely) == (10, 0, 0)
    undo(store, run=1)
    assert stores.data(store) == original


def test_a_history_that_0_4_has_put_back_is_offered(tmp_path):
    store = stores.create(tmp_path, s=script.history(5, 3))
    release(V0_3)("repair", store)
    release(V0_4)("repair", store)
    assert [len(question.rows) for question in questions(store).questions] == [30]


def test_the_narrower_marks_put_back_only_what_is_unclear(tmp_path):
    pair, resend = "30/0.000001: U a, A 1, U hi, U#1 hi, a hello", "30: U hi\n3: C ls, T x\n0.4: U#1 hi"
    store = stores.create(tmp_path, pair=pair, resend=resend)
    release(V0_4)("repair", store)
    result = repair(store)
    assert (result.put_back, result.healing.likely) == ({"resend": 1}, 1)
    assert stores.sql(store, "SELECT platform_message_id FROM messages WHERE id IN (6, 9)") == [
        (None,),
        ("1",),
    ]


@pytest.mark.parametrize(
    ("name", "commit", "likely"),
    [("doubtful/histories-v22", V0_3, 3044), ("corpus/pairs-v15-migrated-to-v22", V0_4, 6)],
)
def test_no_shared_store_is_flooded(tmp_path, name, commit, likely):
    store = shared(tmp_path, name)
    release(commit)("repair", store)
    healing = repair(store, incremental=True).healing
    assert (healing.put_back, healing.likely) == (0, likely)


def give_uids(store):
    """As Hermes after 0.19 does when it first opens a store. No such release is on PyPI."""
    stores.run_script(
        store,
        "ALTER TABLE messages ADD message_uid; UPDATE messages SET message_uid = lower(hex(randomblob(16)))",
    )


def test_a_uid_that_came_after_the_merge_proves_nothing(tmp_path, update):
    store = stores.create(tmp_path, "0.19.0", s=FAST)
    release(V0_3)("repair", store)
    give_uids(store)
    update(store)
    assert [repair(store).put_back, repair(store).removed, len(stores.said(store))] == [{"s": 4}, 0, 6]


def test_rows_come_back_although_their_survivor_was_reclaimed(tmp_path, update):
    """Of rows that a compaction carries on, it is the later ones that are searchable, and stay."""
    store = stores.create(tmp_path / "home", "0.19.0", s="30: U a\n2: A 1\n" + FAST + "\n9: U b\n2: A 2")
    release(V0_3)("repair", store)
    compact = "db.archive_and_compact('s', db.get_messages_as_conversation('s'))"
    hermes.run("0.19.0", store, compact)
    stores.sql(store, "UPDATE messages SET compacted = 0")  # as Hermes after 0.19 flags the carried rows
    hermes.run("0.19.0", store, compact)
    release(V0_3)("reclaim", store)
    assert 3 not in stores.rows(store)
    update(store)

    said = cli("repair").stdout

    assert "4 of them return as archived rows" in said
    assert [stores.rows(store)[i]["content"] for i in range(5, 9)] == ["ping", "pong"] * 2
    assert len(stores.said(store)) == 6


def test_downgrade_puts_real_messages_back_first(tmp_path):
    store = stores.create(tmp_path / "home", "0.19.0", fast=FAST, s=script.DAMAGE)
    schema = stores.schema(store)
    release(V0_3)("upgrade", store)
    assert "Would put back 4 rows" in cli("downgrade", "--dry-run").stdout
    assert downgrade(store).healing.put_back == 4
    assert (len(stores.said(store, "fast")), len(stores.said(store)), stores.schema(store)) == (6, 6, schema)
    stores.assert_sound(store)


def test_downgrade_waits_while_a_real_message_cannot_come_back(tmp_path):
    store = stores.create(tmp_path, "0.16.0", s="30: U a\n2: A 1\n30: U hi\n0.04: U hi\n2: A hello")
    release(V0_3)("repair", store)
    with pytest.raises(DedupError, match="Only the journal has them"):
        downgrade(store)
    stores.sql(store, "UPDATE sessions SET ended_at = 5")
    assert downgrade(store).healing.put_back == 1


@pytest.mark.parametrize(
    ("name", "since", "command"),
    [("repeats/no-usage-v22", give_uids, repair), ("repeats/mixed-usage-v31", str, downgrade)],
)
def test_every_real_message_of_a_shared_store_comes_back(tmp_path, name, since, command):
    store = shared(tmp_path, name)
    release(V0_3)("repair", store)
    assert lost(store, name)
    since(store)
    command(store)
    assert lost(store, name) == 0


@pytest.mark.parametrize("command", [repair, undo])
def test_rows_in_a_range_that_hermes_has_taken_back_return_so(tmp_path, command):
    store = stores.create(tmp_path, "0.19.0", s=script.history(3) + "30: U last\n2: A So.")
    release(V0_3)("repair", store)
    assert len(stores.said(store)) == 8
    hermes.run("0.19.0", store, "db.rewind_to_message('s', 5)")
    command(store)
    seen = hermes.run(
        "0.19.0", store, "result = [m['content'] for m in db.get_messages_as_conversation('s')]"
    )
    assert (seen, len(stores.rows(store))) == (["question 0", "answer 0", "question 1", "answer 1"], 14)


def test_rows_that_cannot_come_back_are_named_with_their_backup(tmp_path, update):
    recent = FAST.replace("30:", f"@{time.time() - script.EPOCH}:")
    store = stores.create(tmp_path / "home", "0.19.0", s=recent)
    release(V0_3)("repair", store)
    hermes.rewrite("0.19.0", store)
    update(store)
    [backup] = stores.backups(store)
    for command in ("scan", "repair", "status"):
        said = cli(command).stdout
        assert all(
            words in said for words in ("4 rows that an earlier release merged may be real", str(backup))
        )
        assert scan(store).merged == ()
    assert "may be real" not in cli("scan").stdout


def test_a_bare_undo_does_not_reach_past_a_run_that_only_put_rows_back(tmp_path):
    store = stores.create(tmp_path / "home", fast=FAST, s=script.DAMAGE)
    release(V0_3)("repair", store)
    assert (repair(store).run_id, status(store).put_back) == (None, 4)
    healed = stores.data(store)
    assert "`undo --run 1` reverses that" in cli("undo", expect=1).stdout
    assert stores.data(store) == healed
    assert "Put back 4 rows" in cli("undo", "--list").stdout
    assert undo(store, run=1).restored == {"s": 9}
