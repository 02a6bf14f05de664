"""The sieve and what runs have seen are shortcuts: without them, every plan and report is the same."""

import pytest

from hermes_dedup import repair, scan, undo, upgrade
from hermes_dedup.store.hermes import rows
from hermes_dedup.store.hermes.sieve import Sieve
from hermes_dedup.store.ledger.seen import Seen
from tests.cases import CASES
from tests.rules.test_archive_rules import CASES as ARCHIVES
from tests.store.test_reclaim import write
from tests.store.test_undo import NO_BACKUP
from tests.support import script, stores, writers


def findings(store):
    return scan(store), repair(store, reclaim=True, dry_run=True)


def assert_the_shortcuts_change_nothing(store):
    quick = findings(store)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sieve, "tally", lambda *_: None)
        patch.setattr(Seen, "has", lambda *_: False)
        assert findings(store) == quick


@pytest.fixture
def fetched(monkeypatch):
    names, live_rows = [], rows.live_rows
    monkeypatch.setattr(rows, "live_rows", lambda *given: names.append(given[2]) or live_rows(*given))
    return names


def test_on_every_case_and_on_modelled_sessions(tmp_path):
    store = stores.create(tmp_path, "schema31")
    for name, (_, text) in CASES.items():
        stores.write(store, text, name)
    for seed in range(60):
        everything = writers.HEALTHY + writers.FAULTY, writers.REPLAYS + writers.REWRITES
        stores.insert(store, writers.session(seed, *everything).stored, f"s{seed}")
    for name, text in ARCHIVES.items():
        write(store, text, f"archive: {name}")
    for step in (scan, repair, undo, upgrade, lambda _: repair(store, reclaim=True)):
        step(store)
        assert_the_shortcuts_change_nothing(store)


def test_only_chats_with_an_odd_repeat_are_fetched_and_after_a_run_only_those_that_changed(damaged, fetched):
    stores.write(damaged, "30: U a\n2: A 1\n30: U b\n2: A 2", "plain")
    stores.write(damaged, "30: U a\n2: A 1\n" * 2, "paced")
    stores.write(damaged, "30: U a, A 1\n" * 2, "repeats")
    assert (scan(damaged).duplicates, sorted(fetched)) == (9, ["repeats", "s"])
    repair(damaged)
    fetched.clear()
    assert (scan(damaged).duplicates, fetched) == (0, [])
    stores.write(damaged, "900: U more", "repeats")
    assert (scan(damaged).duplicates, fetched) == (0, ["repeats"])


SINCE = {
    "a new row": "INSERT INTO messages (session_id, role, content, timestamp) VALUES ('s', 'user', '', 2e9)",
    "a deleted row": "DELETE FROM messages WHERE id = 2",
    "an edit": "UPDATE messages SET content = 'hi' WHERE id = 4",
    "a platform id": "UPDATE messages SET platform_message_id = '7' WHERE id = 5",
    "an undone reply": "UPDATE messages SET active = 0 WHERE id = 2",
    "another count of calls": "UPDATE sessions SET api_call_count = 9",
    "a dropped trigger": "DROP TRIGGER hermes_dedup_changed; UPDATE messages SET active = 0 WHERE id = 2",
}


@pytest.mark.parametrize("change", SINCE)
@pytest.mark.parametrize("command", [repair, upgrade])
def test_whatever_hermes_has_changed_since_is_read_again(tmp_path, command, change):
    text = "30: U ok\n2: A So.\n9: U#1 ok\n9: U hm\n9: U hm\n30: U ping\n1.2: A pong, U ping, A pong"
    store = stores.create(tmp_path, s=text, other=script.PAIR)
    command(store, options=NO_BACKUP)
    before = scan(store)
    stores.run_script(store, SINCE[change])
    assert scan(store) != before
    assert_the_shortcuts_change_nothing(store)


def test_an_incremental_dry_run_foretells_the_run(damaged):
    repair(damaged, sessions=["s"])
    undo(damaged)
    for name in "abc":
        stores.write(damaged, script.DAMAGE, name)
    write(damaged, ARCHIVES["timestamps kept"], "old")
    preview, result = (repair(damaged, incremental=True, reclaim=True, dry_run=dry) for dry in (True, False))
    assert (preview.by_kind, preview.rows, preview.tokens) == (result.by_kind, result.rows, result.tokens)
    assert result.removed == 29
