"""One harness for every case in cases.py."""

import pytest

from hermes_dedup import repair, scan, upgrade
from hermes_dedup.commands.show import show
from hermes_dedup.commands.undo import undo
from tests.cases import CASES
from tests.support import hermes, stores


@pytest.mark.parametrize("name", CASES)
def test_repair_undo_repair(tmp_path, name):
    kind, text = CASES[name]
    store = stores.create(tmp_path, "schema31")
    present = {name for (name,) in stores.sql(store, "SELECT name FROM pragma_table_info('messages')")}
    for column in {"observed", "display_kind", "attachment"} - present:
        stores.sql(store, f"ALTER TABLE messages ADD {column}")
    marked = stores.write(store, text)
    original = stores.data(store)

    verdicts = show(store, "s").rows
    assert [row.id for row in verdicts if row.verdict == "goes"] == marked["-"]
    assert [row.id for row in verdicts if row.verdict == "doubtful"] == marked["?"]
    assert list(scan(store).by_kind) == ([kind] if kind else [])

    repair(store)
    repaired = stores.data(store)
    assert list(repaired[0]) == sorted(marked[""] + marked["?"])
    stores.assert_sound(store)
    assert repair(store).removed == 0

    undo(store)
    assert stores.data(store) == original
    stores.assert_sound(store)

    repair(store)
    assert stores.data(store) == repaired


# In a rewrite the gap is lost, and `U U#` is a pair whatever it was; nor does a rewrite keep api_content.
AMBIGUOUS_ONCE_REWRITTEN = {
    "keep: a resend days later",
    "keep: a resend that the agent stored with its id",
    "keep: a send after a rewrite",
    "keep: a value that one row could not keep",
    "keep: one platform id, two owners",
}


@pytest.mark.parametrize("version", ["0.16.0", "0.19.0"])  # one stamps the rows anew, one keeps their times
@pytest.mark.parametrize("name", [name for name in CASES if name not in AMBIGUOUS_ONCE_REWRITTEN])
def test_repair_rewrite_repair(tmp_path, name, version):
    store = stores.create(tmp_path, version, s=CASES[name][1])
    repair(store)
    ids = set(stores.rows(store))
    hermes.rewrite(version, store)
    assert ids.isdisjoint(stores.rows(store))
    conversation = stores.said(store)

    repair(store)
    upgrade(store)

    assert stores.said(store) == conversation


def test_equal_rows_in_other_sessions_stay(tmp_path):
    store = stores.create(tmp_path, parent="@10.5: U hi\n2: A Hi.", child="@10.5: U#1 hi\n2: A Hi.")
    assert scan(store).sessions == ()


def test_doubtful_rows_merge_only_on_request_and_only_in_that_session(tmp_path):
    doubtful = "30: U go, C ls, T x, C ls, T x, A So., U go, C ls, T x, C ls, T x, A So."
    store = stores.create(tmp_path, s=doubtful, other=doubtful)
    original = stores.data(store)
    with pytest.raises(ValueError, match="never merged store-wide"):
        repair(store, include_doubtful=True)

    assert repair(store, sessions=["s"], include_doubtful=True).by_kind == {"doubtful": 8}

    assert [role for role, *_ in stores.said(store)] == ["user", "assistant", "tool", "assistant"]
    assert len(stores.said(store, "other")) == 12
    undo(store)
    assert stores.data(store) == original
