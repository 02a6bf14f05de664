"""Stores whose true conversation is known. They are not part of the project, and are used if present."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from hermes_dedup import downgrade, repair, show, undo, upgrade
from tests.slow.test_released import released
from tests.store.test_seen import assert_the_cache_changes_nothing
from tests.support import hermes, stores

__all__ = ["released"]

SHARED = hermes.ROOT.parent / "shared"
SCORED, OTHERS = (
    sorted(file for name in names for file in SHARED.glob(f"{name}/*/state.db"))
    for names in (("corpus", "field", "writers"), ("repeats", "reports"))
)
CORPUS = SCORED + OTHERS

pytestmark = pytest.mark.skipif(not CORPUS, reason="there is no corpus beside the checkout")


def score(*command, files):
    """For each store: the copies removed, all its copies, and the rest of the verdict."""
    scorer = [sys.executable, SHARED / "tools" / "score.py", shlex.join(command), *(f.parent for f in files)]
    return re.findall(
        r"(\d+)/(\d+) copies removed, (.*)", subprocess.run(scorer, capture_output=True, text=True).stdout
    )


def test_nothing_is_lost_and_nearly_every_copy_goes():
    # The scorer wants a stub to stay, and not its whole result.
    files = [file for file in CORPUS if file.parent.name != "carried-stub-v31"]
    # With a recent SQLite, it finds fault with one search index before anything is done to it.
    untouched = score(sys.executable, "-c", "pass", files=files)
    repaired = score(*stores.CLI, "repair", "{}", files=files)
    assert [verdict for *_, verdict in repaired] == [verdict for *_, verdict in untouched]
    assert [verdict[:15] for *_, verdict in repaired] == ["0 messages lost"] * len(files)
    removed, copies = (sum(int(counts[n]) for counts in repaired[: len(SCORED)]) for n in (0, 1))
    assert removed >= 0.939 * copies


@pytest.mark.parametrize(
    "source", sorted(SHARED.glob("reports/*/state.db")), ids=lambda path: path.parent.name
)
def test_each_reported_copy_goes_or_is_offered(tmp_path, source):
    store = shutil.copyfile(source, tmp_path / "state.db")
    repair(store)
    sure = {
        row.id
        for name in stores.rows(store, "sessions")
        for row in show(store, name).rows
        if row.verdict == "stays"
    }
    messages = json.loads(source.with_name("truth.json").read_text())["messages"]
    assert [ids for ids in messages if len(sure.intersection(ids)) > 1] == []


@pytest.mark.parametrize("source", CORPUS, ids=lambda path: path.parent.name)
def test_the_cache_changes_nothing(tmp_path, source):
    store = shutil.copyfile(source, tmp_path / "state.db")
    assert_the_cache_changes_nothing(store)
    repair(store, reclaim=True)
    assert_the_cache_changes_nothing(store)


@pytest.mark.parametrize("source", CORPUS, ids=lambda path: path.parent.name)
def test_a_store_that_a_release_upgraded_ends_like_a_fresh_one(tmp_path, released, source):
    fresh, store = (shutil.copyfile(source, tmp_path / name) for name in ("fresh.db", "state.db"))
    repair(fresh)
    released("upgrade", store)

    upgrade(store)
    assert stores.data(store) == stores.data(fresh)

    while undo(store).run:
        pass
    assert stores.data(store) == stores.data(shutil.copyfile(source, fresh))


@pytest.mark.parametrize("source", CORPUS, ids=lambda path: path.parent.name)
def test_upgrade_undo_and_downgrade_give_back_the_original(tmp_path, source):
    store = shutil.copyfile(source, tmp_path / "state.db")
    original = stores.state(store)
    upgrade(store)
    stores.assert_keyed(store)
    undo(store)
    stores.assert_keyed(store)
    downgrade(store)
    assert stores.state(store) == original
