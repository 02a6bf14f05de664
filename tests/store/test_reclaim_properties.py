"""Generated sessions, compacted and repaired in any order, and checked by each message's identity."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_dedup import WriteOptions, reclaim, repair, undo, upgrade
from tests.support import script, stores
from tests.support.compactor import STYLES, Session

NO_BACKUP = WriteOptions(backup=False)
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


@settings(max_examples=40)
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
