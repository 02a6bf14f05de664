"""What earlier runs, the user and writers have settled, and what they have not."""

from types import SimpleNamespace

import pytest

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import rejudge
from hermes_dedup.detect.row import Evidence, Link, Origin
from hermes_dedup.kinds import Kind
from tests.cases import CASES, NOTE, by_codex
from tests.support import script
from tests.support.script import PAIR, TRIPLE
from tests.support.sessions import doubtful, plan, removed, scripted

COPIES = {name: (Kind(kind), text) for name, (kind, text) in CASES.items() if kind}
PAIRS = "30: U a\n2: U#1 a, a 1\n30: U b\n2: U#2 b, a 2\n"


def numbered(*ids, **memory):
    return Memory(numbered=lambda: ids or range(1000), **memory)


def after(text, taken, kind, origin=None, **memory):
    """The plan once a run has merged `taken`, which maps a row's id to its survivor's."""
    rows, _ = scripted(text)
    live = {row.id: row for row in rows if row.id not in taken}
    written = [live[kept] for kept in taken.values()]
    for gone, kept in taken.items():
        own, copy = live[kept], rows[gone - 1]
        live[kept] = own._replace(
            platform_id=own.platform_id or copy.platform_id, extras=own.extras or copy.extras
        )
    links = [Link(rows[gone - 1], live[kept], Evidence(kind, "")) for gone, kept in taken.items()]
    stored, remembered = list(live.values()), Memory(links, written, **memory)
    likely, unproved = rejudge(stored, remembered, origin or Origin())
    remembered, healed = remembered.without(unproved, stored)
    planned = plan(healed, remembered, origin)
    return SimpleNamespace(**vars(planned), back=sorted(unproved), likely=sorted(likely))


def merges(planned):
    return {removal.remove.id: removal.keep.id for removal in planned.removals}


def back(planned):
    return planned.back


def test_after_a_merge_the_rules_find_nothing_more_and_prove_it_again():
    for name, (kind, text) in COPIES.items():
        origin = Origin(codex=by_codex(name))
        taken = merges(plan(scripted(text)[0], origin=origin))
        planned = after(text, taken, kind, origin, unconfirmed=taken)
        assert (merges(planned), back(planned)) == ({}, []), name


def test_what_other_rules_merged_without_a_mark_comes_back_and_is_doubtful():
    text, taken = PAIR + "30: U ok, U ok\n2: A So.", {1: 2, 5: 4}
    planned = after(text, taken, Kind.DOUBLE_WRITE, unconfirmed=taken)
    assert (back(planned), merges(planned), doubtful(planned)) == ([5], {}, [5])
    assert back(after(text, taken, Kind.DOUBLE_WRITE, unconfirmed=[1])) == []


def test_a_copy_of_a_row_that_the_user_merged_is_proved_through_it():
    taken = {2: 1, 3: 1}
    assert back(after("30: U~a hi\n9: U~b hi\n9: U~b hi", taken, Kind.CLONE, unconfirmed=[3])) == []


def test_a_copy_that_was_merged_into_the_wrong_row_is_merged_anew():
    planned = after("30: U hi\n15: U hi\n1: U#1 hi, a hello", {1: 3}, Kind.PAIR, unconfirmed=[1])
    assert (back(planned), merges(planned)) == ([1], {2: 3})


def test_a_replay_of_the_repaired_history_goes():
    text = PAIRS + "90: U@32.137 a, a 1, U@64.138 b, a 2"
    assert merges(after(text, {1: 2, 4: 5}, Kind.PAIR)) == {7: 2, 8: 3, 9: 5, 10: 6}


def test_a_replay_from_before_the_run_still_has_the_merged_rows():
    text = PAIRS + "90: U= a, U@32.137 a, a 1, U= b, U@64.138 b, a 2"
    assert sorted(merges(after(text, {1: 2}, Kind.PAIR))) == [4, *range(7, 13)]


