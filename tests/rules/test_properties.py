"""Generated conversations, full of real repeats, through models of the writers.

`SESSIONS=100000 pytest tests/rules/test_properties.py -k healthy` is the long run.
"""

import os

import pytest

from hermes_dedup import WriteOptions, repair
from hermes_dedup.commands.undo import undo
from tests.support import stores, writers
from tests.support.writers import FAULTY, HEALTHY, REPLAYS, REWRITES

SEEDS = range(int(os.environ.get("SESSIONS", "1000")))
NO_BACKUP = WriteOptions(backup=False)


def test_a_healthy_session_is_left_alone():
    for seed in SEEDS:
        session = writers.session(seed, HEALTHY, REWRITES)
        assert writers.survivors(session) == writers.spoken(session.stored), seed


@pytest.mark.parametrize(
    ("authors", "accidents", "share"),
    [
        *(pytest.param([writer], (), 0.97, id=writer.__name__) for writer in FAULTY),
        *(pytest.param([writers.live], [replay], 0.9, id=replay.__name__) for replay in REPLAYS),
        pytest.param(FAULTY, REWRITES, 0.7, id="faulty, and rewritten"),
        pytest.param(HEALTHY + FAULTY, REPLAYS + REWRITES, 0.7, id="anything"),
    ],
)
def test_no_message_is_lost_and_most_copies_go(authors, accidents, share):
    copies = gone = 0
    for seed in SEEDS[: len(SEEDS) // 4]:
        session = writers.session(seed, authors, accidents)
        left, stored = writers.survivors(session), writers.spoken(session.stored)
        assert writers.lost(session, left) == [], seed
        copies += len(stored) - len({cells["is"][0] for cells in stored})
        gone += len(stored) - len(left)
    assert gone >= share * copies > 0


@pytest.mark.parametrize("seed", range(60))
def test_a_second_run_changes_nothing_and_undo_restores_every_row(tmp_path, seed):
    session = writers.session(seed, HEALTHY + FAULTY, REPLAYS + REWRITES)
    store = stores.create(tmp_path)
    cells = dict(zip(stores.insert(store, session.stored), session.stored, strict=True))
    original = stores.data(store)

    repair(store, options=NO_BACKUP)
    assert writers.lost(session, map(cells.get, stores.rows(store))) == []
    stores.assert_sound(store)

    repaired = store.read_bytes()
    repair(store, options=NO_BACKUP)
    assert store.read_bytes() == repaired

    undo(store, options=NO_BACKUP)
    assert stores.data(store) == original
    stores.assert_sound(store)
