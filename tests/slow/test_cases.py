"""Every case in tests/cases/ as a session of one real store, also after a release or a rewrite."""

import pytest

from hermes_dedup import repair, scan, show, undo, upgrade
from tests.cases import CASES
from tests.slow.test_released import released
from tests.support import hermes, stores

__all__ = ["released"]


def store_of_cases(folder, layout):
    """The store, and for each case the ids of its rows by mark."""
    store = stores.create(folder, layout)
    add_columns(store)
    marked = {name: stores.write(store, text, name) for name, (_, text) in CASES.items()}
    calls = "SELECT total(json_array_length(tool_calls)) FROM messages WHERE session_id = sessions.id"
    stores.sql(store, f"UPDATE sessions SET tool_call_count = ({calls})")
    return store, marked


def add_columns(store):
    present = {name for (name,) in stores.sql(store, "SELECT name FROM pragma_table_info('messages')")}
    for column in sorted({"observed", "display_kind", "attachment", "message_uid"} - present):
        stores.sql(store, f"ALTER TABLE messages ADD {column}")


def by_session(store):
    found = {name: [] for name in CASES}
    for row in stores.rows(store).values():
        found[row["session_id"]].append(row["id"])
    return found


def staying(marked):
    return {name: sorted(marks[""] + marks["?"]) for name, marks in marked.items()}


def test_repair_undo_repair(tmp_path):
    store, marked = store_of_cases(tmp_path, "schema31")
    original = stores.data(store)
    assert {s.session_id: list(s.by_kind) for s in scan(store).sessions if s.by_kind} == {
        name: [kind] for name, (kind, _) in CASES.items() if kind
    }
    for name, marks in marked.items():
        verdicts = show(store, name).rows
        assert [row.id for row in verdicts if row.verdict == "goes"] == marks["-"], name
        assert [row.id for row in verdicts if row.verdict == "doubtful"] == marks["?"], name

    repair(store)
    repaired = stores.data(store)
    assert by_session(store) == staying(marked)
    stores.assert_sound(store)
    assert repair(store).removed == 0

    undo(store)
    assert stores.data(store) == original
    stores.assert_sound(store)

    repair(store)
    assert stores.data(store) == repaired


def test_every_doubtful_row_can_be_merged_and_restored(tmp_path):
    store, marked = store_of_cases(tmp_path, "schema31")
    original = stores.data(store)
    repair(store, sessions=list(CASES), include_doubtful=True)
    assert {name: len(ids) for name, ids in by_session(store).items()} == {
        name: len(marks[""]) for name, marks in marked.items()
    }
    undo(store)
    assert stores.data(store) == original


def test_what_the_released_rules_left_goes_and_nothing_else(tmp_path, released):
    store, marked = store_of_cases(tmp_path, "schema31")
    released("upgrade", store)
    before = by_session(store)

    upgrade(store)

    left = {name: set(ids).intersection(marked[name]["-"]) for name, ids in by_session(store).items()}
    assert {name for name, ids in left.items() if ids} == NO_NEW_PROOF.get(released.commit, set())
    for name, ids in by_session(store).items():
        assert set(before[name]) - set(ids) <= set(marked[name]["-"]), name
    assert upgrade(store).removed == 0


# The first rules had a proof of this sort and missed these, so it may not link the rows that they judged.
NO_NEW_PROOF = {
    "aa244bb": {
        "double_write: directly after a bulk rewrite",
        "triple: a pause before, and a lock between",
        "replay: from the first turn on",
        "replay: a turn with its own value stays whole",
    }
}

# In a rewrite the gap is lost, and `U U#` is a pair whatever it was; nor does a rewrite keep every column.
AMBIGUOUS_ONCE_REWRITTEN = {
    "keep: a resend with its id, still running",
    "keep: a resend with its id, which failed too",
    "keep: a resend with its id, answered after a group's talk",
    "keep: a resend days later",
    "keep: a resend that the agent stored with its id",
    "keep: a send after a rewrite",
    "keep: a value that one row could not keep",
    "keep: one platform id, two owners",
    "keep: a third prompt, whose resend has the id",
    "keep: a send after a branch",
    "keep: two values in a fork's column",
    "double_write: a value passes on, and the next stays",
    "replay: one turn, but only once in a burst",  # the copy that spoke for the next turn is gone
}


@pytest.mark.parametrize("version", ["0.16.0", "0.19.0"])  # one stamps the rows anew, one keeps their times
def test_repair_rewrite_repair(tmp_path, version):
    store, _ = store_of_cases(tmp_path, version)
    repair(store)
    ids = set(stores.rows(store))
    rewrite = "db.replace_messages(name, db.get_messages_as_conversation(name))"
    hermes.run(version, store, f"for name in {list(CASES)!r}: {rewrite}")
    assert ids.isdisjoint(stores.rows(store))
    conversations = by_session(store)

    repair(store)
    upgrade(store)

    changed = {name for name, ids in by_session(store).items() if ids != conversations[name]}
    assert changed - AMBIGUOUS_ONCE_REWRITTEN == set()
