import sqlite3
import tomllib
from pathlib import Path

import pytest

from hermes_dedup import Change, repair, scan, status, upgrade
from hermes_dedup.commands.downgrade import downgrade
from hermes_dedup.store.ledger.rules import RULES
from tests.support import script, stores

REVISIONS = ("0001", "0002", "0003", "0004", "0005", "0006", "0007", "0008", "0009", "0010")
AT_RISK = "30: U one\n1: U#1 one\n9: U#2 two, a Both."


@pytest.mark.parametrize("layout", stores.LAYOUTS)
def test_upgrade_again_and_downgrade(tmp_path, layout):
    store = stores.create(tmp_path, layout, s=script.TRIPLE, repeats="30: U ok\n2: A Done.\n" * 2)
    original = stores.schema(store)

    result = upgrade(store)
    assert (result.removed, result.migrations) == (8, REVISIONS)
    assert scan(store).constraint
    stores.assert_keyed(store)
    stores.assert_sound(store)

    before = stores.files(tmp_path)
    again = upgrade(store)
    assert stores.files(tmp_path) == before
    assert again.by_role["user"] == Change(before=3, after=3)

    repaired = stores.data(store)
    assert downgrade(store).runs_forgotten == 1
    assert (stores.schema(store), stores.data(store)) == (original, repaired)
    assert downgrade(store).migrations == ()
    stores.assert_sound(store)


def test_the_constraint_rejects_a_second_row_with_the_same_key(damaged):
    upgrade(damaged)
    indexed = stores.sql(damaged, "SELECT name FROM pragma_index_info('hermes_dedup_unique_message')")
    assert indexed == [("session_id",), ("role",), ("content_hash",), ("turn_seq",)]
    columns = "session_id, role, content_hash, turn_seq, timestamp"
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):
        stores.sql(damaged, f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages WHERE id = 1")


def test_the_keys_are_those_that_the_docs_define(tmp_path):
    """Stores hold these values, so they can never change."""
    store = stores.create(tmp_path, s="30: T héllo")
    upgrade(store)
    assert stores.sql(store, "SELECT content_hash, turn_seq, dedup_key FROM messages") == [
        ("bce3f0211667ac320ee915c9604dce47", 0, "0e98b384201210c96ae37d2e4534116a")
    ]


def test_dry_runs_write_nothing(damaged):
    before = stores.files(damaged.parent)
    assert upgrade(damaged, dry_run=True).migrations == REVISIONS
    assert stores.files(damaged.parent) == before
    upgrade(damaged)
    before = stores.files(damaged.parent)
    assert downgrade(damaged, dry_run=True).migrations == REVISIONS[::-1]
    assert stores.files(damaged.parent) == before


def test_later_rows_are_keyed_without_a_backup_and_merged_with_one(damaged):
    stores.write(damaged, "30: U other", "untouched")
    upgrade(damaged)
    stores.write(damaged, "@500.5: U more\n2: A Yes.")
    result = upgrade(damaged)
    assert (result.keyed_sessions, result.backup) == (1, None)

    stores.write(damaged, "@600.5: U last")
    upgrade(damaged)
    stores.write(damaged, "@602.5: U#9 last, a Bye.")
    assert upgrade(damaged).removed == 1
    assert len(stores.backups(damaged)) == 2
    stores.assert_keyed(damaged)


CHANGES = {
    "a row deleted": "DELETE FROM messages WHERE id = 2",
    "a row archived": "UPDATE messages SET active = 0 WHERE id = 2",
    "text edited": "UPDATE messages SET content = 'edited' WHERE id = 4",
    "keys cloned into a child": """INSERT INTO messages (session_id, role, content, timestamp, content_hash,
        turn_seq, dedup_key) SELECT 'child', role, content, timestamp, content_hash, turn_seq, dedup_key
        FROM messages WHERE id = 1""",
    "our index dropped": "DROP INDEX hermes_dedup_unique_message",
    "our column dropped": "DROP TRIGGER hermes_dedup_clear_keys; ALTER TABLE messages DROP dedup_key",
    "keys cloned while our index was gone": """DROP INDEX hermes_dedup_unique_message;
        INSERT INTO messages (session_id, role, content, timestamp, content_hash, turn_seq, dedup_key)
        SELECT session_id, role, content, 2e9, content_hash, turn_seq, dedup_key
        FROM messages WHERE id = 1""",
    "our trigger dropped": "DROP TRIGGER hermes_dedup_clear_keys",
}


@pytest.mark.parametrize("change", CHANGES)
def test_upgrade_again_notices(damaged, change):
    upgrade(damaged)
    whole = stores.schema(damaged)
    stores.run_script(damaged, CHANGES[change])
    assert upgrade(damaged).keyed_sessions == 1
    stores.assert_keyed(damaged)
    assert stores.schema(damaged) == whole


def test_new_rules_examine_every_session_once(damaged, monkeypatch):
    stores.write(damaged, "30: U other", "other")
    upgrade(damaged)
    monkeypatch.setattr("hermes_dedup.store.ledger.seen.RULES", RULES + 1)
    assert (status(damaged).waiting, upgrade(damaged).removed, status(damaged).waiting) == (2, 0, 0)


def test_repair_keys_an_upgraded_store_again(damaged):
    upgrade(damaged)
    stores.write(damaged, "@500.5: U more\n2: U#5 more, a Yes.")
    assert repair(damaged).removed == 1
    stores.assert_keyed(damaged)


@pytest.mark.parametrize(
    "way_out", ["UPDATE sessions SET ended_at = 5", "UPDATE schema_version SET version = 16"]
)
@pytest.mark.parametrize(
    "command", ["repair", "repair --session risky --session fine", "repair --incremental", "upgrade"]
)
def test_merges_that_old_hermes_cannot_bear_wait(tmp_path, command, way_out):
    store = stores.create(tmp_path / "home", "schema14", risky=AT_RISK, fine=script.PAIR)
    for removed in (1, 0):
        result = stores.cli_json(*command.split())["stores"][0]["result"]
        assert ([s["session_id"] for s in result["deferred"]], result["removed"]) == (["risky"], removed)
    for line, code in ((command, 0), ("scan --check", 0), ("show risky", 0), ("status --check", 3)):
        assert "Update Hermes, or send /new" in stores.cli(*line.split(), expect=code).stdout

    stores.sql(store, way_out)

    assert stores.cli_json(*command.split())["stores"][0]["result"]["removed"] == 1
    stores.cli("status", "--check")


def test_no_sqlalchemy_is_admitted_that_fails_to_import_on_python_3_15():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [oldest] = (line.split(">=")[1] for line in project["dependencies"] if line.startswith("sqlalchemy"))
    assert tuple(map(int, oldest.split("."))) >= (2, 0, 31)
