"""Generated conversations, full of real repeats, through models of the writers.

`SESSIONS=100000 pytest tests/rules/test_properties.py -k healthy` is a long run, and so is
`SESSIONS=100000 ... -k between`, which plays 10,000 sessions of each mix.
"""

import os
from random import Random

import pytest

from hermes_dedup import WriteOptions, repair, undo, upgrade
from hermes_dedup.detect.row import Origin
from tests.support import stores, writers
from tests.support.restarts import Restarted
from tests.support.writers import FAULTY, HEALTHY, MARKING, REPLAYS, REWRITES

SEEDS = range(int(os.environ.get("SESSIONS", "400")))
NO_BACKUP = WriteOptions(backup=False)


def test_a_healthy_session_is_left_alone():
    for seed in SEEDS:
        session = writers.session(seed, HEALTHY, REWRITES)
        assert writers.survivors(session) == writers.spoken(session.stored), seed


@pytest.mark.parametrize("uids", [False, True])
def test_a_healthy_session_is_left_alone_on_a_faster_clock_and_at_any_count_of_calls(uids):
    for seed in SEEDS:
        random = Random(seed)
        factor = random.choice([100, 100 ** random.random(), None])  # None: each gap has its own
        faster = lambda factor=factor, random=random: factor or 100 ** random.random()  # noqa: E731
        session = writers.session(seed, HEALTHY, REWRITES, faster=faster, uids=uids)
        origin = Origin(calls=random.choice([0, 1, random.randint(0, session.origin.calls + 1), 10**9]))
        assert writers.survivors(session, origin) == writers.spoken(session.stored), seed


def test_the_count_of_calls_changes_no_merge():
    for seed in SEEDS[: len(SEEDS) // 4]:
        session = writers.session(seed, HEALTHY + FAULTY, REPLAYS + REWRITES)
        assert len({len(writers.survivors(session, Origin(calls=n))) for n in (0, 2, 10**9)}) == 1, seed


def _upgrade(store):
    upgrade(store, options=NO_BACKUP)


@pytest.mark.parametrize(
    ("authors", "accidents", "share"),
    [
        pytest.param(MARKING, REWRITES, 0.3, id="faulty, and rewritten"),
        pytest.param(HEALTHY + FAULTY, REPLAYS + REWRITES, 0.9, id="anything"),
    ],
)
def test_runs_between_the_turns_lose_nothing(tmp_path, authors, accidents, share):
    seeds = SEEDS[: len(SEEDS) // 10]
    sessions, unrepaired = (Restarted(tmp_path / name, seeds, authors, accidents) for name in "ab")
    left = sessions.play(_upgrade)
    assert sessions.lost == {}
    assert left < share * unrepaired.play(lambda _: None, stops=0)


def test_runs_between_the_turns_leave_what_one_run_at_the_end_leaves(tmp_path):
    often, once = (Restarted(tmp_path / name, SEEDS[: len(SEEDS) // 10], FAULTY) for name in "ab")
    often.play(_upgrade)
    once.play(_upgrade, stops=0)
    assert often.messages() == once.messages()


@pytest.mark.parametrize(
    ("authors", "accidents", "share"),
    [
        *(pytest.param([writer], (), 0.95, id=writer.__name__) for writer in MARKING),
        pytest.param([writers.live], [writers.clone], 0.9, id="clone"),
        pytest.param([writers.live], [writers.replay_by_gateway], 0.8, id="replay_by_gateway"),
        pytest.param(MARKING, REWRITES, 0.6, id="faulty, and rewritten"),
        pytest.param(HEALTHY + FAULTY, REPLAYS + REWRITES, 0.2, id="anything"),
    ],
)
def test_no_message_is_lost_and_most_marked_copies_go(authors, accidents, share):
    copies = gone = 0
    for seed in SEEDS[: len(SEEDS) // 4]:
        session = writers.session(seed, authors, accidents)
        left, stored = writers.survivors(session), writers.spoken(session.stored)
        assert writers.lost(session, left) == [], seed
        copies += writers.copies(stored)
        gone += len(stored) - len(left)
    assert gone >= share * copies > 0


def test_a_second_run_changes_nothing_and_undo_restores_every_row(tmp_path):
    store, cells = stores.create(tmp_path), {}
    sessions = {f"s{seed}": writers.session(seed, HEALTHY + FAULTY, REPLAYS + REWRITES) for seed in range(60)}
    for name, session in sessions.items():
        cells[name] = dict(zip(stores.insert(store, session.stored, name), session.stored, strict=True))
    original = stores.data(store)

    repair(store, options=NO_BACKUP)
    left = stores.rows(store)
    for name, session in sessions.items():
        assert writers.lost(session, [row for i, row in cells[name].items() if i in left]) == [], name
    stores.assert_sound(store)

    repaired = store.read_bytes()
    repair(store, options=NO_BACKUP)
    assert store.read_bytes() == repaired

    undo(store, options=NO_BACKUP)
    assert stores.data(store) == original
    stores.assert_sound(store)
