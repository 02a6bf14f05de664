"""Both ways of taking rows out of the search indexes, and the guard against an index that has drifted."""

from contextlib import nullcontext

import pytest

from hermes_dedup import DedupError, WriteOptions, repair, undo
from tests.support import script, stores

LONG = script.DAMAGE.replace("T sunny", "T sunny " + "filler " * 99 + "beyond")


def phases(command, store):
    seen = set()
    command(store, progress=lambda task, *_: seen.add(task), options=WriteOptions(verify=True))
    return seen


def hits(store):
    return [
        stores.sql(store, f"SELECT rowid FROM {index} WHERE {index} MATCH '{word}'")
        for (index,) in stores.sql(store, "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL%'")
        for word in ("weather", "sunny", "hello", "beyond")
    ]


def configured(store):
    """Apple's SQLite lets nobody take a setting back, so there a default may come to be spelled out."""
    tables = stores.sql(store, "SELECT name FROM sqlite_master WHERE name LIKE '%fts%config' ORDER BY 1")
    default = {"automerge": 4, "crisismerge": 16} if stores.APPLE else {}
    return [default | dict(stores.sql(store, f"SELECT * FROM {table}")) for (table,) in tables]


@pytest.mark.parametrize("layout", stores.LAYOUTS)
def test_either_way_gives_the_same_index_and_keeps_hermess_schema_and_settings(tmp_path, layout, way):
    check_both_ways(stores.create(tmp_path, layout, s=LONG), way)


def check_both_ways(store, way):
    stores.sql(store, "INSERT INTO messages_fts (messages_fts, rank) VALUES ('automerge', 7)")
    schema, settings = stores.schema(store), configured(store)
    before = hits(store)

    assert ("Indexing" in phases(repair, store)) == (way == "refill")

    left = stores.rows(store)
    assert hits(store) == [[hit for hit in found if hit[0] in left] for found in before]
    assert set(schema) < set(stores.schema(store))
    assert configured(store) == settings
    stores.assert_sound(store)
    undo(store)
    assert (hits(store), configured(store)) == (before, settings)
    stores.assert_sound(store)


def segments(store):
    [(count,)] = stores.sql(store, "SELECT count(DISTINCT id >> 37) FROM messages_fts_data WHERE id >> 37")
    return count


@pytest.mark.parametrize("interrupted", [False, True])
def test_segments_wait_for_the_compaction_and_hermess_settings_do_not(
    tmp_path, monkeypatch, way, interrupted
):
    monkeypatch.setattr("hermes_dedup.store.hermes.messages.BATCH", 1)  # each batch becomes a segment
    store = stores.create(tmp_path, "schema31-trigram", **{f"s{n}": LONG for n in range(6)})
    stores.sql(
        store, "INSERT INTO messages_fts_trigram (messages_fts_trigram, rank) VALUES ('crisismerge', 9)"
    )
    settings, before = configured(store), hits(store)

    def progress(task, *_):
        if interrupted and task == "Vacuuming":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) if interrupted else nullcontext():
        repair(store, reclaim=True, progress=progress)

    left = stores.rows(store)
    assert segments(store) in (range(17, 256) if interrupted else [1])
    assert hits(store) == [[hit for hit in found if hit[0] in left] for found in before]
    assert configured(store) == settings
    stores.write(store, "30: U more")
    assert segments(store) < 16
    stores.assert_sound(store)


UNINDEX = """INSERT INTO messages_fts_trigram (messages_fts_trigram, rowid, content)
    SELECT 'delete', id, content FROM messages WHERE id = 14"""


@pytest.fixture
def late(tmp_path):
    return stores.create(tmp_path, "schema31-trigram", s=script.DAMAGE)


def test_a_permanent_marker_does_not_turn_the_drift_guard_off(late):
    stores.run_script(
        late, f"{UNINDEX}; INSERT INTO state_meta VALUES ('fts_tool_full_content_high_water', 3)"
    )
    with pytest.raises(DedupError, match=r"messages_fts_trigram\(messages_fts_trigram\)"):
        repair(late)


def test_during_hermess_rebuild_its_triggers_decide(late):
    stores.run_script(
        late,
        """INSERT INTO messages_fts_trigram (messages_fts_trigram) VALUES ('delete-all');
        INSERT INTO state_meta VALUES ('fts_rebuild_high_water', 16)""",
    )
    assert "Indexing" not in phases(repair, late)
    assert len(stores.rows(late)) == 7
    assert stores.sql(late, "SELECT * FROM messages_fts_trigram_docsize") == []


def test_drift_that_sqlite_meets_is_blamed_on_the_right_index(late):
    stores.write(late, "".join(f"30: U {n}\n2: A {n}\n" for n in range(20)), "other")
    stores.run_script(
        late,
        """DROP TRIGGER messages_fts_trigram_update;
        UPDATE messages SET content = hex(zeroblob(999)) WHERE id IN (14, 15)""",
    )
    with pytest.raises(DedupError) as raised:
        repair(late)
    assert raised.value.cause == "The search index messages_fts_trigram is out of step with the messages."
