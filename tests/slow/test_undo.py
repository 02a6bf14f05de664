"""`undo`, after the real Hermes has changed the session."""

import pytest

from hermes_dedup import list_runs, reclaim, repair, scan, undo, upgrade
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.store.test_undo import LATER
from tests.support import hermes, script, stores

SINCE = {
    "rewritten": "db.replace_messages('s', db.get_messages_as_conversation('s'))",
    "compacted": "db.archive_and_compact('s', [{'role': 'user', 'content': 'summary'}])",
    "rewound": "db.rewind_to_message('s', 15)",
    "deleted": "db.delete_session('s')",
    "edited": "db._conn.execute(\"UPDATE messages SET content = 'x' WHERE id = 1\")",
}


@pytest.mark.parametrize("what", SINCE)
def test_skips_a_session_that_hermes_has_changed(damaged, what):
    stores.write(damaged, script.PAIR, "other")
    repair(damaged)
    hermes.run("0.19.0", damaged, SINCE[what])
    conversation = stores.said(damaged)

    result = undo(damaged)

    assert result.restored == {"other": 1}
    assert [(s.session_id, what in s.reason) for s in result.skipped] == [("s", True)]
    assert stores.said(damaged) == conversation
    assert list_runs(damaged).runs[0].sessions_skipped == (what != "deleted")
    assert undo(damaged).run is None


def test_a_skip_makes_the_status_partial(damaged):
    repair(damaged)
    hermes.rewrite("0.19.0", damaged)
    assert stores.cli_json("undo")["stores"][0]["status"] == "partial"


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
