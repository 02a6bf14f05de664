"""Odd sessions that no writer is known to make. In each, the verdict turns on a single condition or bound."""

from math import isnan, nan

import pytest

from hermes_dedup.detect.row import Origin
from hermes_dedup.detect.timing import measure
from tests.cases.common import EARLIER
from tests.cases.edges import EDGES
from tests.support.sessions import doubtful, plan, removed, scripted

NEAR_MISSES = {
    "three calls are no tripled turn": "30: U go\n2: C ls\n2: C ls, C ls, T x, T x",
    "two answers before session_meta are no turn": "30: A Done., A Done., M, U ok\n5: A Done.",
    "tool steps do not make one turn two": "2: C ls {content= Looking. }, T x\n2: A \\n1\n30: U b\\n\n"
    "2: A 2\\n\\n\n30: U a, C ls {content=Looking.}, T x, A 1, U b, A 2",
    "rows 50 µs apart are no bulk insert": "30: A Hi.\n0.00005: U hi, A Hi., U hi, a Hi.",
    "an empty reply joins nothing": "@10: U go\n2.5: C ls, T x\n2: A\n0.0004: A So., U@10 go\n"
    "30: C ls, T x, A So.",
    "a history is sought once in what is left": "@30.5: U a, A@30.51 1, -U@30.5 a, -A@30.51 1\n"
    "30: U a, A 1, U a, A 1",
    "an answered prompt is no echo of the one before": "30: U a\n4: U a, a 1\n9: U a, c ls",
    "a prompt does not stand for a reply": "@90.5: U summary, U@10.5 a, U@12.5 summary, U@90.5 summary, "
    "U@10.5 a, A@12.5 1",
    "a whole second hides only a gap of zero": "@10: U a\n@12.5: A 1\n@10: U a, U a\n@12.5: A 1",
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_stays(name):
    live, marked = scripted(NEAR_MISSES[name])
    assert removed(plan(live)) == marked["-"]


def tripled(rows, mark=""):
    """A turn that ends in a reply, and its two copies."""
    copy = "".join(f", {mark}{row}" for row in rows)
    return (
        "30: " + "\n2: ".join(rows) + f"\n2: A So.{copy}, {mark}A So.{copy.replace('C ', 'c ')}, {mark}a So."
    )


def numbered(row, count):
    return [row.format(n) for n in range(count)]


OWNER = '{{display_metadata={{"gateway_input_owner": "{}"}}}}'.format
THREE = "9: U b\n2: A 2\n9: U c\n2: A 3\n"
VERDICTS = {
    "a turn has only so many prompts": tripled(["U go", *numbered("U {}", 9)], "?"),
    "slow resends inside a tripled turn": "30: U a\n1: U b\n1: U b\n0.5: U b\n"
    "2: A 1, -U a, -U b, -U b, -U b, -A 1, -U a, -U b, -U b, -U b, -a 1",
    "the gateway's copy ends with its timestamp": "30/0: U ok, A So.\n40/0: -U ok, -a So.\n9: a Reminder.",
    "only an answer makes calls": EARLIER + "30: -U hi {tool_calls=x}\n3: U#1 hi {tool_calls=x}",
    "and only those count for a result": '30: U go {tool_calls=[{"id": "call_0"}]}\n2: T x, ?T x',
    "only a prompt is delivered": "30: U#1 hi, a#2 hello, U#1 hi",
    "Codex's echo has no platform id": "30: U a\n9: ?U a, a 1\n40: U#3 b\n400: U#1 b, a 2",
    "an empty reply is no call with another row joined to it": f"30: U a\n2: C ls\n2: A\n{THREE}"
    "30: -U= a, -A, -U= b, -A 2, -U= c, -A 3",
    "a history does not begin with a reply": "@10: U#1\n2.5: A 1\n9: U b\n2: A 2\n9: ?A 1, ?U b, ?A 2\n"
    "0.15: U#2 a",
    "nor does one that holds earlier copies": f"30: U\n2: A 1\n{THREE}9: -U= b, -A 2, -U= c, -A 3\n9: U z\n"
    "9: A 1, ?U b, ?A 2, ?U c, ?A 3",
    "only the latest places of a prompt are tried": "30: U hi\n2: A Hi.\n9: U ok\n2: A first\n"
    + THREE
    + "".join(numbered("9: U ok\n2: A {}\n", 8))
    + "9: U ok, A first, ?U b, ?A 2, ?U c, ?A 3",
    "only so many results of a step are read": f"30: U a\n2: C ls, {', '.join(numbered('T {}', 40))}, "
    f"T interrupted\n2: A 1\n{THREE}30: ?U a, ?A 1, ?U b, ?A 2, ?U c, ?A 3",
    "a held turn is what the next one follows": "30: U#1 ok\n2: A So.\n9/0: U#2 ok, a So.\n"
    "0.3/0: U#2 ok, a So.",
    "one timestamp is no history": "@10.5: U a\\n\n2: A 1\\n\n40/0: U a, A 1",
    "a lone row is doubted once": "@90.5: U summary, U@10.5 a, A@12.5 1\n@90.5: ?U summary, ?U@10.5 a",
    "and only behind a newer row": "@10.5: U a\n@10.4: T z\n@10.5: U a",
    "equal steps in turns that repeat": "30: U go\n2: C ls, T x\n"
    "0.000001: ?C ls, ?C ls, ?T x, ?U go, ?C ls, ?T x\n0.3: U go, C ls, T x",
    "different prompts with one answer": "30/0.000001: U ok, U ok, A Done., A Done., U go, U go, A Done., "
    "?U ok\\n\\nok, ?A Done., ?A Done., ?U go\\n\\ngo, ?A Done.",
    "different answers that no burst joins": "@12.5: A 1, A@12.4\n0/0: A 1, A",
    "one answer, in a burst": "@10: U ok, A Done.\n5: U ok, A Done.\n0.3: A Done., U ok, A Done.",
    "doubts do not overlap": "@10.5: U go\n9: U more, ?U@10.5 go\n5: ?U more\n0: U go",
    "a block that ends otherwise hides no doubt": EARLIER
    + "30: U#1 hi\n9: U#2 hi\n3: A hello\n4: U before\n2: A Yes.\n30: U hi, ?U hi, a summary, U go, A So.",
    "a block does not begin with a result": "30: T x\n2: C ls, T x, c ls",
    "what differs is not compared again": "@10: U a\n@20: U b\n2.5: A 2\n9: U c\n2: A 3\n"
    "9: U a, A 1, ?U@12.5 b\n0.002: ?A 2, ?U c, ?A 3, ?U a, ?A 1, U b, A 2",
    "a single row may stand before a result": "30: U hi\n0.14: ?U hi\n2: T z",
    "steps that the model took its time for": "30: C pwd, T y\n2: C ls\n9: C pwd, T y\n0.5: C ls",
    "one slow answer shows a block of turns real": "@10: U a\n2.5: A 1\n@20: U#2 b\n2.5: A 2\n2: U a\n"
    "@27: A 1\n10: U b, A 2",
    "requests side by side explain only single rows": "@100: U yes\n@100: U yes\n"
    "3.5: A Done., ?U yes, ?A Done., A Done.",
}
COUNTED = {
    "a history holds no copies while none was found": (
        3,
        "30: U\n1.2: A pong, U ping, A pong, ?U ping, ?A pong\n32: A pong, U ping, A pong, ?U ping, ?A pong",
    ),
    "Codex gives no finish_reason": (1, "30: U go\n3: ?U go, A So."),
    "an old time alone is no history": (
        99,
        "@10: U a\n2.5: A 1\n9: a Reminder.\n60: U a, a 1\\nReminder., U@81 b",
    ),
}


@pytest.mark.parametrize("name", [*VERDICTS, *COUNTED])
def test_the_verdict(name):
    calls, text = COUNTED.get(name) or (0, VERDICTS[name])
    live, marked = scripted(text)
    planned = plan(live, origin=Origin(calls=calls))
    assert (removed(planned), doubtful(planned)) == (marked["-"], marked["?"])
    assert all(gone.tool_calls == kept.tool_calls for gone, kept, _ in planned.removals)


@pytest.mark.parametrize("name", EDGES)
def test_each_condition_decides(name):
    for case in EDGES[name]:
        text, origin = case if isinstance(case, tuple) else (case, None)
        live, marked = scripted(text)
        planned = plan(live, origin=origin)
        assert (removed(planned), doubtful(planned)) == (marked["-"], marked["?"]), text


def test_a_turn_may_have_any_number_of_steps():
    planned = plan(scripted(tripled(["U go", *numbered("C {}", 12)]))[0])
    assert [removal.link.evidence.kind for removal in planned.removals] == ["triple"] * 28


def test_even_on_request_no_row_joins_the_sends_of_two_owners():
    live, _ = scripted(f"30: U hi {OWNER('')}\n5: U hi {OWNER('a')}\n5: U hi\n5: U hi {OWNER('b')}")
    assert removed(plan(live, doubtful=True)) == [2, 3]


@pytest.mark.parametrize("last", [1, 9])
def test_a_row_without_a_time_hides_the_gaps_beside_it_and_nothing_else(last):
    gaps, backdated = measure([5.5, nan, 6.5, nan, last])
    assert (all(map(isnan, gaps[1:])), backdated) == (True, {4} if last == 1 else set())
