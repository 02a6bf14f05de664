"""Stores whose true conversation is known. They are not part of the project, and are used if present."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from hermes_dedup import downgrade, repair, undo, upgrade
from tests.slow.test_released import released
from tests.support import hermes, stores

__all__ = ["released"]

SHARED = hermes.ROOT.parent / "shared"
CORPUS = sorted(file for name in ("corpus", "field", "writers") for file in SHARED.glob(f"{name}/*/state.db"))
IN_TURNS_THAT_STAY = {"two-compactors-v31": 3}  # copies behind a summary, or a prompt, that stands only once

pytestmark = pytest.mark.skipif(not CORPUS, reason="there is no corpus beside the checkout")


def score(*command, files=CORPUS):
    """For each store: the copies removed, all its copies, and the rest of the verdict."""
    scorer = [sys.executable, SHARED / "tools" / "score.py", shlex.join(command), *(f.parent for f in files)]
    return re.findall(
        r"(\d+)/(\d+) copies removed, (.*)", subprocess.run(scorer, capture_output=True, text=True).stdout
    )


def test_nothing_is_lost_and_nearly_every_copy_goes():
    # With a recent SQLite, the scorer finds fault with one search index before anything is done to it.
    untouched, repaired = score(sys.executable, "-c", "pass"), score(*stores.CLI, "repair", "{}")
    assert len(repaired) == len(CORPUS)
    for file, (*_, baseline), (removed, copies, verdict) in zip(CORPUS, untouched, repaired, strict=True):
        assert verdict == baseline
        assert verdict.startswith("0 messages lost")
        assert int(removed) >= 0.98 * (int(copies) - IN_TURNS_THAT_STAY.get(file.parent.name, 0))


def test_replays_go_from_a_store_that_the_released_rules_upgraded(tmp_path, released):
    folder = SHARED / "field" / "replays-v22"
    store = shutil.copyfile(folder / "state.db", tmp_path / "state.db")
    released("upgrade", store)
    upgrade(store)
    messages = json.loads((folder / "truth.json").read_text())["messages"]
    assert list(stores.rows(store)) == sorted(ids[0] for ids in messages)


@pytest.mark.parametrize("source", CORPUS, ids=lambda path: path.parent.name)
def test_a_store_that_a_release_upgraded_ends_like_a_fresh_one(tmp_path, released, source):
    fresh, store = (shutil.copyfile(source, tmp_path / name) for name in ("fresh.db", "state.db"))
    repair(fresh)
    released("upgrade", store)
    before = set(stores.rows(store))

    upgrade(store)
    assert set(stores.rows(store)) >= before.intersection(stores.rows(fresh))

    while undo(store).run:
        pass
    repair(store)
    assert stores.rows(store) == stores.rows(fresh)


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
