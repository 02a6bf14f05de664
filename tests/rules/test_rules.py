"""The rules alone, without a store. This is the quick suite that tests/mutate.py runs on each mutant."""

import pickle

import pytest

from hermes_dedup.detect.memory import RULES, Memory
from hermes_dedup.detect.row import Evidence, Link
from hermes_dedup.kinds import Kind
from tests.cases import CASES, NOTE
from tests.cases.common import EARLIER
from tests.cases.histories import TWO
from tests.support.script import PAIR, TRIPLE
from tests.support.sessions import plan, removed, scripted

COPIES = [name for name, (kind, _) in CASES.items() if kind]
EVERYTHING = 1000  # a row id beyond all of a script's


def doubtful(planned):
    return [link.copy.id for link in planned.doubtful]


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    kind, text = CASES[name]
    live, marked = scripted(text)
    planned = plan(live)
    assert (removed(planned), doubtful(planned)) == (marked["-"], marked["?"])
    assert {removal.link.evidence.kind for removal in planned.removals} == ({kind} if kind else set())
    assert all(gone.tool_calls == kept.tool_calls for gone, kept, _ in planned.removals)
    assert not {removal.keep.id for removal in planned.removals}.intersection(marked["-"])
    if marked["?"]:
        on_request = plan(live, include_doubtful=True)
        assert (len(on_request.removals), on_request.doubtful) == (len(marked["-"] + marked["?"]), ())


@pytest.mark.parametrize(
    "case",
    [
        ("30: -U a\n2: U#1 a, a 1\n30: -U b\n2: U#2 b, a 2\n90: -U a, -a 1, -U b, -a 2", {"pair", "replay"}),
        ("30: -U hi\n3: U#1 hi\n12: -U hi\n3: -U#1 hi", {"pair", "redelivery"}),
        (
            "30: U a, C ls\n0.4: -U a, -C ls, T x, A 1\n30: U b\n2: A 2\n"
            + "30: -U a, -C ls, -T x, -A 1, -U b, -A 2",
            {"restart", "replay"},
        ),
        ("30: U hi\n5: U hi, -U hi\n3: A Hi.", {"double_write"}),
        ("30: U hi\n5: U hi, -U hi, A Hi.", {"double_write"}),
        ("30: U hi\n5: U hi, -U hi\n3: a Hi.", {"double_write"}),
        ("30: U hi, -U hi\n5: U hi, -U hi", {"double_write"}),
        ("30: U#1 hi\n5: U hi, -U hi", {"double_write"}),
        ("30: U a, A 1\n0.05: U hi\n5: U hi, -U hi", {"double_write"}),
        ("30: -U hi, -U hi\n3: U#1 hi, a hello", {"double_write", "pair"}),
        (TRIPLE + "30: U hi\n3: C ls, T files, -U#1 hi, a hello", {"triple", "pair"}),
        ("30: U#1 hi, -U hi, -U hi\n3: A hello", {"double_write", "echo"}),
    ],
)
def test_each_copy_is_put_down_to_its_own_bug(case):
    live, marked = scripted(EARLIER + case[0])
    planned = plan(live)
    assert removed(planned) == marked["-"]
    assert {removal.link.evidence.kind for removal in planned.removals} == case[1]


def test_a_plan_can_be_sent_to_another_process():
    planned = plan(scripted(TRIPLE + PAIR)[0])
    assert pickle.loads(pickle.dumps(planned)) == planned


def test_the_evidence_names_the_column_that_a_merge_would_drop():
    live, _ = scripted("30: U hi {attachment=a.png}\n2: U#1 hi {attachment=b.png}")
    [link] = plan(live).doubtful
    assert link.evidence.words.format(gap="later").endswith("its own value of attachment")


def test_rows_without_a_time_prove_nothing_by_it():
    live, _ = scripted(TRIPLE + PAIR)
    assert removed(plan([row._replace(time=b"soon") for row in live])) == []


def test_a_row_without_a_time_does_not_hide_a_replay():
    live, marked = scripted(TWO + "9: U c\n30: -U@10 a, -A 1, -U@20 b, -A 2")
    live[4] = live[4]._replace(time=None)
    assert removed(plan(live)) == marked["-"]