def test_a_survivor_is_not_doubtful():
    assert doubtful(after("30: U hi\n16: U hi\n2: U hi, U hi", {3: 2, 4: 2}, Kind.TRIPLE)) == []


def test_once_hermes_has_rewritten_the_survivors_their_pattern_proves_nothing():
    live, marked = scripted(CASES["triple: rewritten: two turns that only the gateway left unsigned"][1])
    assert removed(plan(live, Memory(erased={Kind.TRIPLE}))) == []
    assert removed(plan(live, Memory(erased={Kind.PAIR}))) == marked["-"]


def test_a_merged_survivor_is_not_paired_again():
    live, _ = scripted(f"30: U {NOTE}hi\n16: U#1 hi, a hello")
    assert [len(removed(plan(live, Memory(paired=[other])))) for other in (b"1", b"2")] == [0, 1]


def test_nor_is_its_resend_taken_for_an_echo():
    live, codex = scripted("@100: U#1 hi\n6.8: U hi, a hello")[0], Origin(codex=True)
    assert [len(removed(plan(live, Memory(paired=[other]), codex))) for other in (b"1", b"2")] == [0, 1]


def test_a_merged_survivor_can_be_delivered_again():
    assert removed(plan(scripted("30: U#1 hi\n9: U#1 hi")[0], Memory(paired=[b"1"]))) == [2]


def test_of_what_a_writer_numbered_only_histories_and_redeliveries_go():
    for name, (kind, text) in COPIES.items():
        live, marked = scripted(text)
        going = marked["-"] if kind in (Kind.REPLAY, Kind.CLONE, Kind.REDELIVERY) else []
        assert removed(plan(live, numbered(), Origin(codex=by_codex(name)))) == going, name


@pytest.mark.parametrize(
    "case", [(Memory(keyed=1), [1]), (numbered(2), [1]), (numbered(1), [1]), (numbered(2, keyed=1), [])]
)
def test_it_takes_two_positions_to_settle_a_pair(case):
    assert removed(plan(scripted(PAIR)[0], case[0])) == case[1]


def test_a_turn_that_is_half_settled_stays_whole():
    assert removed(plan(scripted(TRIPLE)[0], numbered(1, 5, 10))) == []


def test_what_is_not_wanted_stays_with_its_turn_unless_it_is_named():
    live, marked = scripted(CASES["replay: by a gateway"][1])
    planned = plan(live, wanted=lambda link: link.copy.id != 5)
    assert (removed(planned), [link.copy.id for link in planned.left]) == ([7, 8], [5, 6])
    assert removed(plan(live, wanted=lambda link: link.copy.id > 6, named=[6])) == marked["-"]


@pytest.mark.parametrize("row_id", [1, 2])
def test_either_row_names_a_pair(row_id):
    assert removed(plan(scripted(PAIR)[0], wanted=lambda link: False, named=[row_id])) == [1]


def test_rows_that_come_back_bring_no_other_merged_row_along():
    planned = after("30: U ok, U ok, U ok\n2: A So.", {2: 1, 3: 1}, Kind.DOUBTFUL, unconfirmed=[3])
    assert (back(planned), doubtful(planned)) == ([3], [3])


@pytest.mark.parametrize(("turns", "likely"), [(4, True), (3, False)])
def test_a_merged_history_stays_merged_only_if_it_is_likely(turns, likely):
    taken = {row_id + 2 * turns: row_id for row_id in range(1, 2 * turns + 1)}
    planned = after(script.history(turns), taken, Kind.REPLAY, unconfirmed=taken)
    assert (planned.likely, back(planned)) == ((list(taken), []) if likely else ([], list(taken)))


def test_a_merged_pair_that_lost_its_mark_stays_merged():
    planned = after("30/0.000001: U ok, A Done., U hi, U#1 hi, a hello", {3: 4}, Kind.PAIR, unconfirmed=[3])
    assert (planned.likely, back(planned)) == ([3], [])
