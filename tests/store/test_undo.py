import pytest

from hermes_dedup import repair, scan, upgrade
from hermes_dedup.commands.undo import list_runs, undo
from tests.support import hermes, script, stores

LATER = "@900.5: U later\n2: U#8 later, a Yes."


def test_walks_back_run_by_run_and_keeps_newer_messages(damaged, tmp_path):
    untouched = stores.create(tmp_path / "twin", s=script.DAMAGE)
    for text in (LATER, "@990.5: U last"):
        upgrade(damaged)
        stores.write(damaged, text)
        stores.write(untouched, text)

    assert undo(damaged, dry_run=True).restored == undo(damaged).restored == {"s": 1}
    assert [(run.removed, run.undone) for run in list_runs(damaged).runs] == [(1, True), (9, False)]
    assert undo(damaged).restored == {"s": 9}
    assert undo(damaged).run is None

    assert stores.data(damaged) == stores.data(untouched)
    stores.assert_sound(damaged)
    stores.assert_keyed(damaged)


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


def test_a_copy_does_not_share_a_later_reaction(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.PAIR)
    stores.sql(store, "UPDATE messages SET display_metadata = '{}'")
    original = stores.rows(store)
    repair(store)
    stores.sql(store, """UPDATE messages SET display_metadata = '{"reaction": "+1"}'""")
    undo(store)
    assert stores.rows(store)[1] == original[1]


def test_a_skipped_session_still_remembers_its_pairs(tmp_path):
    store = stores.create(tmp_path, s="30: U hi\n15: U hi\n1: U#1 hi, a hello")
    repair(store)
    hermes.rewrite("0.19.0", store)
    undo(store)
    assert repair(store).removed == 0


def test_a_copy_does_not_gain_what_its_survivor_got_later(damaged):
    original = stores.rows(damaged)
    repair(damaged)
    stores.sql(damaged, "UPDATE messages SET api_content = 'since' WHERE id = 15")
    undo(damaged)
    assert stores.rows(damaged)[14] == original[14]


def test_a_survivor_keeps_what_hermes_gave_it_since(tmp_path):
    store = stores.create(tmp_path, s="30: U hi {api_content=then}\n3: U#1 hi, a hello")
    repair(store)
    stores.sql(store, "UPDATE messages SET api_content = 'since' WHERE id = 2")
    undo(store)
    assert stores.rows(store)[2]["api_content"] == "since"


def test_does_not_hide_duplicates_written_since(damaged):
    upgrade(damaged)
    stores.write(damaged, LATER)
    undo(damaged)
    stores.assert_keyed(damaged)
    assert scan(damaged).duplicates == upgrade(damaged).removed == 1
