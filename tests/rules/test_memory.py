"""What earlier runs and writers have settled, and what they have not."""

import pytest

from hermes_dedup.detect.memory import RULES, Memory
from hermes_dedup.detect.row import Evidence, Link, Origin
from hermes_dedup.kinds import Kind
from tests.cases import CASES, NOTE
from tests.cases.common import EARLIER
from tests.cases.histories import TWO
from tests.support.script import PAIR
from tests.support.sessions import doubtful, plan, removed, scripted

COPIES = {name: (Kind(kind), text) for name, (kind, text) in CASES.items() if kind}
EVERYTHING = 1000  # a row id beyond all of a script's


def numbered(*ids, **memory):
    return Memory(numbered=lambda: ids or range(EVERYTHING), **memory)


def after(text, taken, kind, judged):
    """The plan once a run has merged `taken`, which maps a row's id to its survivor's."""
    rows, _ = scripted(text)
    links = [Link(rows[gone - 1], rows[kept - 1], Evidence(kind, "")) for gone, kept in taken.items()]
    live = {row.id: row for row in rows if row.id not in taken}
    for gone, kept, _ in links:
        own = live[kept.id]
        live[kept.id] = own._replace(
            platform_id=own.platform_id or gone.platform_id, extras=own.extras or gone.extras
        )
    return plan(list(live.values()), Memory(links, [link.original for link in links], judged=judged))


def merges(planned):
    return {removal.remove.id: removal.keep.id for removal in planned.removals}


def test_what_these_rules_saw_and_kept_stays():
    for name, (_, text) in COPIES.items():
        assert removed(plan(scripted(text)[0], Memory(judged={RULES: EVERYTHING}))) == [], name


def test_after_a_merge_the_rules_find_nothing_more():
    for name, (kind, text) in COPIES.items():
        assert merges(after(text, merges(plan(scripted(text)[0])), kind, {})) == {}, name


def test_requests_side_by_side_stay_once_their_replies_are_archived():
    live, _ = scripted(EARLIER + "30: U hi, U hi\n2: A Hi. {active=0}, A Hi. {active=0}\n9: U a\n2: A 1")
    assert (removed(plan(live)), removed(plan(live, Memory(judged={RULES: 6})))) == ([4], [])


def test_a_newer_row_can_prove_a_copy_among_judged_ones():
    live, marked = scripted(CASES["double_write: every prompt of a stretch"][1])
    assert removed(plan(live, Memory(judged={RULES: 6}))) == marked["-"]


def test_a_merge_does_not_make_a_failed_send_look_tripled():
    text = "30: U x\n3: A 0\n30: U ok, U ok\n45: U ok, U ok\n7: U go\n3: A 1"
    assert merges(after(text, {4: 3}, Kind.DOUBLE_WRITE, {RULES: 4})) == {6: 5}


def test_earlier_double_writes_count_towards_a_stretch():
    text = EARLIER + "30: U a, U a\n3: A 1\n30: U b\n4: U b\n3: A 2\n30: U c, U c\n3: A 3"
    assert merges(after(text, {4: 3}, Kind.DOUBLE_WRITE, {RULES: 8})) == {7: 6, 10: 9}


def test_a_replay_of_the_repaired_history_goes():
    text = "30: U a\n2: U#1 a, a 1\n30: U b\n2: U#2 b, a 2\n90: U a, a 1, U b, a 2"
    assert merges(after(text, {1: 2, 4: 5}, Kind.PAIR, {RULES: 6})) == {7: 2, 8: 3, 9: 5, 10: 6}


def test_a_replay_of_merged_pairs_and_of_newer_ones_goes():
    text = "30: U a\n2: U#1 a, a 1\n30: U b\n2: U#2 b, a 2\n90: U a, a 1, U b, a 2"
    assert merges(after(text, {1: 2}, Kind.PAIR, {RULES: 3})) == {4: 5, 7: 2, 8: 3, 9: 5, 10: 6}


