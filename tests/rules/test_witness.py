"""A burst convicts only with a second witness. tests/cases/ stands for stores that count no calls."""

import pytest

from hermes_dedup.detect.row import Origin
from tests.cases import CASES
from tests.cases.common import EARLIER
from tests.cases.histories import TWO
from tests.support.script import EPOCH
from tests.support.sessions import doubtful, plan, removed, scripted

FAST = "30: U ping\n1.2: A pong" + ", U ping, A pong" * 2
AGAIN = TWO + "30: U a, A 1, U b, A 2"
REFUSED = "a Refused. {display_kind=failed_turn}"
PAID = Origin(calls=99)


def marked(text, mark):
    """The same script, with this mark on the rows after the first two turns."""
    head, _, last = text.rpartition(": ")
    return f"{head}: " + ", ".join(mark + row for row in last.split(", "))


SESSIONS = {
    "a fast model": (Origin(calls=3), FAST),
    "a fast model behind the API server, which reports no usage": (
        Origin(calls=0, any_pace=True),
        FAST.replace(", ", ", ?"),
    ),
    "a fast model of late Hermes, which reports no usage": (
        Origin(calls=0),
        "30: U~a ping\n1.2: A~b pong, ?U~c ping, ?A~d pong, ?U~e ping, ?A~f pong",
    ),
    "a uid that only looks minted": (Origin(calls=0), EARLIER + "30: U hi, -U~a hi\n3: A hello"),
    "older rows in a session of late Hermes": (Origin(calls=0), EARLIER + "30: U hi, -U hi\n3: A~a hello"),
    "a provider that refuses at once": (
        Origin(calls=1),
        EARLIER + f"30: U ping\n1.2: {REFUSED}" + f", U ping, {REFUSED}" * 2,
    ),
    "the gateway apologises at once": (
        Origin(calls=1),
        EARLIER + "30: U ping\n1.2: a Sorry." + ", ?U ping, ?a Sorry." * 2,
    ),
    "a client resends at once": (Origin(calls=1), EARLIER + "30: U ping\n1.2: ?U ping\n0.04: ?U ping"),
    "and has never had an answer": (Origin(calls=0), "30: U x\n9: U ping\n1.2: ?U ping\n0.04: ?U ping"),
    "an import that met a lock": (
        Origin(calls=0, imported=True),
        "30: U a, a 1, U b\n1.5: a 2, U a, a 1, U b, a 2",
    ),
    "a fast model after an import": (Origin(calls=0, imported=True), FAST.replace(", ", ", ?")),
    "a provider that reports no usage": (Origin(calls=0), marked(AGAIN, "-")),
    "more answers than were paid for": (Origin(calls=2), marked(AGAIN, "-")),
    "too few more for the whole replay": (Origin(calls=3), marked(AGAIN, "?")),
    "all were paid for": (Origin(calls=4), AGAIN),
    "enough more for one of two": (
        Origin(calls=4),
        marked(AGAIN, "-") + "\n9: U c\n2: A 3\n9: ?U b, ?A 2, ?U c, ?A 3",
    ),
    "a clone's answers are no surplus": (
        Origin(calls=3),
        "@10.5: U~a ping\n1.2: A~b pong, U ping, A pong, U ping, A pong\n9: U x\n"
        + "@10.5: -U~a ping\n1.2: -A~b pong\n" * 2,
    ),
    "nor are those of a marked replay": (
        Origin(calls=4),
        TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2\n9: U a, A 1, U b, A 2",
    ),
    "nor those of one that a later pass takes": (
        Origin(calls=5),
        TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2\n" + FAST,
    ),
    "nor one that a platform id marks": (
        Origin(calls=3),
        "30: U#1 hi\n2: A Hi., -U#1 hi, -A Hi.\n9: U a\n2: A 1, U a, A 1",
    ),
    "a branch's answers were paid for in its parent": (Origin(calls=2, inherited=2), AGAIN),
    "or are older than it": (Origin(calls=2, started=EPOCH + 30), AGAIN),
    "or open it in a burst": (Origin(calls=2), "30: U a, A 1, U b, A 2\n30: U a, A 1, U b, A 2"),
    "a later burst is not carried in": (
        Origin(calls=4),
        marked(AGAIN, "-") + "\n30/0.000001: U c, A 3, U d, A 4",
    ),
    "a kept timestamp": (PAID, TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2"),
    "one to a fraction of a second": (PAID, EARLIER + "30/0: U hi, -U hi\n3: A hello"),
    "two sends in one whole second": (PAID, "@10: U ok\n0.4: A So., U@10 ok, A So."),
    "an unanswered prompt goes with its replay": (
        PAID,
        TWO + "9: U c\n30: -U@10 a, -A 1, -U@20 b, -A 2, -U c",
    ),
    "an answered one needs its own witness": (
        PAID,
        TWO + "9: U c\n2: A 3\n30: -U@10 a, -A 1, -U@20 b, -A 2, U c, A 3",
    ),
    "a fast model, each turn stored again by the gateway": (
        Origin(calls=3),
        EARLIER + "30: U ok\n2: A So.\n0.01/0: -U ok, -a So.\n0.03: U ok, A So.\n0.01/0: -U ok, -a So.",
    ),
    "a platform id that the first send lacks": (PAID, "30: U ping\n1.2: A pong, U#2 ping, A pong"),
    "an echo on receipt needs none, one at once does": (
        PAID,
        "@10: U#1 a\n0.3: -U a\n2: A 1\n30: U#2 b, ?U b\n2: A 2",
    ),
    "a first turn is not carried in": (Origin(calls=1), "30: U go, C ls\n0.4: -U go\n0.15: -C ls"),
    "a result is no answer": (
        Origin(calls=4),
        "30: U go\n2: C ls, T x {finish_reason=stop}\n2: A So.\n9: U ping\n1.2: A pong, U ping, A pong",
    ),
    "uids that a migration gave": (
        Origin(calls=0),
        EARLIER + "30: U hi, -U hi {message_uid=a1}\n3: A hello {message_uid=a2}",
    ),
    "joined replies have lost the first one's finish_reason": (
        PAID,
        "@10: U a\n2.5: A 1\n9: a Reminder.\n60: -U a, -a 1\\nReminder., U b, A 2",
    ),
    "a reply does not stand for a prompt with its time": (
        Origin(calls=1),
        "@10.5: U a\n2: a 1\n9: U b, ?U@10.5 a, ?U@12.5 a\n0: U b\n2: A 2",
    ),
    "a dropped finish_reason": (PAID, "30: U hi\n2: A Hi., -U hi, -a Hi."),
    "the same platform id": (PAID, "30: U#1 hi\n2: A Hi., -U#1 hi, -A Hi."),
    "the same uid": (PAID, "30: U~a a\n2: A~b 1\\n\n9: U~c b\n2: A~d 2\\n\n9: -U~a a, -A 1, -U~c b, -A 2"),
    "a marked turn that falls short stays doubtful": (PAID, TWO + "30: ?U@10 a\n2: ?A 1, ?U@20 b\n2: ?A 2"),
    "one turn of Codex, which was paid for": (Origin(calls=1), "30: U a\n4: -U a, a 1, a 2"),
    "a refused resend after a turn that was": (Origin(calls=2), EARLIER + "30: U a\n4: ?U a, a Sorry."),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_verdicts(name):
    origin, text = SESSIONS[name]
    live, marks = scripted(text)
    planned = plan(live, origin=origin)
    assert (removed(planned), doubtful(planned)) == (marks["-"], marks["?"])


@pytest.mark.parametrize(
    "name",
    [
        "echo: from one instant",
        "double_write: milliseconds apart",
        "double_write: every prompt of a stretch",
        "triple: no reply",
        "triple: interrupted, flushed twice",
        "triple: rewritten: without session_meta",
        "restart: after a call",
        "restart: after a result",
        "restart: logged, then flushed",
        "replay: the whole history",
        "replay: from the first turn on",
    ],
)
def test_no_proof_by_speed_stands_alone_where_every_answer_was_paid_for(name):
    assert removed(plan(scripted(CASES[name][1])[0], origin=PAID)) == []
