"""`undo`, after the real Hermes has changed the session."""

import shutil
from contextlib import nullcontext
from functools import partial
from random import Random

import pytest

from hermes_dedup import DedupError, list_runs, reclaim, repair, scan, show_run, undo, upgrade
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.store.test_undo import LATER, NO_BACKUP
from tests.support import hermes, script, stores

STATES = "SELECT id, role, content, active, compacted, platform_message_id FROM messages ORDER BY id"
HERMES = {
    "compact": "db.archive_and_compact('s', db.get_messages_as_conversation('s')[-6:])",
    "/undo": "for m in [m for m in db.get_messages('s') if m['role'] == 'user'][-1:]:"
    " db.rewind_to_message('s', m['id'])",
    "/retry": "db.replace_messages('s', db.get_messages_as_conversation('s')[:-2], active_only=True)",
}
# What Hermes does, and how many of the 9 copies can then come back.
SINCE = {
    "compacted": ("db.archive_and_compact('s', [{'role': 'user', 'content': 'summary'}])", 9),
    "rewound": ("db.rewind_to_message('s', 15)", 9),
    "rewound and restored": ("db.rewind_to_message('s', 15); db.restore_rewound('s', 15)", 9),
    "edited": ("db._conn.execute(\"UPDATE messages SET content = 'x' WHERE id = 1\")", 7),
    "rewritten": ("db.replace_messages('s', db.get_messages_as_conversation('s'))", 0),
    "deleted": ("db.delete_session('s')", 0),
}


@pytest.mark.parametrize("what", SINCE)
def test_a_copy_comes_back_in_its_survivors_state(damaged, tmp_path, what):
    code, back = SINCE[what]
    stores.write(damaged, script.PAIR, "other")
    twin = shutil.copytree(damaged.parent, tmp_path / "twin") / "state.db"
    repair(damaged)
    hermes.run("0.19.0", damaged, code)
    hermes.run("0.19.0", twin, code.replace("15", "14"))
    assert list_runs(damaged).runs[0].restorable == back + 1

    result = undo(damaged)

    assert (result.restored.get("s", 0), result.restored["other"]) == (back, 1)
    assert bool(result.skipped) == (what in ("edited", "rewritten"))
    assert undo(damaged).run is None
    if back == 9:
        assert stores.sql(damaged, STATES) == stores.sql(twin, STATES)
        assert stores.rows(damaged, "sessions") == stores.rows(twin, "sessions")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_happens_between_undo_restores_the_rows_whose_survivor_is_there(tmp_path, seed):
    random, store = Random(seed), stores.create(tmp_path, "0.19.0", s=script.DAMAGE)
    gone, survivors = {}, {}  # by id: the run that removed each row with its cells, and its survivor

    def run(command):
        before, result = stores.rows(store), command(store, options=NO_BACKUP)
        for row in show_run(store, result.run_id).sessions[0].rows if result.run_id else ():
            gone[row.id], survivors[row.id] = (result.run_id, before[row.id]), row.survivor

    def survivor(row_id, present):
        while row_id not in present and row_id in gone:
            row_id = survivors[row_id]
        return present.get(row_id)

    def check_undo():
        run_id, before = random.choice(sorted({run for run, _ in gone.values()})), stores.rows(store)
        expected = {i: survivor(i, before) for i in gone if gone[i][0] == run_id and survivor(i, before)}
        with nullcontext() if expected else pytest.raises(DedupError, match=f"run {run_id}"):
            undo(store, run=run_id, options=NO_BACKUP)
        after = stores.rows(store)
        assert after.keys() - before.keys() == expected.keys()
        for row_id, kept in expected.items():
            _, then = gone.pop(row_id)
            flags = {name: kept[name] for name in ("active", "compacted")} if then["active"] else {}
            assert after[row_id] == then | flags
        for index in ("messages_fts", "messages_fts_trigram"):
            assert stores.sql(store, f"SELECT rowid FROM {index} ORDER BY 1") == [(i,) for i in after]

    run(repair)
    for turn in range(1, 13):
        damage = f"@{turn * 1000}.5: U t{turn}\n2: A r{turn}\n" + script.DAMAGE.replace("#1", f"#x{turn}")
        if (step := random.choice([*HERMES, "compact", "chat", "chat", "reclaim", "undo"])) in HERMES:
            hermes.run("0.19.0", store, HERMES[step])
        elif step == "chat":
            stores.write(store, damage)
            run(partial(repair, incremental=True))
        elif step == "reclaim":
            run(reclaim)
        elif gone:
            check_undo()
    for _ in range(4):
        if gone:
            check_undo()


def test_an_undo_that_skips_every_session_is_partial_and_fails(damaged):
    repair(damaged)
    hermes.rewrite("0.19.0", damaged)
    report = stores.cli_json("undo", expect=1)
    assert (report["stores"][0]["status"], report["error"]["code"]) == ("partial", "not_restorable")


def test_a_skipped_session_still_remembers_its_pairs(tmp_path):
    store = stores.create(tmp_path, "0.19.0", s="30: U hi\n15: U hi\n1: U#1 hi, a hello")
    repair(store)
    hermes.rewrite("0.19.0", store)
    undo(store)
    assert repair(store).removed == 0


@pytest.mark.parametrize("rewritten", [False, True])
def test_lasts_until_an_explicit_repair(damaged, rewritten):
    upgrade(damaged)
    undo(damaged)
    if rewritten:
        hermes.rewrite("0.19.0", damaged)
    stores.write(damaged, LATER)

    assert upgrade(damaged).removed == 1
    found = scan(damaged)
    assert (found.duplicates, found.undone, found.doubtful) == (0, 9, 0)

    assert repair(damaged).removed == 9
    assert scan(damaged).sessions == ()
    stores.assert_keyed(damaged)


def test_undo_after_hermes_has_revived_a_survivor_or_upgraded_the_store(tmp_path):
    store = stores.create(tmp_path, "0.19.0")
    copies = write(store, CASES["superseded twice"])
    original = stores.rows(store)
    reclaim(store)
    hermes.run("0.19.0", store, "db.restore_rewound('s', 3)")
    stores.sql(store, "ALTER TABLE messages ADD display_order")
    undo(store)
    assert [stores.rows(store)[i] for i in copies] == [original[i] | {"display_order": None} for i in copies]
