"""The rules alone, without a store. tests/mutate.py runs this on each mutant."""

from unittest import mock
from weakref import WeakSet

import pytest

from hermes_dedup.detect.align import history
from hermes_dedup.detect.align.loading import holds_text
from hermes_dedup.detect.row import USER, Origin
from tests.cases import CASES, by_codex
from tests.cases.common import EARLIER
from tests.cases.histories import TWO
from tests.support.script import PAIR, TRIPLE
from tests.support.sessions import doubtful, plan, removed, scripted


@pytest.mark.parametrize("name", CASES)
def test_verdicts(name):
    kind, text = CASES[name]
    live, marked = scripted(text)
    planned = plan(live, origin=(origin := Origin(codex=by_codex(name))))
    assert (removed(planned), doubtful(planned)) == (marked["-"], marked["?"])
    assert {removal.link.evidence.kind for removal in planned.removals} == ({kind} if kind else set())
    assert all(gone.tool_calls == kept.tool_calls for gone, kept, _ in planned.removals)
    assert all(
        holds_text(gone.content, kept.content) for gone, kept, _ in planned.removals if gone.role == USER
    )
    assert not {removal.keep.id for removal in planned.removals}.intersection(marked["-"])
    if marked["?"]:
        on_request = plan(live, origin=origin, doubtful=True)
        assert (len(on_request.removals), on_request.doubtful) == (len(marked["-"] + marked["?"]), ())


@pytest.mark.parametrize(
    "case",
    [
        ("30: -U hi\n3: U#1 hi\n12: -U hi\n3: -U#1 hi", {"pair", "redelivery"}),
        ("30: U hi, -U hi\n3: U#1 hi, a hello", {"pair"}),
        (TRIPLE + "30: U hi\n3: C ls, T files, -U#1 hi, a hello", {"triple", "pair"}),
    ],
)
def test_each_copy_is_put_down_to_its_own_bug(case):
    live, marked = scripted(EARLIER + case[0])
    planned = plan(live)
    assert removed(planned) == marked["-"]
    assert {removal.link.evidence.kind for removal in planned.removals} == case[1]


def test_the_evidence_names_the_column_that_a_merge_would_drop():
    live, _ = scripted("30: U hi {attachment=a.png}\n2: U#1 hi {attachment=b.png}")
    [link] = plan(live).doubtful
    assert link.evidence.words.format(gap="later").endswith("its own value of attachment")


def test_rows_without_a_time_prove_nothing_by_it():
    live, _ = scripted(TRIPLE + PAIR)
    assert removed(plan([row._replace(time=b"soon") for row in live])) == []


def test_a_row_without_a_time_does_not_hide_a_replay():
    live, marked = scripted(TWO + "9: U c\n30: -U@10 a, -A 1, -U@20 b, -A 2")
    assert removed(plan([row._replace(time=None) if row.id == 5 else row for row in live])) == marked["-"]


def test_cells_of_other_types_are_no_obstacle():
    live, marked = scripted(TRIPLE + TRIPLE)
    assert (
        removed(plan([row._replace(content=7) if row.role == b"user" else row for row in live]))
        == marked["-"]
    )


def test_text_may_be_null():
    live, marked = scripted(CASES["replay: by a gateway"][1])
    nulls = [row._replace(content=None) if row.content == b"1" else row for row in live]
    assert removed(plan(nulls)) == marked["-"]


def test_a_session_that_repeats_itself_endlessly_takes_linear_time():
    live, _ = scripted("30: " + ", ".join(["U a, A 1"] * 300))
    covers = history._History._covers
    with mock.patch.object(history._History, "_covers", _counting(covers, calls := [])):
        assert removed(plan(live)) == []
    assert len(calls) < 100 * len(live)


def test_and_does_not_hoard_the_matches_that_it_turns_down():
    live, _ = scripted("30: U z, A 0, " + ", ".join(f"U a, A {n}" for n in range(300)))
    made, alive, align = WeakSet(), [], history._History._align

    def watched(*arguments):
        made.add(match := align(*arguments))
        alive.append(len(made))
        return match

    with mock.patch.object(history._History, "_align", watched):
        plan(live)
    assert max(alive) < 20 < len(alive) / 10


def _counting(function, calls):
    return lambda *arguments: calls.append(None) or function(*arguments)


def test_a_session_may_hold_nothing_but_session_meta():
    assert removed(plan(scripted("30: M, M")[0])) == []


STEPS_AND_TURNS = "30: U a, U a, C ls, T x, C ls, T x, A 1, U b, A 2, U b, A 2"


@pytest.mark.parametrize(
    "case", [([2], [2]), ([5], [5, 6]), ([11], [10, 11]), ([2, 10], [2, 10, 11]), ([1, 7, 99], []), ([], [])]
)
def test_a_named_doubtful_row_goes_with_its_repeated_turn(case):
    named, going = case
    planned = plan(scripted(STEPS_AND_TURNS)[0], named=named)
    assert removed(planned) == going
    assert doubtful(planned) == [row for row in (2, 5, 6, 10, 11) if row not in going]
