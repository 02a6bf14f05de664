import re
import time

import pytest

from hermes_dedup import (
    DedupError,
    WriteOptions,
    last_command,
    list_runs,
    reclaim,
    repair,
    restore,
    scan,
    show_run,
    undo,
    upgrade,
)
from tests.cases import CASES
from tests.support import script, stores
from tests.support.stores import cli, cli_json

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


def test_nor_after_a_restore_or_a_downgrade(damaged):
    first = cli_json("repair")["stores"][0]["result"]
    cli("restore", first["backup"])
    second = cli_json("repair")["stores"][0]["result"]["run_id"]
    cli("undo"), cli("downgrade")
    assert first["run_id"] < second < repair(damaged).run_id


@pytest.mark.parametrize("rewritten", [False, True])
def test_unattended_runs_leave_what_a_restore_brought_back(damaged, rewritten):
    restore(repair(damaged).backup)
    if rewritten:
        stores.sql(damaged, "DELETE FROM messages")
        stores.write(damaged, script.DAMAGE)
    stores.write(damaged, f"@{time.time() + 9 - script.EPOCH}: U later\n2: U#8 later, a Yes.")
    assert (repair(damaged, incremental=True).removed, upgrade(damaged).removed) == (1, 0)
    assert repair(damaged).removed == 9


def test_one_row_comes_back_with_its_turn_and_for_good(damaged):
    original = stores.rows(damaged)
    repair(damaged)
    assert "Restored 4 rows" in cli("undo", "--row", "6").stdout
    kept = stores.rows(damaged)
    assert [i for i in original if i not in kept] == [10, 11, 12, 13, 14]
    assert all(kept[i] == original[i] for i in (5, 6, 7, 8))
    stores.assert_sound(damaged)

    for line in (
        "repair --reclaim --quiet",
        "repair --incremental",
        "upgrade",
        "repair --session s --include-doubtful",
    ):
        cli(*line.split())
        assert stores.rows(damaged) == kept, line
    assert repair(damaged, rows=[7]).removed == 4
    assert scan(damaged).undone == 0


def test_a_row_stays_for_good_even_after_the_rest_of_its_run_is_undone_and_merged_again(damaged):
    repair(damaged)
    undo(damaged, row=14), undo(damaged)
    assert "`undo` had put back 8 of these rows" in cli("repair").stdout
    assert (14 in stores.rows(damaged), len(stores.rows(damaged))) == (True, 8)


def test_an_archived_copy_comes_back_for_good_too(tmp_path):
    store = stores.create(
        tmp_path, s="@10.5: U a {active=0} {compacted=1}\n2: A 1 {active=0} {compacted=1}\n" * 3
    )
    assert reclaim(store).removed == 4
    assert undo(store, row=3).restored == {"s": 2}
    assert (reclaim(store).removed, repair(store, rows=[3, 4]).removed) == (0, 2)


def test_what_cannot_come_back_is_said_beforehand_and_is_an_error(damaged):
    repair(damaged)
    stores.write(damaged, LATER)
    repair(damaged)
    stores.sql(damaged, "DELETE FROM messages WHERE id > 16")
    assert re.search(r"Run 2: .*cannot be undone(?s:.*)Run 1: .*in effect", cli("undo", "--list").stdout)
    for asked in (["--run", "2"], ["--row", "17"], ["--row", "1"]):
        done = cli("undo", *asked, expect=1)
        assert "run 1" not in (done.stdout + done.stderr).lower()
    assert len(stores.rows(damaged)) == 7
    with pytest.raises(DedupError, match="deleted or rewritten"):
        undo(damaged, run=2)


def test_a_survivor_that_is_gone_holds_back_no_other_and_not_for_ever(damaged):
    original = stores.rows(damaged)
    repair(damaged)
    stores.sql(damaged, "UPDATE messages SET content = 'edited' WHERE id = 15")
    assert undo(damaged).restored == {"s": 8}
    assert undo(damaged).run is None
    stores.sql(damaged, "UPDATE messages SET content = 'hi' WHERE id = 15")
    assert (undo(damaged).restored, stores.rows(damaged)) == ({"s": 1}, original)


