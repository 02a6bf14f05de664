"""Stores whose true conversation is known. They are not part of the project, and are used if present."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from hermes_dedup import upgrade
from hermes_dedup.commands.downgrade import downgrade
from hermes_dedup.commands.undo import undo
from tests.slow.test_released import released
from tests.support import hermes, stores

__all__ = ["released"]

SHARED = hermes.ROOT.parent / "shared"
CORPUS = sorted([*SHARED.glob("corpus/*/state.db"), *SHARED.glob("field/*/state.db")])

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
    for (*_, baseline), (removed, copies, verdict) in zip(untouched, repaired, strict=True):
        assert verdict == baseline
        assert verdict.startswith("0 messages lost")
        assert int(removed) >= 0.98 * int(copies)


def test_replays_go_from_a_store_that_the_released_rules_upgraded(tmp_path, released):
    folder = SHARED / "field" / "replays-v22"
    store = shutil.copyfile(folder / "state.db", tmp_path / "state.db")
    released("upgrade", store)
    upgrade(store)
    messages = json.loads((folder / "truth.json").read_text())["messages"]
    assert list(stores.rows(store)) == sorted(ids[0] for ids in messages)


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