def test_cells_of_other_types_are_no_obstacle():
    live, marked = scripted(TRIPLE + TRIPLE)
    assert (
        removed(plan([row._replace(content=7) if row.role == b"user" else row for row in live]))
        == marked["-"]
    )


def test_a_session_may_hold_nothing_but_session_meta():
    assert removed(plan(scripted("30: M, M")[0])) == []


def test_what_these_rules_judged_and_what_a_writer_numbered_stays():
    for name in COPIES:
        live, _ = scripted(CASES[name][1])
        assert removed(plan(live, Memory(judged={RULES: EVERYTHING}))) == [], name
        assert removed(plan(live, Memory(numbered=range(EVERYTHING)))) == [], name


@pytest.mark.parametrize("memory", [Memory(judged={RULES: 1}), Memory(numbered=[2])])
def test_one_settled_row_does_not_settle_a_pair(memory):
    assert removed(plan(scripted(PAIR)[0], memory)) == [1]


FIRST_RULES_HAD_THE_PROOF = {
    "pair: agent then gateway": True,
    "pair: system note": True,
    "pair: model-switch note": False,
    "pair: the group talks meanwhile": False,
    "double_write: milliseconds apart": True,
    "double_write: every prompt of a stretch": False,
    "double_write: two results for one call": False,
    "replay: the whole history": True,
    "replay: by a gateway": False,
    "replay: stripped whitespace": False,
    "replay: without an empty reply": False,
    "clone: copies of copies": True,
    "clone: stripped whitespace": False,
}


@pytest.mark.parametrize("name", FIRST_RULES_HAD_THE_PROOF)
def test_only_new_proofs_reopen_what_the_first_rules_judged(name):
    live, marked = scripted(CASES[name][1])
    expected = [] if FIRST_RULES_HAD_THE_PROOF[name] else marked["-"]
    assert removed(plan(live, Memory(judged={1: EVERYTHING}))) == expected


def after_first_rules(text, taken):
    """What is removed once the first rules have merged `taken`, which maps a row's id to its survivor's."""
    live, _ = scripted(text)
    links = [Link(live[gone - 1], live[kept - 1], Evidence(Kind.CLONE, "")) for gone, kept in taken.items()]
    planned = plan([row for row in live if row.id not in taken], Memory({1: EVERYTHING}, removed=links))
    return {removal.remove.id: removal.keep.id for removal in planned.removals}


def test_a_replay_that_the_first_rules_began_to_remove_is_finished():
    gateway = "@10.5: U a\n2: A 1\\n\n@20.5: U b\n2: A 2\\n\n9: U c\n30: U@10.5 a, A 1, U@20.5 b, A 2"
    assert after_first_rules(gateway, {6: 1, 8: 3}) == {7: 2, 9: 4}
    assert after_first_rules(TWO + "30: U a, A 1, U b, A 2", {5: 1, 6: 2}) == {7: 3, 8: 4}


def test_a_replay_of_a_pair_that_the_first_rules_merged():
    text = "@10.5: U a\n2: U#1 a, a 1\n@20.5: U b\n2: A 2\n30: "
    assert after_first_rules(text + r"U a\n\na, a 1, U b, A 2", {1: 2}) == {6: 2, 7: 3, 8: 4, 9: 5}
    assert after_first_rules(text + "U@10.5 a, U#1 a, a 1, U b, A 2", {1: 2, 6: 2}) == {
        7: 2,
        8: 3,
        9: 4,
        10: 5,
    }
    assert after_first_rules(text + "U a, U a, a 1, U b, A 2", {1: 2}) == {}  # a writer may have numbered it


def test_a_merged_survivor_is_not_paired_again():
    live, _ = scripted(f"30: U {NOTE}hi\n16: U#1 hi, a hello")
    assert removed(plan(live, Memory(paired=frozenset([b"1"])))) == []


