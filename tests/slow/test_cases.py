"""Every case in tests/cases/ as a session of one real store, also after a release or a rewrite."""

import pytest

from hermes_dedup import repair, scan, show, undo, upgrade
from tests.cases import CASES, by_codex
from tests.slow.test_released import released
from tests.support import hermes, stores

__all__ = ["released"]


def store_of_cases(folder, layout):
    """The store, and for each case the ids of its rows by mark."""
    store = stores.create(folder, layout)
    add_columns(store)
    marked = {name: stores.write(store, text, name) for name, (_, text) in CASES.items()}
    for name in filter(by_codex, CASES):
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
    released("upgrade", store)

    upgrade(store)

    assert by_session(store) == staying(marked)
    assert (upgrade(store).removed, scan(store).unproved) == (0, 0)
    while undo(store).run:
        pass
    assert stores.data(store) == original


# What tells these from a pair is a time or a column, which a rewrite by an older Hermes drops.
AMBIGUOUS_ONCE_REWRITTEN = {
    "keep: a resend days later",
    "keep: a resend that the agent stored with its id",
    "keep: a send after a rewrite",
    "keep: a send after a branch",
    "keep: two values in a fork's column",
    "keep: a resend with its id, between the platform's seconds",
    "keep: a resend that late Hermes stored",
    "keep: a resend that late Hermes could not serve",
    "keep: Codex, and resends with their ids",
    "keep: Codex, and two resends that failed",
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
    assert changed <= AMBIGUOUS_ONCE_REWRITTEN
