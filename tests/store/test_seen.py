"""What runs have seen is a mere cache: without it, every plan and report is the same."""

import shutil
from functools import partial

import pytest

from hermes_dedup import reclaim, repair, scan, status, undo, upgrade
from hermes_dedup.detect.memory import Memory
from hermes_dedup.store.hermes import rows
from hermes_dedup.store.ledger.seen import Seen
from tests.cases import CASES
from tests.rules.test_archive_rules import CASES as ARCHIVES
from tests.store.test_reclaim import write
from tests.store.test_undo import NO_BACKUP
from tests.support import hermes, script, stores, writers


def findings(store):
    return scan(store), repair(store, reclaim=True, dry_run=True)


def assert_the_cache_changes_nothing(store):
    quick = findings(store)
    with pytest.MonkeyPatch.context() as patch:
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

    def reclaim_stepwise(_):
        repair(store, reclaim=True, incremental=True)

    def merge_doubtful(_):
        repair(store, reclaim=True, sessions=list(stores.rows(store, "sessions")), include_doubtful=True)

    for step in (scan, repair, undo, upgrade, reclaim, undo, reclaim_stepwise, merge_doubtful):
        step(store)
        assert_the_cache_changes_nothing(store)


def test_after_a_run_only_the_chats_that_changed_are_read(damaged, fetched):
    stores.write(damaged, "30: U a, A 1\n" * 2, "repeats")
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
    "Codex": """UPDATE sessions SET model_config = '{"api_mode": "codex_app_server"}'""",
    "an import": """UPDATE sessions SET origin_json = '{"imported_from": "elsewhere"}'""",
    "another platform": "UPDATE sessions SET source = 'telegram'",
    "an older schema": "UPDATE schema_version SET version = 10",
    "a dropped trigger": "DROP TRIGGER hermes_dedup_changed; UPDATE messages SET active = 0 WHERE id = 2",
}


@pytest.mark.parametrize("change", SINCE)
@pytest.mark.parametrize("command", [repair, upgrade])
def test_whatever_hermes_has_changed_since_is_read_again(tmp_path, command, change):
    text = "30: U ok\n2: A So.\n9: U#1 ok\n9: U hm\n9: U hm\n30: U ping\n1.2: A pong, U ping, A pong"
    store = stores.create(tmp_path, s=text, other=script.PAIR, echo="30: U a\n4: U a, a 1")
    stores.write(store, "30: U a, a 1, U a, a 1", "fast")
    stores.write(store, "30: U hi\n3: U#1 hi", "unanswered")
    stores.sql(store, "UPDATE sessions SET source = 'signal'")
    command(store, options=NO_BACKUP)
    before = scan(store)
    stores.run_script(store, SINCE[change])
    assert scan(store) != before
    assert_the_cache_changes_nothing(store)


def test_an_incremental_dry_run_foretells_the_run(damaged):
    repair(damaged, sessions=["s"])
    undo(damaged)
    for name in "abc":
        stores.write(damaged, script.DAMAGE, name)
    write(damaged, ARCHIVES["timestamps kept"], "old")
    preview, result = (repair(damaged, incremental=True, reclaim=True, dry_run=dry) for dry in (True, False))
    assert (preview.by_kind, preview.rows, preview.tokens) == (result.by_kind, result.rows, result.tokens)
    assert result.removed == 29


def test_a_merge_that_changes_the_verdict_on_the_rest_settles_nothing(tmp_path, monkeypatch):
    """A trial rule that sees one more copy once the first is gone."""
    store = stores.create(tmp_path, s="30: U#1 hi\n9: U#1 hi\n9: U#1 hi")
    between = Memory.between
    monkeypatch.setattr(Memory, "between", lambda *given: between(*given)[:1])
    assert (repair(store).removed, scan(store).duplicates, status(store).waiting) == (1, 1, 1)
    assert_the_cache_changes_nothing(store)


@pytest.mark.parametrize("trigger", ["hermes_dedup_changed", "hermes_dedup_deleted"])
@pytest.mark.parametrize("command", [repair, upgrade, partial(repair, incremental=True)])
def test_a_trigger_that_another_tool_dropped_is_made_again(tmp_path, command, trigger):
    store = stores.create(tmp_path, s=script.PAIR, other="30: U#1 hi\n9: U#1 ho")
    command(store)
    whole = stores.schema(store)
    stores.run_script(
        store, f"DROP TRIGGER {trigger}; UPDATE messages SET content = 'hi' WHERE content = 'ho'"
    )
    command(store, **({"sessions": ["s"]} if command is repair else {}))
    assert stores.schema(store) == whole
    assert_the_cache_changes_nothing(store)
    command(store)
    assert (status(store).waiting, len(stores.said(store, "other"))) == (0, 1)


def test_a_change_to_a_rule_needs_no_new_number(tmp_path):
    store = stores.create(tmp_path / "home", s=script.PAIR, slow="30: U hi\n5000: U#1 hi, a hello")
    repair(store)
    package = shutil.copytree(hermes.ROOT / "hermes_dedup", tmp_path / "checkout" / "hermes_dedup")
    shutil.copytree(hermes.ROOT / "migrations", package.with_name("migrations"))
    rule = package / "detect" / "timing.py"
    rule.write_bytes(rule.read_bytes().replace(b"TURN_LIMIT = 3600.0", b"TURN_LIMIT = 9000.0"))
    stores.cli("scan", "--check", store)
    stores.cli("scan", "--check", store, apart=True, cwd=package.parent, expect=3)


def test_scan_counts_neither_sort_of_row_that_undo_has_put_back(damaged):
    write(damaged, ARCHIVES["timestamps kept"], "old")
    assert repair(damaged, reclaim=True).removed == 11
    undo(damaged)
    assert (scan(damaged).duplicates, scan(damaged).archive.copies) == (0, 0)
    assert repair(damaged, reclaim=True).removed == 11
