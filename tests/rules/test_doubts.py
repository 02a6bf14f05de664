"""Which doubt a row gets, and so its grade."""

import pytest

from hermes_dedup.detect.row import Origin
from hermes_dedup.doubts import CASES, Doubt
from tests.cases.common import EARLIER, NOTE, TIME
from tests.support import script
from tests.support.sessions import doubtful, plan, scripted

IMPORTED = "900: U fetch, a Here.\n" + EARLIER
JOINED = r"U a\n\nb"
SESSIONS = {
    "four different turns": (Doubt.HISTORY, script.history(4, again=3)),
    "three": (Doubt.TURNS, script.history(3)),
    "four prompts, and three answers": (Doubt.TURNS, script.history(4).replace("answer 3", "answer 1")),
    "four answers, and three prompts": (Doubt.TURNS, script.history(4).replace("question 3", "question 1")),
    "four, at the model's pace": (None, script.history(4, again=0) * 2),
    "a pair in a rewrite": (Doubt.REWRITTEN_PAIR, "30/0.000001: U ok, A Done., U hi, ?U#1 hi, a hello"),
    "a resend after tool steps": (Doubt.PROMPT, "30: U ok, A Done., U hi, C ls, T x\n3: ?U#1 hi"),
    "a double tap": (Doubt.PROMPT, "30: U hi\n0.3: ?U hi\n2: A hello"),
    "a lone answer": (Doubt.ANSWER, "30: U hi\n2: A hello\n9: ?a hello"),
    "an import": (Doubt.IMPORT, IMPORTED + "900: ?U fetch, ?a Here."),
    "the model's own answer": (None, IMPORTED.replace("a Here", "A Here") + "900: U fetch, A Here."),
    "an answer that took its time": (None, IMPORTED + "900: U fetch\n2: a Here."),
    "another answer": (None, IMPORTED + "900: U fetch, a There."),
    "a prompt from a platform": (None, IMPORTED + "900: U#1 fetch, a Here."),
    "a tag": (Doubt.TAGGED, r"30: U hi, ?U [Workspace: /srv]\nhi" + "\n2: A hello"),
    "a tag, minutes later": (None, "30: U hi\n200: U [Ansa] hi"),
    "a tag before other words": (None, "30: U hi, U [Ansa] hi there"),
    "a tag, in a group's talk": (None, "30: U hi, U [Ansa] hi {observed=1}"),
    "Hermes's own note or time": (None, f"30: U hi, U {NOTE}hi, U ho, U {TIME}ho"),
    "prompts, and then their whole": (Doubt.JOINED, f"30: U a\n9: U b\n2: A 1\n9: ?{JOINED}\n9: U c"),
    "the whole, and then its parts": (Doubt.JOINED, f"30: {JOINED}\n2: A 1\n9: ?U a, ?U b\n9: U c"),
    "parts that an answer separates": (None, f"30: U a\n2: A 1\n9: U b\n9: U c\n2: A 2\n9: {JOINED}"),
    "a part with the uid of its whole": (Doubt.JOINED, "30: U~a Summary. go\n2: A 1\n9: ?U~a go\n9: U on"),
    "a task that is restated under its uid": (None, "30: U~a go\n2: A 1\n9: U~a Still to do: go\n9: U on"),
    "a value of its own": (Doubt.OWN_VALUE, "30: U hi {attachment=a}\n2: ?U#1 hi {attachment=b}"),
    "a marked answer whose turn stays": (Doubt.PART, "30: U go\n2: A~d 1\n9: C ls, T x, ?A~d 1"),
    "a carried time": (Doubt.SAME_TIME, "@10.5: U a\n2: A 1\n@90.5: U summary, ?U@10.5 a, U b"),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_the_doubt(name):
    doubt, text = SESSIONS[name]
    live, marked = scripted(text)
    planned = plan(live)
    assert (planned.removals, doubtful(planned)) == ((), marked["?"])
    assert {link.evidence.doubt for link in planned.doubtful} == ({doubt} if doubt else set())


def test_every_doubt_has_a_case_and_its_sentences():
    assert {doubt for doubt, _ in SESSIONS.values()} - {None} == set(Doubt) == set(CASES)


def test_a_history_whose_every_answer_was_paid_for_is_real():
    assert doubtful(plan(scripted(script.history(4))[0], origin=Origin(calls=8))) == []


def test_a_turn_with_an_unclear_row_is_unclear_as_a_whole():
    live, _ = scripted(script.history(5) + "0.3: ?a answer 4")
    assert [link.evidence.is_likely for link in plan(live).doubtful] == [True] * 8 + [False] * 3


def test_rewritten_pairs_with_two_platform_ids_are_two_turns_that_were_sent():
    live, marked = scripted("30/0.000001: U ok, A Done., U go, ?U#1 go, A On., U go, ?U#2 go, A On.")
    planned = plan(live)
    assert doubtful(planned) == marked["?"]
    assert {link.evidence.doubt for link in planned.doubtful} == {Doubt.REWRITTEN_PAIR}


@pytest.mark.parametrize(
    "text",
    [
        "30: M, U hi\n3: ?U#1 hi\n9: U go\n2: A Done.",
        "30: M\n2: U hi\n2: U hi\n3: ?U#1 hi",
        "30: U hi\n2: C ls, T x\n1: M, U hi\n3: ?U#1 hi",
        "30: U hi\n2: A Sorry., M, U hi\n3: ?U#1 hi",
        "30: M, U ok\n9: U hi\n3: ?U#1 hi",
    ],
)
def test_a_failed_retry_of_the_first_turn_and_its_resend_are_no_pair(text):
    live, marked = scripted(text)
    planned = plan(live)
    assert planned.removals == ()
    assert set(marked["?"]) <= set(doubtful(planned))


@pytest.mark.parametrize("first_turn", ["U ok\n2: A Done., M", "M, U#7 ok", "U ok\n2: M, a Done."])
def test_a_pair_after_the_first_turn_is_proved(first_turn):
    live, _ = scripted(f"30: {first_turn}\n9: U hi\n3: U#1 hi, a hello")
    assert [removal.remove.id for removal in plan(live).removals] == [live[-3].id]
