from hermes_dedup import WriteOptions, repair, scan, upgrade
from hermes_dedup.commands.undo import list_runs, undo
from tests.support import script, stores

NO_BACKUP = WriteOptions(backup=False)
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


def test_a_copy_does_not_share_a_later_reaction(tmp_path):
    store = stores.create(tmp_path, "schema31", s=script.PAIR)
    stores.sql(store, "UPDATE messages SET display_metadata = '{}'")
    original = stores.rows(store)
    repair(store)
    stores.sql(store, """UPDATE messages SET display_metadata = '{"reaction": "+1"}'""")
    undo(store)
    assert stores.rows(store)[1] == original[1]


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


def test_a_runs_number_is_never_given_to_another(damaged):
    first = repair(damaged).run_id
    stores.run_script(damaged, "DELETE FROM messages")
    upgrade(damaged)
    stores.write(damaged, script.PAIR, "new")
    assert repair(damaged).run_id > first


def test_merging_one_doubtful_row_leaves_what_was_undone(damaged):
    [resend] = stores.write(damaged, "@900.5: U hm\n6: ?U hm")["?"]
    repair(damaged)
    undo(damaged)
    assert repair(damaged, rows=[resend]).removed == 1
