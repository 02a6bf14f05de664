"""A turn that was stored again, and what looks like it."""

from tests.cases.common import EARLIER
from tests.support.script import TRIPLE

COPIES = {
    "triple": {
        "with a tool call": TRIPLE,
        "a real repeat, each tripled": "30: U ok\n2: A Done., -U ok, -A Done., -U ok, -a Done.\n" * 3,
        "no reply": "30: U hi\n0.6: -U hi, M, -U hi",
        "no reply, and the next send at once": "30: U hi\n1: -U hi, -U hi\n0.05: U hi\n2: -U hi, -U hi",
        "after a send that was stored once": "30: U hi\n90: U hi\n1: A Hi., -U hi, -A Hi., -U hi, -a Hi.",
        "a failed send, then a failed triple": "30: U hi\n90: U hi\n1: -U hi, -U hi",
        "the gateway apologises": "30: U hi\n3: -U hi, -U hi, a Truncated.",
        "a pause before the bursts": "30: U hi\n2: A Hi.\n0.6: -U hi, -A Hi., -U hi, -a Hi.",
        "a pause between the bursts": "30: U hi\n2: A Hi., -U hi, -A Hi.\n0.3: -U hi, -a Hi.",
        "interrupted, flushed twice": "30: U go\n2: C ls, T x\n3: -U go, -C ls, -T x, -U go, -C ls, -T x",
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
            0.001: U ok, a So., -U ok, -a So., -U ok, -a So., U ok, a So., -U ok, -a So., -U ok, -a So.""",
        "rewritten: nine blocks are three turns": "30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi.\n"
        + "0.001: U ok, a So., -U ok, -a So., -U ok, -a So.\n" * 3,
        "rewritten: /retry cut a block": """
            30: U hi, a Hi., -U hi, -a Hi., M, -U hi, -a Hi., U why, a So., -U why, -a So.
            0.05: U why
            2: A Thus., -U why, -A Thus., -U why, -a Thus.""",
        "rewritten: the bug was fixed meanwhile": """
            30/0.000001: U hi, A Hi., -U hi, -A Hi., M, -U hi, -a Hi.
            0.000001/0.000001: U ok, A So., ?U ok, ?A So., ?U ok, ?A So.""",
        "rewritten: without session_meta": """
            30: U go, c ls, T x, a So., -U go, -c ls, -T x, -a So., -U go, -c ls, -T x, -a So.
            0.001: U hi, a Hi., -U hi, -a Hi., -U hi, -a Hi., U ok, a So., -U ok, -a So., -U ok, -a So.""",
    },
    "restart": {
        "after a call": "30: U go, C ls\n0.4: -U go, -C ls, T x, A So.",
        "twice": "30: U go, C ls\n0.4: -U go, -C ls\n0.4: -U go, -C ls, T x, A So.",
        "by the next turn's flush": "30: U go, C ls\n90: -U go, -C ls, T x, A So., U hi, A Hi.",
        "after a result": EARLIER + "30: U go, C ls, T x\n0.4: -U go, -C ls, -T x, A So.",
        "logged, then flushed": "30: U hi\n2: A Hi., -U hi, -A Hi.",
        "agent, then gateway": EARLIER + "30: U hi, A Hi., -U hi, -a Hi.",
    },
}

LOOK_ALIKES = {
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
}
