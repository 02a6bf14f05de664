"""Stores that the released code wrote open whole. That code comes from this repository's history."""

import io
import subprocess
import sys
import tarfile
import tempfile
from functools import cache

import pytest

from hermes_dedup import (
    append_message,
    downgrade,
    list_runs,
    repair,
    scan,
    show,
    undo,
    upgrade,
)
from tests.cases import NOTE
from tests.store.test_upgrade import AT_RISK
from tests.support import hermes, script, stores

# Each with the revisions that it can leave a store at.
RELEASES = {
    "aa244bb": [("0001",), ("0002",)],
    "15a6798": [("0003",), ("0004",)],
    "906b136": [("0005",), ("0006",)],
    "1dd31bb": [("0007",), ("0008",)],
}
KEYS = f"SELECT id, {', '.join(stores.KEYS)} FROM messages"
LATER = f"@900.5: U {NOTE}go {{api_content=sent}}\n3: C ls, T x, U#8 go"


@cache
def release(commit):
    """Runs the CLI of that commit."""
    archive = subprocess.run(["git", "archive", commit], cwd=hermes.ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tempfile.TemporaryDirectory()
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder.name, filter="data")

    def run(*arguments):
        subprocess.run([sys.executable, "-m", "hermes_dedup", *arguments], cwd=folder.name, check=True)

    run.commit = commit
    return run


@pytest.fixture(params=RELEASES)
def released(request):
    return release(request.param)


def undo_all(store):
    for run in list_runs(store).runs:
        if run.standing:
            undo(store, run=run.id)


@pytest.mark.parametrize("layout", ["0.19.0", "schema31"])
@pytest.mark.parametrize("command", ["repair", "upgrade"])
@pytest.mark.parametrize("upgraded_first", [False, True])
def test_its_runs_are_undone_exactly(tmp_path, released, layout, command, upgraded_first):
    store = stores.create(tmp_path, layout, s=script.DAMAGE)
    schema, rows = stores.schema(store), stores.rows(store)
    released(command, store)
    added = stores.write(store, LATER)[""]
    rows |= {i: row for i, row in stores.rows(store).items() if i in added}
    released(command, store)
    [revision] = stores.sql(store, "SELECT * FROM hermes_dedup_version")
    assert revision in RELEASES[released.commit]

    assert [run.removed for run in list_runs(store).runs] == [1, 9]
    assert len(show(store, "s").rows) == 9
    if upgraded_first:
        assert upgrade(store).removed == 0
    assert [undo(store).restored for _ in range(2)] == [{"s": 1}, {"s": 9}]

    assert stores.rows(store) == rows
    stores.assert_sound(store)
    downgrade(store)
    assert stores.schema(store) == schema


def test_the_keys_are_the_same(tmp_path, released):
    old, new = (stores.create(tmp_path / name, s=script.DAMAGE + LATER) for name in ("old", "new"))
    released("upgrade", old)
    keys = stores.sql(old, KEYS)
    upgrade(old)
    upgrade(new)
    assert stores.sql(old, KEYS) == stores.sql(new, KEYS) == keys
    assert upgrade(old).keyed_sessions == 0


@pytest.mark.parametrize("command", [repair, upgrade])
def test_what_it_kept_and_what_a_writer_numbered_stays(tmp_path, released, command):
    store = stores.create(tmp_path, kept="30: U hi\n15: U hi\n1: U#1 hi, a hello", s="30: U a\n2: A b")
    released("upgrade", store)
    with stores.connect(store) as connection:
        append_message(connection, "s", "user", "ok", turn_seq=2)
        append_message(connection, "s", "user", "ok", turn_seq=3, platform_message_id="7")
    stores.write(store, script.PAIR, "new")
    assert [command(store).removed for _ in range(2)] == [1, 0]


def test_what_was_undone_stays_undone(damaged, released):
    released("upgrade", damaged)
    released("undo", damaged)
    assert (scan(damaged).undone, upgrade(damaged).removed, repair(damaged).removed) == (9, 0, 9)


def test_what_it_deferred_is_merged_later(tmp_path, released):
    store = stores.create(tmp_path, "0.16.0", s=AT_RISK)
    released("upgrade", store)
    stores.sql(store, "UPDATE sessions SET ended_at = 5")
    assert upgrade(store).removed == 1