def test_a_later_replay_cannot_hold_the_rows_that_were_merged():
    text = "30: U a, A 1\n9: U a, A 1\n9: U b, A 2\n9: U a, A 1\n0.9: U a, A 1, U b, A 2, U a, A 1"
    assert sorted(merges(after(text, {3: 1, 4: 2}, Kind.REPLAY, {RULES: 6}))) == list(range(9, 15))


def test_a_survivor_is_not_doubtful():
    assert doubtful(after("30: U hi\n16: U hi\n2: U hi, U hi", {3: 2, 4: 2}, Kind.TRIPLE, {RULES: 4})) == []


@pytest.mark.parametrize(
    "case",
    [
        ("triple: rewritten: without session_meta", Kind.TRIPLE, []),
        ("triple: a failed turn, and the next after a pause", Kind.DOUBLE_WRITE, [5]),
        ("triple: flushed three times", Kind.DOUBLE_WRITE, [3, 4, 5, 6, 7, 8]),
        ("double_write: every prompt of a stretch", Kind.DOUBLE_WRITE, []),
    ],
)
def test_once_hermes_has_rewritten_the_survivors_their_pattern_proves_nothing(case):
    name, kind, going = case
    live, marked = scripted(CASES[name][1])
    assert removed(plan(live, Memory(erased={kind}))) == going
    assert removed(plan(live, Memory(erased={Kind.PAIR}))) == marked["-"]


@pytest.mark.parametrize("text", [f"30: U {NOTE}hi\n16: U#1 hi, a hello", "@100: U#1 hi\n6.8: U hi, A hello"])
def test_a_merged_survivor_is_not_paired_again(text):
    assert removed(plan(scripted(text)[0], Memory(paired=[b"1"]))) == []
    assert len(removed(plan(scripted(text)[0], Memory(paired=[b"2"])))) == 1


def test_a_merged_survivor_can_be_delivered_again():
    assert removed(plan(scripted("30: U#1 hi\n9: U#1 hi")[0], Memory(paired=[b"1"]))) == [2]


def test_single_messages_and_turns_that_a_writer_numbered_stay():
    for name, (kind, text) in COPIES.items():
        if kind not in (Kind.REPLAY, Kind.CLONE):
            assert removed(plan(scripted(text)[0], numbered())) == [], name


@pytest.mark.parametrize("name", ["replay: by a gateway", "clone: copies of copies"])
def test_a_numbered_history_goes_if_it_has_its_witness(name):
    live, marked = scripted(CASES[name][1])
    assert removed(plan(live, numbered())) == marked["-"]
    assert removed(plan(live, numbered(judged={2: EVERYTHING}))) == marked["-"]
    assert removed(plan(live, numbered(judged={RULES: EVERYTHING}))) == []


def test_speed_alone_does_not_outweigh_a_writers_numbers():
    live, marked = scripted(TWO + "30: -U a, -A 1, -U b, -A 2")
    assert removed(plan(live, numbered())) == []
    assert removed(plan(live, numbered(), Origin(calls=2))) == marked["-"]


@pytest.mark.parametrize(
    "case",
    [
        (Memory(judged={RULES: 1}), [1]),
        (numbered(2), [1]),
        (numbered(1), [1]),
        (numbered(2, judged={RULES: 1}), []),
    ],
)
def test_it_takes_two_settled_rows_to_settle_a_pair(case):
    assert removed(plan(scripted(PAIR)[0], case[0])) == case[1]


FIRST_PROVED_BY = {
    "pair: agent then gateway": 1,
    "pair: system note": 1,
    "pair: model-switch note": 2,
    "pair: the group talks meanwhile": 2,
    "echo: Codex, however long it takes": 3,
    "double_write: milliseconds apart": 1,
    "double_write: every prompt of a stretch": 2,
    "double_write: two results for one call": 2,
    "restart: by the gateway, however late": 3,
    "replay: the whole history": 1,
    "replay: by a gateway": 2,
    "replay: stripped whitespace": 2,
    "replay: without an empty reply": 2,
    "clone: copies of copies": 1,
    "clone: stripped whitespace": 2,
    "restart: by the gateway, with a queued turn": 3,
    "clone: an old prompt in a new turn": 3,
}


