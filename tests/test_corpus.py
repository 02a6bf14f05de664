"""Stores whose true conversation is known. They are not part of the project, and are used if present."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from hermes_dedup import upgrade
from hermes_dedup.commands.downgrade import downgrade
from hermes_dedup.commands.undo import undo
from tests.support import hermes, stores

SHARED = hermes.ROOT.parent / "shared"
CORPUS = sorted(SHARED.glob("corpus/*/state.db"))

pytestmark = pytest.mark.skipif(not CORPUS, reason="there is no corpus beside the checkout")


def test_nothing_is_lost_and_nearly_every_copy_goes():
    command = [sys.executable, SHARED / "tools" / "score.py", shlex.join([*stores.CLI, "repair", "{}"])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    scores = [
        (int(removed), int(copies)) for removed, copies in re.findall(r"(\d+)/(\d+) copies", done.stdout)
    ]
    assert len(scores) == len(CORPUS)
    assert all(removed >= 0.98 * copies for removed, copies in scores), done.stdout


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
