"""Stores whose true conversation is known. They are not part of the project, and are used if present."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from hermes_dedup import downgrade, questions, repair, show, undo, upgrade
from tests.slow.test_released import released, undo_all
from tests.store.test_seen import assert_the_cache_changes_nothing
from tests.support import hermes, stores

__all__ = ["released"]

SHARED = hermes.ROOT.parent / "shared"
SCORED, OTHERS = (
    sorted(file for name in names for file in SHARED.glob(f"{name}/*/state.db"))
    for names in (("corpus", "field", "writers"), ("repeats", "reports", "doubtful"))
)
CORPUS = SCORED + OTHERS

pytestmark = pytest.mark.skipif(not CORPUS, reason="there is no corpus beside the checkout")


def score(*command, files):
    """For each store: the copies removed, all its copies, and the rest of the verdict."""
    scorer = [sys.executable, SHARED / "tools" / "score.py", shlex.join(command), *(f.parent for f in files)]
    return re.findall(
        r"(\d+)/(\d+) copies removed, (.*)", subprocess.run(scorer, capture_output=True, text=True).stdout
    )


def conversations(store):
    return {name: stores.said(store, name) for name in stores.rows(store, "sessions")}


def test_next_to_no_likely_copy_is_real(tmp_path):
    real = Counter()
    for number, source in enumerate(CORPUS):
        store = shutil.copyfile(source, tmp_path / f"{number}.db")
        likely = {i for q in questions(store).questions if q.grade == "likely" for i in q.rows}
        messages = json.loads(source.with_name("truth.json").read_text())["messages"]
        real[source.parts[-3]] += sum(likely.issuperset(ids) for ids in messages)
    assert real.pop("repeats") <= 10
    assert real.total() == 0


def test_nothing_is_lost_and_nearly_every_copy_goes():
    # The scorer wants a stub to stay, and not its whole result.
    files = [file for file in CORPUS if file.parent.name != "carried-stub-v31"]
    # With a recent SQLite, it finds fault with one search index before anything is done to it.
    untouched = score(sys.executable, "-c", "pass", files=files)
    repaired = score(*stores.CLI, "repair", "{}", files=files)
    assert [verdict for *_, verdict in repaired] == [verdict for *_, verdict in untouched]
    assert [verdict[:15] for *_, verdict in repaired] == ["0 messages lost"] * len(files)
    removed, copies = (sum(int(counts[n]) for counts in repaired[: len(SCORED)]) for n in (0, 1))
    assert removed >= 0.94 * copies


@pytest.mark.parametrize(
    "source", [file for file in OTHERS if file.parts[-3] != "repeats"], ids=lambda path: path.parent.name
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
    for each in (store, fresh):  # a likely copy that the release has merged stays merged
        repair(each, include_likely=True)
    assert conversations(store) == conversations(fresh)

    undo_all(store)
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