@pytest.mark.parametrize("name", FIRST_PROVED_BY)
def test_only_new_proofs_reopen_what_older_rules_judged(name):
    live, marked = scripted(CASES[name][1])
    for rules in (1, 2):
        expected = marked["-"] if rules < FIRST_PROVED_BY[name] else []
        assert removed(plan(live, Memory(judged={rules: EVERYTHING}))) == expected


def test_a_replay_that_the_first_rules_began_to_remove_is_finished():
    gateway = "@10.5: U a\n2: A 1\\n\n@20.5: U b\n2: A 2\\n\n9: U c\n30: U@10.5 a, A 1, U@20.5 b, A 2"
    assert merges(after(gateway, {6: 1, 8: 3}, Kind.CLONE, {1: EVERYTHING})) == {7: 2, 9: 4}
    replay = TWO + "30: U a, A 1, U b, A 2"
    assert merges(after(replay, {5: 1, 6: 2}, Kind.REPLAY, {1: EVERYTHING})) == {7: 3, 8: 4}
    assert merges(after(replay, {5: 1, 6: 2}, Kind.REPLAY, {2: EVERYTHING})) == {}


def test_older_rules_did_not_read_the_uids_of_a_clone_that_they_left():
    live, marked = scripted("@10.5: U~a a, A@12.5~b 1, -U@10.5~a a, -A@12.5~b 1")
    assert removed(plan(live, Memory(judged={2: EVERYTHING}))) == marked["-"]
    live, _ = scripted("@10.5: U~a a, A@12.5~b 1, U@10.5~c a, A@12.5~d 1")
    assert removed(plan(live, Memory(judged={2: EVERYTHING}))) == []


def test_an_old_proof_counts_where_it_needed_a_new_one_first():
    live, marked = scripted("30: U a\n4: -U a, a 1\n30: U b\n4: -U b, a 2\n90: -U a, -a 1, -U b, -a 2")
    assert removed(plan(live, Memory(judged={2: EVERYTHING}))) == marked["-"]


def test_a_begun_replay_reopens_nothing_but_histories():
    text = TWO + "30: U a, A 1, U b, A 2\n9: U c\n2: U#1 c"
    assert merges(after(text, {5: 1, 6: 2}, Kind.REPLAY, {1: EVERYTHING})) == {7: 3, 8: 4}


def test_a_replay_of_a_pair_that_the_first_rules_merged():
    def rest(replay, taken):
        text = "@10.5: U a\n2: U#1 a, a 1\n@20.5: U b\n2: A 2\n30: " + replay
        return merges(after(text, taken, Kind.PAIR, {1: EVERYTHING}))

    assert rest(r"U a\n\na, a 1, U b, A 2", {1: 2}) == {6: 2, 7: 3, 8: 4, 9: 5}
    assert rest("U a, U a, a 1, U b, A 2", {1: 2}) == {}  # those rules had this proof


def test_what_was_undone_stays_with_its_turn_until_it_is_redone():
    live, marked = scripted(CASES["replay: by a gateway"][1])
    memory = Memory(judged={RULES: 6}, undone=[1, 2, 5, 6])
    planned = plan(live, memory)
    assert (removed(planned), [link.copy.id for link in planned.undone]) == ([7, 8], [5, 6])
    assert removed(plan(live, memory, redo=True)) == marked["-"]
    assert removed(plan(live, Memory(undone=[1, 5]))) == [7, 8]
    for one_side in ([1], [5]):
        assert removed(plan(live, Memory(undone=one_side))) == marked["-"]


def test_an_undone_merge_is_not_settled():
    assert removed(plan(scripted(PAIR)[0], Memory(judged={RULES: 3}, undone=[1, 2]), redo=True)) == [1]


def test_a_turn_that_is_half_settled_stays_whole():
    assert removed(plan(scripted(CASES["restart: logged, then flushed"][1])[0], numbered(1, 3))) == []
