"""A fork's own objects around `messages` are never harmed, and are named when they stand in the way."""

import pytest

from hermes_dedup import DedupError, Held, WriteOptions, downgrade, repair, scan, undo, upgrade
from tests.support import script, stores

REFERENCES = {
    "notes.message": "CREATE TABLE notes (message REFERENCES messages); INSERT INTO notes VALUES (14)",
    "messages.reply_to": """ALTER TABLE messages ADD reply_to REFERENCES messages (id) ON DELETE CASCADE;
        UPDATE messages SET reply_to = 14 WHERE id = 16""",
    "live_voice_projections.row_id": "CREATE TABLE live_voice_projections AS SELECT 14 AS row_id",
    "seen.message_id": """CREATE TABLE seen AS SELECT 's' AS session_id, 14 AS message_id,
        5 AS platform_message_id UNION SELECT 'other', 6, NULL""",
    "external.result_json": """CREATE TABLE external AS
        SELECT 's' AS session_id, '{"row_id": 14}' AS result_json UNION SELECT 's', 'no JSON'""",
    "pins.chat, at": """CREATE TABLE pins (chat, at,
        FOREIGN KEY (chat, at) REFERENCES Messages (session_id, timestamp));
        INSERT INTO pins SELECT session_id, timestamp FROM messages WHERE id IN (1, 14)""",
}


@pytest.mark.parametrize("name", REFERENCES)
def test_a_copy_that_is_referred_to_stays(damaged, name):
    stores.run_script(damaged, REFERENCES[name])
    assert name in stores.cli("upgrade", damaged, "--dry-run").stdout
    result = upgrade(damaged)
    assert (result.removed, result.held) == (
        8,
        (Held(session_id="s", rows=1, reason="referenced", name=name),),
    )
    assert 14 in stores.rows(damaged)


def test_and_goes_once_nothing_refers_to_it(damaged):
    stores.run_script(damaged, REFERENCES["notes.message"])
    upgrade(damaged)
    stores.sql(damaged, "UPDATE notes SET message = 15")
    assert upgrade(damaged).removed == 1


FILES = "CREATE TABLE files (message); INSERT INTO files VALUES (14); CREATE TRIGGER fork"
HARMFUL = {
    "delete rows of files": "AFTER DELETE ON messages BEGIN DELETE FROM files WHERE message = old.id; END",
    "change sessions.message_count": """AFTER DELETE ON messages BEGIN
        UPDATE sessions SET message_count = message_count - 1 WHERE id = old.session_id; END""",
    "delete rows of messages": "AFTER UPDATE ON messages BEGIN DELETE FROM messages WHERE id = 2; END",
}


def refusal(command, store, code="foreign_schema"):
    """The same in a dry run as in a real one, which changes nothing."""
    before, causes = stores.files(store.parent), set()
    for dry_run in (True, False):
        with pytest.raises(DedupError) as raised:
            command(store, dry_run=dry_run)
        assert raised.value.code == code
        causes.add(raised.value.cause)
    assert stores.files(store.parent) == before
    [cause] = causes
    return cause


@pytest.mark.parametrize("effect", HARMFUL)
@pytest.mark.parametrize("command", [repair, upgrade])
def test_a_trigger_that_would_do_harm_is_named(damaged, command, effect):
    stores.run_script(damaged, f"{FILES} {HARMFUL[effect]}")
    assert f"trigger fork {effect}" in refusal(command, damaged)


def test_triggers_that_log_or_count_inserts_are_borne(damaged):
    stores.run_script(
        damaged,
        f"""{FILES} AFTER DELETE ON messages BEGIN INSERT INTO files VALUES (old.id); END;
        CREATE TRIGGER counts AFTER INSERT ON messages BEGIN
            UPDATE sessions SET message_count = message_count + 1; DELETE FROM files; END;
        ALTER TABLE sessions ADD transcript_revision;
        CREATE TRIGGER revises AFTER DELETE ON messages BEGIN
            UPDATE sessions SET transcript_revision = 1; END""",
    )
    assert repair(damaged).removed == 9
    undo(damaged)
    assert len(stores.sql(damaged, "SELECT * FROM files")) == 10
    stores.assert_sound(damaged)


AUDIT = "CREATE TABLE audit AS SELECT * FROM messages WHERE 0;"
SELECT_STAR = {
    "trigger copier": """CREATE TRIGGER copier AFTER INSERT ON messages BEGIN
        INSERT INTO audit SELECT * FROM messages WHERE id = new.id; END""",
    "trigger archiver": """CREATE TRIGGER archiver BEFORE DELETE ON sessions BEGIN
        INSERT INTO audit SELECT * FROM messages WHERE session_id = old.id; END""",
    "view everything": "CREATE VIEW everything AS SELECT * FROM messages UNION ALL SELECT * FROM audit",
}


@pytest.mark.parametrize("name", SELECT_STAR)
def test_upgrade_does_not_break_what_selects_every_column(damaged, name):
    stores.run_script(damaged, AUDIT + SELECT_STAR[name])
    assert name in refusal(upgrade, damaged)
    assert repair(damaged).removed == 9


def test_what_bears_new_columns_or_was_broken_before_does_not_stop_it(damaged):
    stores.run_script(damaged, "CREATE VIEW plain AS SELECT * FROM messages; CREATE VIEW b AS SELECT f(1)")
    assert upgrade(damaged).removed == 9


BLOCKERS = {
    "view by_key": "CREATE VIEW by_key AS SELECT dedup_key FROM messages",
    "index by_position": "CREATE INDEX by_position ON messages (turn_seq)",
    "trigger copier": AUDIT + SELECT_STAR["trigger copier"],
}


@pytest.mark.parametrize("name", BLOCKERS)
def test_what_blocks_a_downgrade_is_named(tmp_path, name):
    store = stores.create(tmp_path, s=script.PAIR)
    upgrade(store, options=WriteOptions(backup=False))
    stores.run_script(store, BLOCKERS[name])
    assert name in refusal(downgrade, store)


def test_a_table_that_only_the_fork_can_read_stops_no_estimate(damaged):
    with stores.connect(damaged) as connection:
        connection.create_function("f", 1, str, deterministic=True)
        connection.executescript("CREATE TABLE x (a, b AS (f(a))); INSERT INTO x VALUES (1)")
    assert scan(damaged).duplicates == repair(damaged, dry_run=True).removed == 9
