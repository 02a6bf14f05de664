"""The rules on real stores: what they read from one, and what a survivor keeps."""

import pytest

from hermes_dedup import repair, scan, show, undo
from tests.cases import CASES
from tests.support import script, stores


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("30: U hi {display_kind=hidden}\n2: U#1 hi", None),
        ("30: U#1 hi, U#1 hi {display_kind=hidden}", None),
        ("30: U#1 hi {display_kind=hidden}, U#1 hi", None),
        ("30: U#1 hi {display_kind=hidden}, U#1 hi {display_kind=hidden}", "hidden"),
        ("30: U#1 hi, U#1 hi {display_kind=steer}", "steer"),
    ],
)
def test_a_merge_never_hides_a_message(tmp_path, text, kind):
    store = stores.create(tmp_path)
    stores.sql(store, "ALTER TABLE messages ADD display_kind")
    stores.write(store, text)
    original = stores.data(store)
    assert repair(store).removed == 1
    assert next(iter(stores.rows(store).values()))["display_kind"] == kind
    undo(store)
    assert stores.data(store) == original


@pytest.mark.parametrize(
    ("default", "value", "removed"),
    [("''", "'a.png'", 1), ("0", "0", 1), ("0", "1", 0), ("x'00'", "x'0001'", 0)],
)
def test_a_forks_default_is_a_value_unless_it_is_empty(tmp_path, default, value, removed):
    store, column = stores.create(tmp_path, s=script.PAIR), "it's {a}: flag"
    stores.sql(store, f'ALTER TABLE messages ADD "{column}" NOT NULL DEFAULT {default}')
    stores.sql(store, f'UPDATE messages SET "{column}" = {value} WHERE id = 1')
    named = [column in row.evidence for row in show(store, "s").rows if row.verdict == "doubtful"]
    assert (repair(store).removed, named) == (removed, [] if removed else [True])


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


SUBSCRIPTION = "billing_mode = 'subscription_included', source = 'telegram'"


@pytest.mark.parametrize(
    ("change", "removed"),
    [
        ("api_call_count = 0", 0),
        ("""model_config = '{"api_mode": "codex_app_server"}'""", 2),
        (f"{SUBSCRIPTION}, billing_provider = 'custom'", 0),
        ("id = 'another'", 0),
    ],
)
def test_the_sessions_row_says_whether_codex_wrote_it(tmp_path, change, removed):
    store = stores.create(tmp_path, s="30: U a\n4: U a, a 1\n30: U b\n4: U b, a 2")
    stores.run_script(
        store, "ALTER TABLE sessions ADD billing_mode; ALTER TABLE sessions ADD billing_provider"
    )
    stores.sql(store, f"UPDATE sessions SET {change}")
    assert (scan(store).duplicates, scan(store).doubtful) == (removed, 2 - removed)


def test_of_a_stub_and_its_whole_result_the_whole_text_stays(tmp_path):
    store = stores.create(tmp_path, "schema31", s=CASES["clone: a result that was carried as a stub"][1])
    stores.sql(store, "UPDATE messages SET display_identity = content, display_order = id, timestamp = 0.5")
    original = stores.data(store)
    assert repair(store).removed == 3
    assert stores.sql(store, "SELECT display_identity, display_order FROM messages WHERE id = 3") == [
        ("the whole text", 3)
    ]
    assert [text for role, text, _ in stores.said(store) if role == "tool"] == ["the whole text"]
    stores.assert_sound(store)
    undo(store)
    assert stores.data(store) == original


def test_a_journal_with_a_kind_from_a_later_release_is_read(tmp_path):
    store = stores.create(tmp_path, s=script.DAMAGE)
    repair(store)
    stores.sql(store, "UPDATE hermes_dedup_removed SET kind = 'later'")
    stores.write(store, "900: U go\n2: U#2 go, a So.")
    assert scan(store).by_kind == {"pair": 1}
    assert {merge.kind for merge in show(store, "s").merged} == {"later"}


def test_a_survivor_is_judged_as_it_was_written(tmp_path):
    """It took the platform id of its copy. With that id, the send before it would be its twin."""
    store = stores.create(tmp_path, s="30: U hi\n9: U hi\n3: C ls, T x, U#1 hi")
    assert repair(store).removed == 1
    stores.write(store, "900: U go\n2: U#2 go, a So.")
    assert repair(store).removed == 1
    assert [text for role, text, _ in stores.said(store) if role == "user"] == ["hi", "hi", "go"]


def test_a_pair_that_is_delivered_again_after_its_merge_goes_too(tmp_path):
    store = stores.create(tmp_path, s="30: U hi\n3: U#1 hi")
    repair(store)
    stores.write(store, "45: U hi\n3: U#1 hi")
    assert repair(store).by_kind == {"pair": 1, "redelivery": 1}
    assert len(stores.said(store)) == 1


@pytest.mark.parametrize(
    ("layout", "change", "removed"),
    [
        ("schema14", "source = 'signal', ended_at = 5", 1),
        ("schema22", "source = 'signal'", 0),
        ("schema22", "source = 'telegram'", 1),
        ("schema22", "source = 'telegram', parent_session_id = 'trunk'", 0),
    ],
)
def test_the_sessions_row_says_whether_an_unanswered_pair_can_be_two_sends(tmp_path, layout, change, removed):
    store = stores.create(tmp_path, layout, s="30: U hi\n3: U#1 hi")
    stores.sql(store, f"UPDATE sessions SET {change}")
    assert (scan(store).duplicates, scan(store).doubtful) == (removed, 1 - removed)


def test_a_copy_that_its_final_survivor_cannot_hold_keeps_only_its_own_turn_back(tmp_path):
    """The stub is a copy of the second result, which is itself merged into the first."""
    turn = "30: U~a go\n2: C~b ls, T~c whole, -T~d whole\n2: A~e So.\n9: U~a go, C~b ls, T~d cut, A~e So."
    store = stores.create(tmp_path, "schema31", s=turn, other=script.PAIR)
    preview, result = (repair(store, dry_run=dry) for dry in (True, False))
    assert preview.by_kind == result.by_kind == {"double_write": 1, "pair": 1}
    assert [(held.rows, held.reason) for held in result.held] == [(4, "turn")]
    assert [row.id for row in show(store, "s").rows if row.verdict == "held"] == [6, 7, 8, 9]
    assert repair(store, sessions=["s"], include_doubtful=True).removed == 0


@pytest.mark.parametrize(("undone", "removed"), [(3, 0), (1, 1)])
def test_a_send_whose_pair_undo_has_halved_is_not_paired_with_the_next(tmp_path, undone, removed):
    store = stores.create(tmp_path, s="30: U before\n30: U hi, U#1 hi\n8: U#2 hi, a hello")
    stores.sql(store, "UPDATE messages SET active = 0 WHERE id = ?", undone)
    assert (scan(store).duplicates, scan(store).doubtful) == (removed, 1 - removed)
