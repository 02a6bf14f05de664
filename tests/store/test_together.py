"""`repair --reclaim`: both sorts of copy in one run, and giving space back."""

import shutil

import pytest

from hermes_dedup import (
    DedupError,
    WriteOptions,
    list_runs,
    reclaim,
    repair,
    scan,
    show,
    status,
    undo,
    upgrade,
)
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.support import bulk, script, stores

NO_BACKUP = WriteOptions(backup=False)


def mixed(folder, layout="schema22"):
    """One session has both sorts."""
    store = stores.create(folder, layout)
    write(store, CASES["timestamps kept"])
    stores.write(store, script.DAMAGE)
    return store


@pytest.mark.parametrize("layout", ["schema22", "schema33"])
def test_one_run_does_what_two_did_and_one_undo_reverses_it(tmp_path, layout):
    store, twin = mixed(tmp_path / "one", layout), mixed(tmp_path / "two", layout)
    original, phases = stores.data(store), []
    repair(twin), reclaim(twin)
    preview = repair(store, reclaim=True, dry_run=True)

    result = repair(store, reclaim=True, progress=lambda task, *_: phases.append(task))

    assert stores.said(store) == stores.said(twin)
    assert list(stores.rows(store)) == list(stores.rows(twin))
    assert (preview.rows, preview.tokens, preview.by_kind) == (result.rows, result.tokens, result.by_kind)
    assert (result.by_kind, result.file_bytes.after) == (
        {"triple": 8, "archived": 2, "pair": 1},
        store.stat().st_size,
    )
    assert result.tokens.before > result.tokens.after
    assert status(store).savings.bytes <= max(result.file_bytes.before - result.file_bytes.after, 0)
    assert [phases.count(task) for task in ("Committing", "Vacuuming")] == [1, 1]
    assert (len(stores.backups(store)), [run.id for run in list_runs(store).runs]) == (1, [result.run_id])
    assert [len(show(store, "s", archived=sort).merged) for sort in (False, True)] == [9, 2]
    assert repair(store, reclaim=True).removed == 0

    undo(store)
    assert stores.data(store) == original
    stores.assert_sound(store)
    assert status(store).undone == scan(store).undone
    assert (status(store).undone, reclaim(store).removed, upgrade(store).removed) == (11, 2, 0)


def test_a_run_is_undone_by_its_number_in_any_order(tmp_path):
    store = mixed(tmp_path)
    first, second = repair(store).run_id, reclaim(store).run_id
    stores.write(store, "@900.5: U later\n2: U#8 later, a Yes.")
    third = repair(store).run_id
    assert [undo(store, run=run).restored for run in (first, third)] == [{"s": 9}, {"s": 1}]
    for run, code in ((first, "not_restorable"), (9, "unknown_run")):
        with pytest.raises(DedupError) as raised:
            undo(store, run=run)
        assert raised.value.code == code
    assert [run.id for run in list_runs(store).runs if not run.undone] == [second]


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    """On natural text, with one row in six a copy."""
    store = stores.create(tmp_path_factory.mktemp("heavy"))
    bulk.append(store, bulk.tripled(1200, 0.1))
    reclaim(store, options=NO_BACKUP), repair(store, sessions=[], options=WriteOptions(vacuum=True))
    return store


@pytest.mark.parametrize("remover", ["repair", "Hermes"])
def test_reclaim_gives_back_what_removed_rows_left_in_the_indexes(heavy, tmp_path, remover):
    store = shutil.copy(heavy, tmp_path / "state.db")
    repair(store, options=NO_BACKUP) if remover == "repair" else stores.sql(
        store, "DELETE FROM messages WHERE id % 7 = 0"
    )
    size, found = store.stat().st_size, scan(store)
    assert found.space["free_pages"] < size / 10
    assert "Nothing to do" not in stores.cli("scan", store).stdout

    shrunk = reclaim(store, options=NO_BACKUP).file_bytes

    assert shrunk.after < 0.9 * size
    assert remover == "Hermes" or 0.7 < found.reclaimable_bytes / (size - shrunk.after) < 1.3
    assert reclaim(store).file_bytes is None


def test_the_parts_of_the_file_add_up_and_are_near_the_truth(heavy):
    space, size = scan(heavy).space, heavy.stat().st_size
    assert sum(space.values()) == size
    assert space["archived_messages"] == 0
    if ("ENABLE_DBSTAT_VTAB",) not in stores.sql(heavy, "PRAGMA compile_options"):
        pytest.skip("needs dbstat for the truth")
    for part, tables in (("live_messages", "messages"), ("search_indexes", "messages_fts*")):
        [(truth,)] = stores.sql(heavy, "SELECT sum(pgsize) FROM dbstat WHERE name GLOB ?", tables)
        assert abs(space[part] - truth) < 0.05 * size
