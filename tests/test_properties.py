"""Generated conversations, full of real repeats, through models of the writers."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_dedup import WriteOptions, repair
from hermes_dedup.commands.undo import undo
from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import plan_session
from hermes_dedup.detect.row import Row
from tests.support import stores, writers
from tests.support.writers import FAULTY, HEALTHY, sessions

REWRITES = [writers.rewrite_in_bulk, writers.rewrite_row_by_row]
anything = st.one_of(
    sessions(HEALTHY + FAULTY, [writers.replay]),
    sessions(HEALTHY + FAULTY, [writers.clone]),
    sessions(HEALTHY + FAULTY, REWRITES),
    sessions(HEALTHY + FAULTY, [writers.replay, writers.clone, *REWRITES]),
)
NO_BACKUP = WriteOptions(backup=False)


def messages(rows):
    return [(r["role"], r["content"], r.get("tool_calls")) for r in rows if r["role"] != "session_meta"]


def survivors(session):
    def as_row(number, cells):
        text = {name: value.encode() for name, value in cells.items() if isinstance(value, str)}
        payload = map(text.get, ("role", "content", "tool_calls", "tool_call_id"))
        others = map(text.get, ("finish_reason", "platform_message_id", "api_content", "display_metadata"))
        return Row(*payload, number, cells["timestamp"], *others)

    plan = plan_session([as_row(*numbered) for numbered in enumerate(session.stored)], Memory())
    gone = {removal.remove.id for removal in plan.removals}
    return messages(cells for number, cells in enumerate(session.stored) if number not in gone)


def assert_all_there_in_order(truth, found):
    rest = iter(found)
    assert all(message in rest for message in truth)


@settings(max_examples=400)
@given(sessions(HEALTHY, REWRITES))
def test_a_healthy_session_is_left_alone(session):
    assert survivors(session) == messages(session.stored)


@settings(max_examples=400)
@given(sessions(FAULTY))
def test_a_faulty_writer_is_repaired_exactly(session):
    assert survivors(session) == messages(session.history)


@settings(max_examples=1000)
@given(anything)
def test_no_message_is_lost_or_reordered(session):
    assert_all_there_in_order(messages(session.history), survivors(session))


@settings(max_examples=80)
@given(anything)
def test_a_second_run_changes_nothing_and_undo_restores_every_row(session):
    with TemporaryDirectory() as folder:
        store = stores.create(Path(folder))
        stores.insert(store, session.stored)
        original = stores.data(store)

        repair(store, options=NO_BACKUP)
        assert_all_there_in_order(messages(session.history), stores.said(store))
        stores.assert_sound(store)

        repaired = store.read_bytes()
        repair(store, options=NO_BACKUP)
        assert store.read_bytes() == repaired

        undo(store, options=NO_BACKUP)
        assert stores.data(store) == original
        stores.assert_sound(store)
