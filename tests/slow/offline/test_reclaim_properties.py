"""Generated sessions, compacted and repaired in any order, and checked by each message's identity."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings, strategies as st

from hermes_dedup import WriteOptions, reclaim, repair, undo, upgrade
from tests.support import script, stores
from tests.support.compactor import STYLES, Session, display, misreadings

NO_BACKUP = WriteOptions(backup=False)
SEEDS = 4
STEPS = ["chat", "chat", "compact", "compact", "compact", "take_back", "reclaim", "repair", "upgrade"]


def reclaimed(session):
    """Returns the rows that went."""
    rows, sessions = stores.data(session.store)
    archive = session.archive()
    removed = reclaim(session.store, vacuum=False, options=NO_BACKUP).removed
    left, counters = stores.data(session.store)
    assert (session.archive(), counters) == (archive, sessions)
    assert left == {i: row for i, row in rows.items() if i in left or row["active"]}
    assert (len(rows) - len(left), reclaim(session.store, dry_run=True).removed) == (removed, 0)
    return {i: row for i, row in rows.items() if i not in left}


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(STYLES), st.integers(0, 2**32), st.lists(st.sampled_from(STEPS), min_size=6, max_size=16)
)
def test_nothing_is_lost_or_hidden_and_undo_is_exact(style, seed, steps):
    with TemporaryDirectory() as folder:
        store = stores.create(Path(folder), "schema31-trigram")
        session, gone = Session(store, style, seed), {}
        for number, step in enumerate(["chat", "chat", "compact", *steps, "chat", "compact", "reclaim"]):
            if step == "reclaim":
                gone |= reclaimed(session)
            elif step in ("repair", "upgrade"):
                stores.write(store, script.PAIR, f"other{number}")
                before = stores.rows(store)
                {"repair": repair, "upgrade": upgrade}[step](store, options=NO_BACKUP)
                left = stores.rows(store)
                gone |= {i: row for i, row in before.items() if i not in left}
            else:
                getattr(session, step)()

        expected = stores.rows(store) | gone
        while (result := undo(store, options=NO_BACKUP)).run:
            assert result.skipped == ()
        assert stores.rows(store) == expected
        stores.assert_sound(store)


def words(shown):
    return [(cells["role"], cells["timestamp"], cells["content"], cells["tool_calls"]) for cells in shown]


@pytest.mark.parametrize("style", STYLES)
def test_the_display_reads_as_well_as_if_nothing_had_been_reclaimed(tmp_path, style):
    removed = 0
    for seed in range(SEEDS):
        session, gone = Session(stores.create(tmp_path / str(seed), "schema31-trigram"), style, seed), {}
        for step in ["chat", *session.random.choices(STEPS[:7], k=12), "chat", "compact", "reclaim"]:
            if step == "reclaim":
                gone |= reclaimed(session)
            else:
                getattr(session, step)()
            rows = stores.rows(session.store)
            shown, whole = display(rows), display(dict(sorted((rows | gone).items())))
            assert misreadings(shown) <= misreadings(whole), (seed, step)
            in_order = iter(words(whole))
            assert all(entry in in_order for entry in words(shown)), (seed, step)
        removed += len(gone)
    assert removed
