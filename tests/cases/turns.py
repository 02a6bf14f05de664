"""A turn that was stored again, and what looks like it."""

from tests.cases.common import EARLIER
from tests.support.script import TRIPLE

# One triple with its mark, which shows the bug at work in the session.
PROOF = "\n30: U so\n2: A Thus., -U so, -A Thus., -U so, -a Thus."

COPIES = {
    "triple": {
        "with a tool call": TRIPLE,
        "a real repeat, each tripled": "30: U ok\n2: A Done., -U ok, -A Done., -U ok, -a Done.\n" * 3,
        "no reply": "30: U hi\n0.6: -U hi, M, -U hi" + PROOF,
        "not a double tap once the bug was fixed": PROOF + "\n" + EARLIER + "30: U hi\n2: ?U hi, ?U hi",
        "no reply, and the next send at once": "30: U hi\n1: -U hi, -U hi\n0.05: U hi\n2: -U hi, -U hi"
        + PROOF,
        "after a send that was stored once": "30: U hi\n90: U hi\n1: A Hi., -U hi, -A Hi., -U hi, -a Hi.",
        "a failed send, then a failed triple": "30: U hi\n90: U hi\n1: -U hi, -U hi" + PROOF,
        "the gateway apologises": "30: U hi\n3: -U hi, -U hi, a Truncated." + PROOF,
        "a pause before the bursts": "30: U hi\n2: A Hi.\n0.6: -U hi, -A Hi., -U hi, -a Hi.",
        "a pause between the bursts": "30: U hi\n2: A Hi., -U hi, -A Hi.\n0.3: -U hi, -a Hi.",
        "a stall inside a burst": "30: U hi\n2: A Hi., -U hi\n0.15: -A Hi., -U hi, -a Hi.",
        "rewritten: /retry of the first turn": """
            30: U hi, a Hi., -U hi, -a Hi., M
            0.2: U hi
            2: A Hey., -U hi, -A Hey., -U hi, -a Hey.""",
        "two real turns in a rewrite before it": """
            30: U ok, a So., ?U ok, ?a So.
            30: U why
            2: A Thus., -U why, -A Thus., -U why, -a Thus.""",
        "iteration limit": """
            30: U go
            2: C ls, T x
            3: -U go, -C ls, -T x, U Sum up., a So., -U go, -c ls, -T x, -U Sum up., -a So.""",
        "text beside the call differs": """
            30: U go
            2: C ls {content=Noted.}, T x
            0.3: -U go, -C ls {content=Calling...}, -T x, -U go, -c ls {content=Calling...}, -T x""",
        "equal steps inside the turn": """
            30: U go
            1: C ls, T x
            1: C ls, T x
            1: A So., -U go, -C ls, -T x, -C ls, -T x, -A So.
            0.001: -U go, -c ls, -T x, -c ls, -T x, -a So.""",
        "rewritten: six blocks are two turns": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi.
            0.001: U ok, a So., -U ok, -a So., -U ok, -a So., U ok, a So., -U ok, -a So., -U ok, -a So."""
        + PROOF,
        "rewritten: nine blocks are three turns": "30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi.\n"
        + "0.001: U ok, a So., -U ok, -a So., -U ok, -a So.\n" * 3
        + PROOF,
        "rewritten: /retry cut a block": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi., U why, a So., -U why, -a So.
            0.05: U why
            2: A Thus., -U why, -A Thus., -U why, -a Thus.""",
        "rewritten: the bug was fixed meanwhile": """
            30/0.000001: U hi, A Hi., -U hi, -A Hi., M, -U hi, -a Hi.
            0.000001/0.000001: U ok, A So., ?U ok, ?A So., ?U ok, ?A So.""",
        "a pause before, and no session_meta": "30: U hi\n0.5: A Hi.\n0.3: -U hi, -A Hi., -U hi, -a Hi.",
        "no live log": EARLIER + "30: U hi, A Hi., -U hi, -A Hi., -U hi, -a Hi." + PROOF,
        "no live log, after a real turn": EARLIER
        + "30: U hi\n2: A Hi.\n9: U hi, A Hi., -U hi, -A Hi., -U hi, -a Hi."
        + PROOF,
        "an equal one is queued": "30: U hi\n2: A Hi., -U hi, -A Hi., -U hi, -a Hi., U hi\n2: A Hi.",
        "a failed send, and an equal one at once": PROOF + "\n30: U hi\n2: -U hi, -U hi, ?U hi\n2: A Hi.",
        "/retry, and its turn fails": "30: U a, a 1, U b, a 2\n0.05: U hi\n2: -U hi, -U hi" + PROOF,
        "with a prompt that Hermes added": """
            30: U go
            2: A Half.
            1: U [System: go on]
            2: A Rest., -U go, -A Half., -U [System: go on], -A Rest.
            0.001: -U go, -a Half., -U [System: go on], -a Rest.""",
        "rewritten: two turns that only the gateway left unsigned": """
            30: U hi, A Hi., -U hi, -A Hi., -U hi, -a Hi., U ok, A So., -U ok, -A So., -U ok, -a So.""",
        "rewritten: a later stretch proves too little": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi., U why, a Thus.
            0.001: U ok, a So., ?U ok, ?a So., ?U ok, ?a So."""
        + PROOF,
        "rewritten: an apology is no lone reply": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi., U go, ?U go, ?U go, a Sorry.
            0.001: U ok, a So., -U ok, -a So., -U ok, -a So."""
        + PROOF,
        "rewritten: a real turn follows": """
            30: U hi, a Hi., -U hi, -a Hi., M
            30: ?U hi, ?a Hi."""
        + PROOF,
        "rewritten: a first send that failed": "30: U hi, -U hi, M, -U hi" + PROOF,
        "a pause before, and a lock between": "30: U hi\n2: A Hi.\n0.6: -U hi, -A Hi.\n0.15: -U hi, -a Hi.",
        "a first turn from a fast model": "30: U hi\n0.5: A Hi., -U hi, -A Hi., -U hi, -a Hi.",
        "the next turn is slow to start": "30: U hi\n2: A Hi., -U hi, -A Hi., -U hi, -a Hi.\n"
        + "5: ?U hi, ?a Hi.",
        "a failed turn, and the next after a pause": EARLIER + "30: U hi\n2: -U hi, -U hi\n9: U more" + PROOF,
        "no live log, behind an equal turn": EARLIER
        + "30: U hi, A Hi., U hi, A Hi., -U hi, -A Hi., -U hi, -a Hi."
        + PROOF,
        "rewritten: its last turn is sent again": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi., U ok, a So.
            9: ?U ok, ?a So.
            30: U why
            2: A Thus., -U why, -A Thus., -U why, -a Thus.""",
    },
    "restart": {
        "by the gateway, however late": "@10: U#1 go\n2.3: C ls, T x\n2: A So.\n"
        + "9000/0: M, -U#1 go, -c ls, -T x, -a So.",
        "by the gateway, which alone has the id": "30: U ok\n2: A So.\n0.3/0: -U#1 ok, -a So.",
        "by the gateway, with a queued turn": "30: U a\n2: A 1, U b\n2: A 2\n0.3/0: -U a, -a 1, -U b, -a 2",
    },
}

# Copies that bear no mark. Real repeats can look just so, and the user decides.
UNMARKED = {
    "triple, with no reply": "30: U hi\n0.6: ?U hi, M, ?U hi",
    "triple, with no live log": EARLIER + "30: U hi, A Hi., ?U hi, ?A Hi., ?U hi, ?a Hi.",
    "restart, after a call": "30: U go, C ls\n0.4: ?U go, ?C ls, T x, A So.",
    "restart, twice": "30: U go, C ls\n0.4: ?U go, ?C ls\n0.4: ?U go, ?C ls, T x, A So.",
    "restart, by the next turn's flush": "30: U go, C ls\n90: ?U go, ?C ls, T x, A So., U hi, A Hi.",
    "restart, logged, then flushed": "30: U hi\n2: A Hi., ?U hi, ?A Hi.",
    "restart, agent, then gateway": EARLIER + "30: U hi, A Hi., ?U hi, ?a Hi.",
    "restart, with one timestamp": EARLIER + "30/0: U hi, A Hi., ?U hi, ?A Hi.",
    "triple, flushed three times": "30: U hi\n2: A Hi., ?U hi, ?A Hi., ?U hi, ?A Hi., ?U hi, ?a Hi.",
    "triple, a queued message follows": "30: U hi\n2: A Hi., ?U hi, ?A Hi., ?U hi, ?A Hi., U more\n2: A So.",
    "triple, rewritten: without session_meta": """
            30: U go, c ls, T x, a So., ?U go, ?c ls, ?T x, ?a So., ?U go, ?c ls, ?T x, ?a So.
            0.001: U hi, a Hi., ?U hi, ?a Hi., ?U hi, ?a Hi., U ok, a So., ?U ok, ?a So., ?U ok, ?a So.""",
}

LOOK_ALIKES = {
    "a repeat in one batch, with its finish_reason": EARLIER + "30: U ok\n2: A So.\n9/0: ?U ok, ?A So.",
    "a repeat that the gateway answered itself": "30: U#1 ok\n2: A So.\n9/0: U#2 ok, a So.",
    "a repeat within one second of a coarse clock": "@10: U ok\n@12: A So.\n@20/0: ?U ok, ?a So.",
    "another turn from the gateway": "30: U ok\n2: A So.\n9/0: U ok, a Sorry.",
    "a repeat in one batch with its original": "30/0: U ok, A So., ?U ok, ?a So.",
    "a reply and its notice, again": "30: U ok\n2: A So.\n2: A Yes.\n9/0: a So., a Yes.",
    "steps again, at once": "30: U d\n2: C a, T 1\n2: C b, T 2\n5: ?C a, ?T 1, ?C b, ?T 2\n3: A So.",
    "answered repeats": "30: U ok\n2: A Done.\n" * 3,
    "answered repeats, a burst each": "5: U ok, A Done.\n" * 3,
    "a failed turn and its resend, rewritten": "30: U go, c ls, T x, ?U go, ?c ls, ?T x, a So.",
    "different calls in one batch": "30/0: U go, C ls, T ok, C pwd, T ok",
    "reused call ids": "30: U go, C ls, T x, ?C ls, ?T x, A So.",
    "reused call ids in one batch": EARLIER + "30/0: U go, C ls, T x, ?C ls, ?T x, A So.",
    "reused call ids, as they ran": "30: U go\n1: C ls, T x\n1: C ls, T x\n1: A So.",
    "a failed turn and its resend": "30: U go, C ls, T x\n8: U go, C ls, T x, A So.",
    "repeats inside a rewrite": "30: U ok, a So., M, ?U ok, ?a So., ?U ok, ?a So., U hi, ?U hi",
    "three repeats inside a rewrite": "30: U ok, a So., ?U ok, ?a So., ?U ok, ?a So.",
    "a rewrite that stalled": "30: U a, a 1, U ok\n0.3: a So., ?U ok, ?a So., ?U ok, ?a So.",
    "repeats that a rewrite stamped anew": "30: U ok\n2: A So.\n60/0.000001: ?U ok, ?A So., ?U ok, ?A So.",
    "a continued reply, twice": "30: U go, A half {finish_reason=length}, U more, A rest\n" * 2,
    "a burst after the same turn as it ran": "30: U ok\n2: A Done.\n30: ?U ok, ?A Done.",
    "a rewrite that met a lock": "30: U ok\n0.124: A Done., M, ?U ok, ?A Done.",
    "a rewrite that waited for a lock": "30: U ok\n0.9: A Done., ?U ok, ?A Done.",
    "a crash, and a resend minutes later": EARLIER + "30: U go\n2: C ls\n120: ?U go, ?C ls, T x, A So.",
    "a crash, and a resend hours later": EARLIER
    + "30: U go\n2: C ls\n9000: ?U go, ?C ls, T x, A So., U a, A 1",
    "a crash, and a resend as it ran": EARLIER + "30: U go\n2: C ls\n9: U go\n2: C ls, T x",
    "a crash, and another call": EARLIER + "30: U go, C ls\n9: U go, C pwd, T x",
    "a crash, and a reply in the call's words": EARLIER + "30: U go, C ls\n9: U go, A",
    "a crash and a resend, branched": "30: U go, C ls, ?U go, ?C ls, T x, A So.",
    "a crash and a resend, branched with a stall": "30: U go, C ls\n0.4: ?U go, ?C ls, T x, A So., U a, A 1",
    "a crash and a resend, behind a summary": EARLIER + "30: U summary, U go, C ls, ?U go, ?C ls, T x",
    "a crash, and a send with another id": EARLIER + "30: U#1 go, C ls\n9: U#2 go, C ls, T x",
    "a crash in a later turn": EARLIER + "30: U a\n2: A 1\n9: U go\n2: C ls\n9: U a\n0.01: A 2",
    "a failed turn and its resend, in a list": EARLIER
    + "30: U go, C ls, T x, ?U go, ?C ls, ?T x, A So., U a, A 1",
    "two equal turns, imported": EARLIER + "30: U hi, A Hi., ?U hi, ?A Hi.",
    "three equal turns, imported": EARLIER + "30: U hi, A Hi., ?U hi, ?A Hi., ?U hi, ?A Hi.",
    "a live turn, and a list that starts with it": EARLIER + "30: U hi\n2: A Hi., ?U hi, ?A Hi., U a, A 1",
    "a live turn, and a list that has it twice": EARLIER
    + "30: U hi\n2: A Hi.\n9: ?U hi, ?A Hi., ?U hi, ?A Hi., U a, A 1",
    "a live turn, and two from a fast model": EARLIER
    + "30: U hi\n2: A Hi.\n0.5: ?U hi, ?A Hi.\n0.5: ?U hi, ?A Hi.",
    "and the last of them from the gateway": EARLIER
    + "30: U hi\n2: A Hi.\n0.5: ?U hi, ?A Hi.\n0.5: ?U hi, ?a Hi.",
    "a live turn, and a list of two hours later": EARLIER
    + "30: U hi\n2: A Hi.\n9000: ?U hi, ?A Hi., ?U hi, ?A Hi.",
    "a list with two replies that differ": EARLIER + "30: U hi\n2: A Hi.\n9: U hi, A Ho., ?U hi, ?A Ho.",
    "a queued repeat, answered fast": EARLIER + "30: U hi\n2: A Hi.\n0.08: ?U hi\n0.08: ?A Hi.",
    "three turns of a rewrite, the last unsigned": "30: U hi, A Hi., ?U hi, ?A Hi., ?U hi, ?a Hi.",
    "four turns of a list, the last unsigned": EARLIER
    + "30/0.000001: U hi, A Hi."
    + ", ?U hi, ?A Hi." * 2
    + ", ?U hi, ?a Hi.",
    "a live turn, and two in a bulk insert": "30: U hi\n2: A Hi.\n9/0.000001: ?U hi, ?A Hi., ?U hi, ?a Hi.",
    "three failed sends": EARLIER + "30: U hi\n5: ?U hi\n0.15: ?U hi",
    "three failed sends, rewritten": "30: U hi\n0.5: ?U hi, ?U hi",
    "three sends in the middle of a list": EARLIER + "30: U summary, U hi, ?U hi, ?U hi",
    "a list, and then two sends": EARLIER + "30: U summary, U hi\n5/0.000001: ?U hi, ?U hi",
    "tripled turns that do not open the rewrite": "30: U why, a Thus.\n"
    + "".join(f"0.001: U {n}, a {n}, ?U {n}, ?a {n}, ?U {n}, ?a {n}\n" for n in "xyz"),
    "two different turns, each three times": "30: U hi, a Hi., ?U hi, ?a Hi., ?U hi, ?a Hi.\n"
    + "0.001: U ok, a So., ?U ok, ?a So., ?U ok, ?a So.",
    "a healthy gateway's three turns, each three times": "30: U x, a x, M, ?U x, ?a x, ?U x, ?a x\n"
    + "".join(f"0.001: U {n}, a {n}, ?U {n}, ?a {n}, ?U {n}, ?a {n}\n" for n in "yz"),
    "three prompts, each sent three times": "30: U a, ?U a, ?U a, U b, ?U b, ?U b, U c, ?U c, ?U c, a So.",
    "a failed send and its resend, before session_meta": "30: U hi, ?U hi, M, U there, a So.",
    "two turns that end before session_meta": "30: U a, a 1, U b, a 2, ?U a, ?a 1, ?U b, ?a 2, M, U c",
    "two replies to one prompt, before session_meta": "30: U a, a 1, U a, a 2, M, U c",
    "a send, and two requests that one model answered": EARLIER + "30: U hi\n5: ?U hi\n0.15: ?U hi, A Hi.",
    "a live turn, another as it ran, and a burst": EARLIER
    + "30: U hi\n2: A Hi.\n9: U hi\n2: A Hi.\n0.5: ?U hi, ?a Hi.",
    "four turns of a later list, the last unsigned": EARLIER
    + "30: U x, A 8, U hi, A Hi."
    + ", ?U hi, ?A Hi." * 3
    + ", U y, A 9",
    "a turn that failed, and was sent again at once": EARLIER
    + "30: U go\n2: C ls, T x, U more\n0.5: ?U go, ?C ls, ?T x, ?U more",
    "a crash, and a resend that a fast model answered": EARLIER
    + "30: U go\n2: C pwd, T y\n2: C ls\n9: U go, C pwd, T y\n0.5: C ls, T x",
    "a failed send, and two equal turns in a list": EARLIER + "30: U hi\n5: ?U hi, A Hi., ?U hi, ?A Hi.",
    "a live turn, and a list with a second reply": EARLIER + "30: U hi\n2: A Hi., ?U hi, ?A Hi., a Reminder.",
    "two turns again, with a lock between them": EARLIER
    + "30: U a, A 1, U b, C ls\n5: ?U a, ?A 1\n0.15: ?U b, ?C ls, T x",
    "a list that repeats a turn with two prompts": EARLIER
    + "30: U go\n2: C ls, T x, U more, ?U go, ?C ls, ?T x, ?U more",
    "a queued repeat whose reply took its time": EARLIER
    + "30: U go\n2: C ls, T x\n2: A So., U go, C ls, T x\n2: A So., ?U go, ?c ls, ?T x, ?a So.",
    "three equal steps, before session_meta": "30: U go, c ls, T x, ?c ls, ?T x, M, ?c ls, ?T x, a So.",
    "a failed turn and two real ones, rewritten": "30: U go, c ls, T x, ?U go, ?c ls, ?T x, a So., M, "
    + "?U go, ?c ls, ?T x, ?a So.",
    "two turns that differ in the middle": "30: U a, C ls, T x, A 1, U a, C pwd, T x, A 1",
    "a step with one more result": "30: U go, C ls, T x, C ls, T x, T y",
    "newer turns behind a long carried tail": "@90.5: U summary, U@20.5 hi\n0.3: A Hi., ?U hi, ?A Hi.",
    "a failed turn, and its resend in a second": EARLIER + "30: U go, C ls, T x\n0.9: U go, C ls, T x, A So.",
}