def test_it_reverses_the_last_command_and_no_older_run(crowded):
    work, family = (crowded / "profiles" / name / "state.db" for name in ("work", "family"))
    cli("repair", "-p", "default")
    assert cli("repair").stdout.count("To reverse it") == 1
    assert set(last_command([crowded, work, family])) == {work, family}
    cli("undo")
    assert [scan(store).undone for store in (crowded, work, family)] == [0, 108, 108]
    cli("undo")
    assert scan(crowded).undone == 108


def test_a_run_can_be_read_after_a_compaction(damaged):
    long = "word " * 60 + "end"
    stores.write(damaged, f"900: U {long}\n2: U#8 {long}, a Yes.")
    repair(damaged)
    stores.sql(damaged, "UPDATE messages SET active = 0, compacted = 1")

    [chat] = show_run(damaged, 1).sessions

    assert [(row.id, row.survivor, row.text, row.mark) for row in chat.rows][-3:] == [
        (13, 4, "Sunny.", "finish_reason"),
        (14, 15, "hi", "pair"),
        (17, 18, long, "pair"),
    ]
    assert cli_json("show", "--run", "1", damaged)["stores"][0]["result"]["sessions"][0]["rows"][0]["id"] == 5
    brief, full = (cli("show", "--run", "1", *more).stdout for more in ([], ["--full"]))
    assert ("the mark is a dropped finish_reason" in brief, long in brief, long in full) == (
        True,
        False,
        True,
    )


def test_the_survivor_of_a_stub_gives_the_whole_text_back_with_the_last_copy(tmp_path):
    store = stores.create(tmp_path, "schema31", s=CASES["clone: a result that was carried as a stub"][1])
    original = stores.data(store)
    repair(store)
    undo(store, row=6)
    assert stores.data(store) == original


def test_several_rows_come_back_or_none(damaged):
    original = stores.rows(damaged)
    repair(damaged)
    cli("undo", "--row", "6", "--row", "1", expect=1)
    assert len(stores.rows(damaged)) == 7
    [entry] = cli_json("undo", "--row", "6", "--row", "14", "--row", "7")["stores"]
    assert (entry["result"]["asked"], entry["result"]["restored"]) == ([6, 14, 7], {"s": 5})
    assert [i for i in original if i not in stores.rows(damaged)] == [10, 11, 12, 13]


def test_an_undo_that_restores_nothing_fails(damaged):
    assert cli_json("undo", expect=1)["error"]["code"] == "not_restorable"
    backup = repair(damaged).backup
    stores.sql(damaged, "UPDATE messages SET content = 'edited'")
    assert str(backup) in cli("undo", expect=1).stdout
    assert "nothing to undo" in cli("undo", expect=1).stderr
    cli("status", "--check")


def test_after_upgrade_both_ways_back_are_named(damaged):
    assert re.search(
        r"rows back: hermes-dedup undo .*\n.*constraint: hermes-dedup downgrade", cli("upgrade").stdout
    )


TURNS = "".join(f"@{n}0.5: U {letter}\n2: A {letter}\n" for n, letter in enumerate("abc", 1))


@pytest.mark.parametrize(
    ("text", "before", "since", "seen"),
    [
        (TURNS * 2 + "@90.5: U d", None, "id >= 5", "ab"),
        (TURNS * 2, None, "id >= 5", "ab"),
        (TURNS * 2 + "@90.5: U d", None, "id >= 13", "abcabc"),
        (TURNS + "9: U x\n" + TURNS, "id = 7", "0", "abcabc"),
        (TURNS + "9: U x\n" + TURNS + "@90.5: U d", "id = 7", "id >= 14", "abcabc"),
        (TURNS * 2 + "@90.5: U d", None, "id IN (5, 6)", "ababd"),
    ],
    ids=["in the range", "at its end", "before it", "after an earlier one", "between two", "not a range"],
)
def test_a_row_in_a_range_that_was_taken_back_returns_so(tmp_path, text, before, since, seen):
    store = stores.create(tmp_path / "home", s=text)
    stores.sql(store, f"UPDATE messages SET active = 0 WHERE {before or 0}")
    assert repair(store).removed == 6
    stores.sql(store, f"UPDATE messages SET active = 0 WHERE {since}")
    said = cli("undo").stdout
    assert "".join(text for role, text, _ in stores.said(store) if role == "user") == seen
    assert ("outside the model's history" in said) == ("abc" not in seen)