def test_a_survivor_is_not_doubtful():
    live, _ = scripted("30: U hi\n16: U hi\n2: A hello")
    assert doubtful(plan(live, Memory(merged={Kind.TRIPLE: {2}}))) == []


def test_once_its_triples_are_merged_three_equal_turns_in_a_rewrite_are_real():
    live, _ = scripted(CASES["triple: rewritten: without session_meta"][1])
    assert removed(plan(live, Memory(merged={Kind.TRIPLE: {1}}))) == []


def test_earlier_double_writes_count_towards_a_stretch():
    live, marked = scripted("30: U a\n3: A 1\n30: U b\n4: -U b\n3: A 2\n30: U c\n3: A 3")
    assert removed(plan(live, Memory(merged={Kind.DOUBLE_WRITE: {1, 6}}))) == marked["-"]
    assert removed(plan(live, Memory(merged={Kind.DOUBLE_WRITE: {1, 4, 6}}))) == []
    live, _ = scripted("30: U a\n0.5: A 1\n30: U b\n4: U b\n3: A 2\n30: U c\n4: U c\n3: A 3")
    assert removed(plan(live, Memory(merged={Kind.DOUBLE_WRITE: {1}}))) == []  # it may have been rewritten


def test_what_was_undone_stays_with_its_turn_until_it_is_redone():
    live, marked = scripted(CASES["replay: by a gateway"][1])
    memory = Memory(judged={RULES: 6}, undone=frozenset([1, 2, 5, 6]))
    planned = plan(live, memory)
    assert (removed(planned), [link.copy.id for link in planned.undone]) == ([7, 8], [5, 6])
    assert removed(plan(live, memory, redo=True)) == marked["-"]
    assert removed(plan(live, Memory(undone=frozenset([1, 5])))) == [7, 8]
    for one_side in ([1], [5]):
        assert removed(plan(live, Memory(undone=frozenset(one_side)))) == marked["-"]


def test_a_turn_that_is_half_settled_stays_whole():
    live, _ = scripted(CASES["replay: by a gateway"][1])
    assert removed(plan(live, Memory(numbered=[1, 5]))) == [7, 8]


# Odd sessions, in each of which a single condition keeps a row from going.
NEAR_MISSES = {
    "an answer to a prompt that was changed": "2.5: A 1\n@30: U confirm\n2: A 3\n"
    "@50: U b\n30: U@10 a, -A 1, U@30 expired, A 3, U@50 b, A 2",
    "a call that loading would not drop": "@10.5/0: U go, C ls, T x, C ls, T x\n@12.5: A So.\n"
    "@10.5/0: U go, T x, C ls, T x\n@12.5: A So.",
    "a first row with its own platform id": "@100: U#1 hi\n@101: -U hi\n0.00005: -U#1 hi, A hello",
    "equal answers open no turn": "@10.5: U a\n@10.5: U a\n@12.5: A 1\n@12.5: -A 1\n@12.5: -A 1",
    "three calls are no tripled turn": "30: U go\n2: C ls\n2: C ls, C ls, T x, T x",
    "two answers before session_meta are no turn": "30: A Done., A Done., M, U ok\n5: A Done.",
    "tool steps do not make one turn two": "2: C ls {content= Looking. }, T x\n2: A \\n1\n30: U b\\n\n"
    "2: A 2\\n\\n\n30: U a, C ls {content=Looking.}, T x, A 1, U b, A 2",
    "taking rows out makes no burst": "30: U hi\n2: A Hi., U hi\n0.6: -U hi, -A Hi., -U hi, a Hi.",
    "an answer that took its time is no part of a list": "@100: U ok\n0.3: A So., -U@100 ok\n"
    "0.25: -A So., -U@100 ok, -A So.\n0.3: A So., -U@100 ok, -A So.",
    "rows 50 µs apart are no bulk insert": "30: A Hi.\n0.00005: U hi, A Hi., U hi, a Hi.",
    "a whole second hides only a gap of zero": "@10: U a\n@12.5: A 1\n@10: U a, U a\n@12.5: A 1",
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_stays(name):
    live, marked = scripted(NEAR_MISSES[name])
    assert removed(plan(live)) == marked["-"]
