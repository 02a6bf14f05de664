"""An unmodified Hermes goes on using the store after us."""

import sqlite3

import pytest

from hermes_dedup import Archive, repair, scan, upgrade
from hermes_dedup.commands.undo import undo
from tests.store.test_search import LONG, check_both_ways
from tests.support import hermes, script, stores

# The write sequence of hermes-agent#860, then real repeats.
WRITE = """
    import time
    db.create_session("s", "telegram")
    call = [{"id": "call_0", "type": "function", "function": {"name": "ls", "arguments": "{}"}}]
    turn = [
        dict(role="user", content="list the quinces"),
        dict(role="assistant", content="", tool_calls=call, finish_reason="tool_calls"),
        dict(role="tool", content="three quinces", tool_call_id="call_0"),
        dict(role="assistant", content=[{"type": "text", "text": "Three."}], finish_reason="stop"),
    ]
    # A set clock, so that a busy test machine cannot stretch a burst.
    clock = [1_780_000_000.25]
    real_time, time.time = time.time, lambda: clock[0]
    def store(messages, pause):
        for message in messages:
            clock[0] += pause
            db.append_message("s", **message)
    store(turn, 2)
    store(turn + [{**message, "finish_reason": None} for message in turn], 0.001)
    store([dict(role="user", content="ok"), dict(role="assistant", content="Done.")] * 2, 3)
"""


@pytest.fixture(params=hermes.RELEASES)
def upgraded(request, tmp_path):
    store = tmp_path / "state.db"
    hermes.run(request.param, store, WRITE)
    assert upgrade(store).by_kind == {"triple": 8}
    return request.param, store


def test_appends_searches_and_exports(upgraded):
    version, store = upgraded
    found, exported = hermes.run(
        version,
        store,
        """
        ids = [db.append_message("s", "user", "ok") for _ in range(2)]
        assert ids[0] != ids[1]
        result = [len(db.search_messages("quinces")), db.export_session("s")]
        """,
    )
    assert found == 2
    assert len(exported["messages"]) == exported["message_count"] == 10
    stores.assert_sound(store)


def test_rewrites_and_deletes(upgraded):
    version, store = upgraded
    conversation = stores.said(store)
    hermes.rewrite(version, store)
    assert upgrade(store).removed == 0
    assert stores.said(store) == conversation
    stores.assert_keyed(store)

    assert hermes.run(version, store, "result = db.delete_session('s')") is True
    upgrade(store)
    for table in ("sessions", "kept", "removed"):
        assert stores.sql(store, f"SELECT * FROM hermes_dedup_{table}") == []
    stores.assert_sound(store)


def test_newest_hermes_migrates_rewinds_and_compacts(upgraded):
    _, store = upgraded
    last_question = list(stores.rows(store))[-2]
    hermes.run("0.19.0", store, f"db.rewind_to_message('s', {last_question})")
    assert scan(store).schema_version == 22
    stores.assert_keyed(store)

    upgrade(store)
    hermes.run("0.19.0", store, f"db.restore_rewound('s', {last_question})")
    assert upgrade(store).keyed_sessions == 1
    stores.assert_keyed(store)

    hermes.run("0.19.0", store, "db.archive_and_compact('s', db.get_messages_as_conversation('s')[-4:])")
    assert upgrade(store).removed == 0
    stores.assert_keyed(store)
    assert len(stores.said(store)) == 4
    assert scan(store).archive == Archive(rows=8, displayed=2)  # a live twin does not make a row spare


@pytest.mark.parametrize("layout", ["0.19.0", "schema31"])
def test_compaction_that_clones_every_column(tmp_path, layout):
    store = stores.create(tmp_path, layout, s=script.DAMAGE)
    upgrade(store)
    columns = ", ".join(
        n for (n,) in stores.sql(store, "SELECT name FROM pragma_table_info('messages')") if n != "id"
    )
    clone = f"INSERT INTO messages ({columns}) SELECT {columns.replace('active', '1')} FROM messages"
    with pytest.raises(sqlite3.IntegrityError, match="UNIQUE"):
        stores.sql(store, clone)

    stores.run_script(store, f"UPDATE messages SET active = 0, compacted = 1; {clone}")

    assert upgrade(store).removed == 0
    assert len(stores.said(store)) == 6
    stores.assert_keyed(store)


@pytest.mark.parametrize("version", hermes.RELEASES)
def test_either_way_gives_the_real_indexes(tmp_path, version, way):
    store = stores.create(tmp_path, version, s=LONG)
    stores.sql(store, "UPDATE sessions SET ended_at = 5")
    check_both_ways(store, way)


def test_schema_4_is_upgraded_by_us_then_by_hermes_then_undone(tmp_path):
    store = stores.create(tmp_path, "schema4", s=script.TRIPLE)
    original = stores.rows(store)
    upgrade(store)
    assert hermes.run("0.19.0", store, "result = len(db.search_messages('weather'))") == 1

    undo(store)

    now = stores.rows(store)
    assert {i: {name: now[i][name] for name in row} for i, row in original.items()} == original
    assert {row["active"] for row in now.values()} == {1}
    stores.assert_sound(store)
    assert repair(store).removed == 8
