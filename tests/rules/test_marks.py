"""Only a mark convicts. The session's row can clear a doubt, or be the mark of Codex."""

import pytest

from hermes_dedup.detect.marks import Finding, judged
from hermes_dedup.detect.plan import why_real
from hermes_dedup.detect.row import Evidence, Mark, Origin
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind
from tests.cases.common import EARLIER
from tests.cases.histories import TWO
from tests.support.sessions import doubtful, plan, removed, scripted

FAST = "30: U ping\n1.2: A pong" + ", U ping, A pong" * 2
REFUSED = "a Refused. {display_kind=failed_turn}"
ECHOES = "30: U{1} a\n4: {0}U a, a 1"
PAID, NEWER, UNSEEN = Origin(calls=99), Origin(newer_gateway=True), Origin(newer_unseen=True)


SESSIONS = {
    "a fast model": (Origin(calls=3), FAST),
    "a fast model that reports no usage": (Origin(), FAST.replace(", ", ", ?")),
    "or reports it at times": (Origin(calls=2), FAST.replace(", ", ", ?")),
    "a provider that refuses at once": (
        Origin(),
        EARLIER + f"30: U ping\n1.2: {REFUSED}" + f", U ping, {REFUSED}" * 2,
    ),
    "the gateway apologises at once": (
        PAID,
        EARLIER + "30: U ping\n1.2: a Sorry." + ", ?U ping, ?a Sorry." * 2,
    ),
    "a client resends at once": (PAID, EARLIER + "30: U ping\n1.2: ?U ping\n0.04: ?U ping"),
    "an import that met a lock": (Origin(imported=True), "30: U a, a 1, U b\n1.5: a 2, U a, a 1, U b, a 2"),
    "a fast model after an import": (Origin(imported=True), FAST.replace(", ", ", ?")),
    "more answers than were paid for": (Origin(calls=2), TWO + "30: ?U a, ?A 1, ?U b, ?A 2"),
    "all were paid for": (Origin(calls=4), TWO + "30: U a, A 1, U b, A 2"),
    "a marked replay's answers are no surplus": (
        Origin(calls=4),
        TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2\n9: U a, A 1, U b, A 2",
    ),
    "a kept timestamp": (PAID, TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2"),
    "two sends in one whole second": (PAID, "@10: U ok\n0.4: A So., ?U@10 ok, ?A So."),
    "each turn needs its own mark": (
        PAID,
        TWO + "9: U c\n2: A 3\n30: -U@10 a, -A 1, -U@20 b, -A 2, U c, A 3",
    ),
    "a fast model, each turn stored again by the gateway": (
        Origin(calls=3),
        EARLIER + "30: U ok\n2: A So.\n0.01/0: -U ok, -a So.\n0.03: U ok, A So.\n0.01/0: -U ok, -a So.",
    ),
    "a gateway that stores a turn which no model answered": (
        PAID,
        "30: U ok\n2: a So.\n0.01/0: ?U ok, ?a So.",
    ),
    "a platform id that the first send lacks": (PAID, "30: U ping\n1.2: A pong, U#2 ping, A pong"),
    "the same uid": (
        PAID,
        "30: U~a a\n2: A~b 1\\n\n9: U~c b\n2: A~d 2\\n\n9: -U~a a, -A~b 1, -U~c b, -A~d 2",
    ),
    "a doubt about rows with one uid is never cleared": (PAID, "30: U~a a\n2: A~b 1, U~c a, ?A~b 1"),
    "a marked turn that falls short stays doubtful": (PAID, TWO + "30: ?U@10 a\n2: ?A 1, ?U@20 b\n2: ?A 2"),
    "one turn of Codex": (Origin(codex=True), "30: U a\n4: -U a, a 1, a 2"),
    "the same without Codex": (Origin(), ECHOES.format("?", "")),
    "also with a platform id": (Origin(), ECHOES.format("?", "#1")),
    "a branch of one send, and its resend": (Origin(forked=True), "30: U hi\n3: ?U#1 hi, a hello"),
    "and one whose agent stored only steps": (Origin(forked=True), "30: U hi\n3: C ls, T x, ?U#1 hi"),
    "steps after the first turn has ended": (Origin(), "30: U hi, M\n3: C ls, T x, ?U#1 hi"),
    "steps within the first turn": (Origin(), "30: U hi\n3: C ls, T x, M, -U#1 hi"),
    "a /retry that failed after its tools, and its resend": (Origin(), "30: C ls, T x\n1: U hi\n3: ?U#1 hi"),
    "a pair after one that failed so": (Origin(), "30: U a\n2: C ls, T x, -U#1 a\n9: -U hi\n3: U#2 hi"),
    "a pair behind the agent's note": (Origin(), "30: C ls, T x\n9: -U [System note: x]\\n\\nhi\n3: U#1 hi"),
    "a later turn that lacks its prompt and call": (Origin(), "30: U go\n2: C ls, T x\n9: ?T x, A So."),
    "the same, once rewritten": (Origin(), "30/0.000001: U go, C ls, T x, ?T x, A So."),
    "a pair later in a branch": (Origin(forked=True), "30: U a\n2: A 1\n9: -U hi\n3: U#1 hi, a hello"),
    "a pair that a newer gateway may have written": (UNSEEN, "30: U hi\n3: ?U#1 hi"),
    "also after tool steps": (UNSEEN, "30: U hi\n2: C ls, T x\n3: ?U#1 hi"),
    "but not in one burst": (UNSEEN, "30: -U hi, U#1 hi"),
    "a pair where a newer gateway has served": (NEWER, "30: U hi\n3: ?U#1 hi"),
    "unless it gives whole seconds": (NEWER, "30: -U hi\n3: U#1 hi\n@90: U so\n2.5: A Yes."),
    "which it does not by chance": (NEWER, "30: U hi\n3: ?U#1 hi\n@90: U so\n2.5: A Yes.\n9: U more"),
    "and a rewrite does not keep": (NEWER, "30/0.000001: U hi, ?U#1 hi\n@90: U so\n2.5: A Yes."),
    "but not before the old one's last answer": (NEWER, "30: -U hi\n3: U#1 hi\n9: -U so\n3: U#2 so, a Yes."),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_verdicts(name):
    origin, text = SESSIONS[name]
    live, marks = scripted(text)
    planned = plan(live, origin=origin)
    assert (removed(planned), doubtful(planned)) == (marks["-"], marks["?"])


@pytest.mark.parametrize(
    "case",
    [
        *((mark, "30: U a\n2: A 1, U a, A 1") for mark in Mark if mark != Mark.CARRIED),
        (None, "30: U~a a\n2: A~b 1, U~a a, A~b 1"),
        (Mark.UID, "30: U~a a\n2: A~b 1, U~c a, A~d 1"),
        (Mark.PLATFORM_ID, "30: U#1 a\n2: U#2 a"),
        (Mark.PAIR, "30: U#1 a\n2: U#1 a"),
        (Mark.KEPT_TIME, "@10: U a\n@12: A 1\n@9: U a\n@12: A 1"),
        (Mark.KEPT_TIME, "@10: U a\n@12: A 1\n@10: U a\n@12: A 1"),
        (Mark.KEPT_TIME, "@10.5/0: U a, A 1, U a, A 1"),
    ],
)
def test_whatever_a_rule_claims_rows_without_the_mark_get_no_link(case):
    mark, text = case
    live, _ = scripted(text)
    half = len(live) // 2
    claim = Finding(Evidence(Kind.REPLAY, "", mark), [(half + p, p) for p in range(half)])
    assert [
        link for link in judged(Timeline.of(live, Origin()), [claim]) if link.evidence.kind == Kind.REPLAY
    ] == []


@pytest.mark.parametrize(
    "case",
    [
        (Origin(), "30: U#1 ok\n9: U#2 ok", {2: "platform id of its own"}),
        (Origin(), f"30: U a, {REFUSED}, U a, {REFUSED}", dict.fromkeys((3, 4), "noted a failure")),
        (Origin(), "30: U a\n2: C ls, T x\n9: U a\n2: C ls, T x", {4: "took its time"}),
        (PAID, "30: U a, A 1, U a, A 1\n9: U b", dict.fromkeys((3, 4), "counted a call")),
        (Origin(imported=True), "30: U a, A 1, U b, A 1", {4: "imported"}),
        (PAID, "30: U a, A 1, U a\n9: U b", {3: "no mark"}),
    ],
)
def test_real_repeats_are_counted_and_say_why(case):
    origin, text, reasons = case
    live, _ = scripted(text)
    found = why_real(live, origin, ())
    assert {row_id: reasons[row_id] in words for row_id, words in found.items()} == dict.fromkeys(
        reasons, True
    )
    assert (plan(live, origin=origin).repeats, why_real(live, origin, found)) == (len(reasons), {})


def test_copies_and_doubtful_rows_are_no_real_repeats():
    assert plan(scripted("30: U#1 a, U#1 a\n2: A 1\n9: U b, U b")[0]).repeats == 0
