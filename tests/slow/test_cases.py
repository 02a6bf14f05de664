"""Every case in tests/cases/ as a session of one real store, also after a release or a rewrite."""

import pytest

from hermes_dedup import repair, scan, show, undo, upgrade
from tests.cases import CASES, by_codex
from tests.slow.test_released import released, undo_all
from tests.support import hermes, script, stores

__all__ = ["released"]


def store_of_cases(folder, layout, cases=CASES):
    """The store, and for each case the ids of its rows by mark."""
    store = stores.create(folder, layout)
    add_columns(store)
    marked = {name: stores.write(store, text, name) for name, (_, text) in cases.items()}
    for name in filter(by_codex, cases):
        stores.sql(
            store,
            "UPDATE sessions SET model_config = ? WHERE id = ?",
            '{"api_mode": "codex_app_server"}',
            name,
        )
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


def test_after_any_release_the_verdicts_are_todays(tmp_path, released):
    store, marked = store_of_cases(tmp_path, "schema31")
    original = stores.data(store)
    likely = {session.session_id: session.likely for session in scan(store).sessions}
    released("upgrade", store)

    upgrade(store)

    present = {name: set(ids) for name, ids in by_session(store).items()}
    for name, ids in staying(marked).items():  # but likely copies that it has merged stay merged
        assert present[name] == set(ids) or len(ids) - len(present[name]) == likely.get(name), name
    assert (upgrade(store).removed, scan(store).unproved) == (0, 0)
    undo_all(store)
    assert stores.data(store) == original


@pytest.mark.parametrize("version", ["0.16.0", "0.19.0"])  # one stamps the rows anew, one keeps their times
def test_repair_rewrite_repair(tmp_path, version):
    """Neither can write a case that has uids, Hermes's notices of failure, or a fork's column."""
    later = {"message_uid", "display_kind", "attachment"}
    cases = {
        name: case
        for name, case in CASES.items()
        if all(later.isdisjoint(c) for _, c in script.parse(case[1]))
    }
    store, _ = store_of_cases(tmp_path, version, cases)
    repair(store)
    ids = set(stores.rows(store))
    rewrite = "db.replace_messages(name, db.get_messages_as_conversation(name))"
    hermes.run(version, store, f"for name in {list(cases)!r}: {rewrite}")
    assert ids.isdisjoint(stores.rows(store))
    conversations = by_session(store)

    repair(store)
    upgrade(store)

    assert by_session(store) == conversations
