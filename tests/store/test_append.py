import inspect
import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier

import pytest

import hermes_dedup
from hermes_dedup import DedupError, append_message, next_turn_seq, upgrade
from tests.support import hermes, stores

CALL = [{"id": "call_0", "type": "function", "function": {"name": "ls", "arguments": "{}"}}]


@pytest.fixture(params=["schema14", "schema31"])
def store(request, tmp_path):
    path = stores.create(tmp_path, request.param, s="30: U first\n2: A First.")
    upgrade(path)
    return path


@pytest.fixture
def connection(store):
    with closing(sqlite3.connect(store)) as connection:
        connection.row_factory = lambda cursor, row: {"a fork's own": row}
        yield connection


@pytest.mark.parametrize("ids", [(None, "om_1"), ("om_1", None)])
def test_the_writes_of_42039_leave_one_row(store, connection, ids):
    returned = [
        append_message(connection, "s", "user", "quince", turn_seq=2, platform_message_id=i) for i in ids
    ]
    assert returned == [3, 3]
    assert stores.sql(store, "SELECT id, platform_message_id FROM messages WHERE id > 2") == [(3, "om_1")]
    assert stores.sql(store, "SELECT rowid FROM messages_fts WHERE messages_fts MATCH 'quince'") == [(3,)]
    stores.assert_sound(store)


def test_the_writes_of_860_leave_one_turn_with_the_keys_that_upgrade_gives(store, connection):
    turn = [
        ("user", "go", {}),
        ("assistant", None, {"tool_calls": CALL}),
        ("tool", "x", {"tool_call_id": "call_0", "tool_name": "ls"}),
        ("assistant", "So.", {"columns": {"reasoning": "hm"}}),
    ]
    for finish_reason in (None, "stop", None):
        for position, (role, content, more) in enumerate(turn, 2):
            append_message(
                connection, "s", role, content, turn_seq=position, finish_reason=finish_reason, **more
            )
    written = stores.state(store)
    assert [row["finish_reason"] for row in stores.rows(store).values()][2:] == ["stop"] * 4
    connection.close()
    upgrade(store)
    assert stores.state(store) == written
    stores.assert_sound(store)


def test_real_repeats_stay_also_through_upgrade(store, connection):
    append_message(connection, "s", "user", "ok", turn_seq=2)
    append_message(connection, "s", "user", "ok", turn_seq=3, platform_message_id="1")
    connection.close()
    for _ in range(2):
        assert upgrade(store).removed == 0
        stores.sql(store, "DROP TRIGGER hermes_dedup_clear_keys")


def test_what_a_writer_numbered_outlasts_new_rules(store, connection):
    append_message(connection, "s", "user", "ok", turn_seq=2)
    append_message(connection, "s", "user", "ok", turn_seq=3, platform_message_id="1")
    connection.close()
    upgrade(store)
    stores.sql(store, "DELETE FROM hermes_dedup_seen")
    assert upgrade(store).removed == 0


def test_the_next_position_counts_unkeyed_rows_and_is_never_a_taken_one(store, connection):
    stores.write(store, "30: U ok, M, A undone {active=0}")
    assert next_turn_seq(connection, "s") == 3
    first = append_message(connection, "s", "user", "ok", turn_seq=3)
    stores.sql(store, "DELETE FROM messages WHERE id = 1")
    assert append_message(connection, "s", "user", "ok", turn_seq=next_turn_seq(connection, "s")) != first


def test_a_store_that_was_never_upgraded_takes_the_message_without_keys(damaged):
    with stores.connect(damaged) as connection:
        position = next_turn_seq(connection, "s")
        assert (position, append_message(connection, "s", "user", "hi", turn_seq=position)) == (None, 17)
    stores.assert_sound(damaged)


def test_two_connections_at_once(store):
    together = Barrier(2, timeout=60)

    def write(with_id):
        with closing(sqlite3.connect(store, timeout=60)) as connection:
            for position in range(2, 22):
                together.wait()
                platform_id = str(position) if with_id else None
                yield append_message(
                    connection, "s", "user", "ok", turn_seq=position, platform_message_id=platform_id
                )

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(list, map(write, (False, True)))
    assert first == second == list(stores.rows(store))[2:]
    assert stores.sql(store, "SELECT count(platform_message_id) FROM messages") == [(20,)]
    stores.assert_sound(store)


def test_joins_the_callers_transaction(store, connection):
    connection.execute("BEGIN")
    append_message(connection, "s", "user", "ok", turn_seq=2, platform_message_id="1")
    with pytest.raises(DedupError, match="another platform id"):
        append_message(connection, "s", "user", "ok", turn_seq=2, platform_message_id="2")
    assert connection.in_transaction
    connection.rollback()
    assert len(stores.rows(store)) == 2


def test_keys_cloned_from_another_session_do_not_swallow_a_message(store, connection):
    stores.sql(
        store,
        """INSERT INTO messages (session_id, role, content, timestamp, content_hash, turn_seq, dedup_key)
        SELECT 'child', role, content, 1, content_hash, turn_seq, dedup_key FROM messages WHERE id = 2""",
    )
    assert append_message(connection, "child", "assistant", "First.", turn_seq=1) == 4


def test_refuses_a_store_without_the_constraint(damaged):
    with stores.connect(damaged) as connection, pytest.raises(DedupError, match="hermes-dedup upgrade"):
        append_message(connection, "s", "user", "hi", turn_seq=0)


def test_imports_only_the_standard_library():
    code = "import json, sys; from hermes_dedup import append_message; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-S", "-c", code], cwd=hermes.ROOT))
    assert {name.split(".")[0] for name in loaded if name[0] != "_"} - set(sys.stdlib_module_names) == {
        "hermes_dedup"
    }


def test_every_public_name_loads():
    assert [getattr(hermes_dedup, name).__name__ for name in hermes_dedup.__all__] == hermes_dedup.__all__


@pytest.mark.parametrize(
    ("between", "rows"),
    [(None, 1), (("user", "edited", "7"), 3), (("assistant", "So.", None), 3), (("user", "more", "8"), 2)],
)
def test_a_redelivered_prompt_is_one_row_until_it_is_edited_or_answered(store, connection, between, rows):
    for role, text, platform_id in filter(None, [("user", "hi", "7"), between, *[("user", "hi", "7")] * 2]):
        position = next_turn_seq(connection, "s")
        append_message(connection, "s", role, text, turn_seq=position, platform_message_id=platform_id)
    assert len(stores.rows(store)) == 2 + rows
    stores.assert_sound(store)


def test_it_has_no_numbered_placeholder_for_python_3_12_3_to_warn_of():
    assert not re.search(r"\?\d", inspect.getsource(inspect.getmodule(append_message)))
