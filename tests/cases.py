"""Detection cases, by kind. tests/support/script.py explains the notation."""

from tests.support.script import PAIR, TRIPLE

EARLIER = "30: U before\n2: A Yes.\n"
NOTE = r"[System note: Your previous turn was interrupted.]\n\n"

COPIES = {
    "pair": {
        "agent then gateway": PAIR,
        "session_meta between": "30: -U hi\n1: M, U#1 hi",
        "tool steps between": "30: U hi\n3: C ls, T files, -U#1 hi",
        "a long turn": "30: -U hi\n1500: U#1 hi, a hello",
        "an earlier send stays": "30: U hi\n15: -U hi\n1: U#1 hi, a hello",
        "a real repeat, each doubled": "30: -U ok\n2: U#1 ok, a Done.\n5: -U ok\n2: U#2 ok, a Done.",
        "system note": f"30: -U {NOTE}hi\n1: U#1 hi",
        "a note before a quoted note": f"30: -U {NOTE}{NOTE}hi\n1: U#1 {NOTE}hi",
        "system note before tool steps": f"30: U {NOTE}hi\n3: C ls, T files, -U#1 hi",
        "inside a rewrite": "30/0.000001: U ok, A Done., -U hi, U#1 hi, a hello",
    },
    "echo": {
        "whole second, then the echo": "@100: U#1 hi\n6.87: -U hi, A hello",
        "a later resend stays": "@100: U#1 hi\n6.87: -U hi\n20: ?U hi\n2: A hello",
        "an earlier send stays": "30: U hi\n@100: U#1 hi\n6.87: -U hi, A hello",
    },
    "double_write": {
        "milliseconds apart": "30: U hi\n0.043: -U hi\n3: A hello",
        "three times": EARLIER + "30: U hi, -U hi, -U hi\n3: A hello",
        "one timestamp": EARLIER + "30/0: U hi, -U hi\n3: A hello",
        "a doubled resend": "30: U hi, -U hi\n9: ?U hi, -U hi\n3: A hello",
        "a lone send, then a doubled one": "30: U hi\n9: ?U hi, -U hi\n3: A hello",
        "every row": "30/0: U hi, -U hi\n2/0: C ls, -C ls\n1/0: T x, -T x\n2/0: A hello, -A hello",
    },
    "redelivery": {
        "a retyped one stays": "30: U#1 hi\n12: -U#1 hi\n31: -U#1 hi\n40: U#2 hi\n3: A hello",
        "past another message": "30: U#1 hi\n5: U#2 there\n5: -U#1 hi\n3: A hello",
    },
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
            0.001: U hi, a Hi., -U hi, -a Hi., -U hi, -a Hi.""",
    },
    "restart": {
        "after a call": "30: U go, C ls\n0.4: -U go, -C ls, T x, A So.",
        "twice": "30: U go, C ls\n0.4: -U go, -C ls\n0.4: -U go, -C ls, T x, A So.",
        "by the next turn's flush": "30: U go, C ls\n90: -U go, -C ls, T x, A So., U hi, A Hi.",
        "after a result": EARLIER + "30: U go, C ls, T x\n0.4: -U go, -C ls, -T x, A So.",
        "logged, then flushed": "30: U hi\n2: A Hi., -U hi, -A Hi.",
        "agent, then gateway": EARLIER + "30: U hi, A Hi., -U hi, -a Hi.",
    },
    "replay": {
        "the whole history": """
            30: U go
            2: C ls, T x
            2: A So.
            30: U hi
            2: A Hi.
            90: -U go, -C ls, -T x, -A So., -U hi, -A Hi.
            30: U hi
            2: A Hi.""",
        "in one bulk insert, with a real repeat": """
            30: U ok, A Done.
            30: U ok, A Done.
            30: U hi, A Hi.
            90/0.000001: -U ok, -A Done., -U ok, -A Done., -U hi, -A Hi.""",
        "only the tail": EARLIER + "30: U a, A 1\n30: U b, A 2\n90: -U a, -A 1, -U b, -A 2",
        "a stall": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n9: -U a, -A 1, -U b, -A 2, -U c\n0.4: -A 3",
        "every flush stores everything": """
            30: U ok, A Done.
            30: -U ok, -A Done., U ok, A Done.
            30: -U ok, -A Done., -U ok, -A Done., U hi, A Hi.""",
        "of a rewritten history": "30/0.000001: U a, A 1, U b, A 2\n90: -U a, -A 1, -U b, -A 2",
    },
    "clone": {
        "copies of copies": "@10.5: U a\n@12.5: A 1\n" + "@10.5: -U a\n@12.5: -A 1\n" * 3,
        "with a new turn between": """
            @10.5: U ok
            @12.5: A Done.
            @20.5: U ok
            @22.5: A Done.
            @10.5: -U ok
            @12.5: -A Done.
            @20.5: -U ok
            @22.5: -A Done.""",
        "whole-second user rows": "@10: U a\n@12.5: A 1\n@10: -U a\n@12.5: -A 1",
        "equal steps of one batch": """
            @10.5/0: U go, C ls, T x, ?C ls, ?T x
            @12.5: A So.
            @10.5/0: -U go, -C ls, -T x, -C ls, -T x
            @12.5: -A So.""",
        "an altered result keeps its call": """
            @10.5: U go
            @11.5: C ls, T long
            @12.5: A So.
            @10.5: -U go
            @11.5: -C ls, -T long
            @12.5: -A So.
            @11.5: C ls, T pruned""",
    },
}

LOOK_ALIKES = {
    "answered repeats": "30: U ok\n2: A Done.\n" * 3,
    "answered repeats, a burst each": "5: U ok, A Done.\n" * 3,
    "a resend": "30: U hi\n6: ?U hi\n2: A hello",
    "a send queued behind its twin": "30: U hi\n0.14: ?U hi\n2: A hello",
    "a resend days later": "30: U hi\n200000: U#1 hi, a hello",
    "a reply between": "30: U hi, A hello\n5: U#1 hi, a hello",
    "another message between": "30: U hi\n5: U there\n5: U#1 hi, a hello",
    "a resend after the platform's row": "30: U#1 hi\n6: ?U hi\n2: A hello",
    "two sends in one second": "@100/0: U#1 yes, U#2 yes\n3.5: A Done.",
    "two sends in one second, no ids": "@100/0: U yes, ?U yes\n3.5: A Done.",
    "one platform id, answered twice": "30: U#1 book\n2: A Booked.\n7: U#1 book\n2: A Taken.",
    "one platform time, answered twice": "@10.5: U#1 book\n2: A Booked.\n@10.5: U#1 book\n@20.5: A Taken.",
    "one platform id, two owners": """
        30: U#1 hi {display_metadata={"gateway_input_owner":"a"}}
        5: U#1 hi {display_metadata={"gateway_input_owner":"b"}}""",
    "a value that one row could not keep": "30: U hi {api_content=x}\n5: ?U#1 hi {api_content=y}",
    "a sender's name": "30: U [Ansa] hi\n2: U#1 hi",
    "text behind a note": r"30: U [System note: a] b [Ansa]\n\nhi" + "\n2: U#1 hi",
    "a resend that the agent stored with its id": "30: U#1 a\n2: A 1\n30: U hi\n20: ?U#2 hi\n2: A hello",
    "a resend after a stall in a rewrite": "30: U a, a 1, U b, a 2\n0.15: U hi, ?U hi, a hello",
    "a failed turn and its resend, rewritten": "30: U go, c ls, T x, ?U go, ?c ls, ?T x, a So.",
    "a quoted reply": r'30: U [Replying to: "x"]\n\nhi' + "\n2: U#1 hi",
    "a quoted reply behind a note": rf'30: U {NOTE}[Replying to: "x"]\n\nhi' + "\n2: U#1 hi",
    "different calls in one batch": "30/0: U go, C ls, T ok, C pwd, T ok",
    "reused call ids": "30: U go, C ls, T x, ?C ls, ?T x, A So.",
    "reused call ids in one batch": EARLIER + "30/0: U go, C ls, T x, ?C ls, ?T x, A So.",
    "reused call ids, as they ran": "30: U go\n1: C ls, T x\n1: C ls, T x\n1: A So.",
    "a failed turn and its resend": "30: U go, C ls, T x\n8: U go, C ls, T x, A So.",
    "only the reasoning differs": EARLIER + "30/0: A {reasoning=one}, A {reasoning=two}",
    "text behind a NUL": "30: U \0json:[1], U \0json:[2]",
    "archived copies": "@10.5: U a {active=0}, A 1 {active=0}\n@10.5: U a, A 1",
    "/retry sends again": "30/0.000001: U a, A 1, U hi\n0.086: ?U hi\n2: A hello",
    "a send after a rewrite": "30/0.000001: U a, A 1, U hi\n9: ?U#1 hi, a hello",
    "/retry of the first message": "30/0.000001: U hi, M\n0.05: ?U hi\n2: A hello",
    "repeats inside a rewrite": "30: U ok, a So., M, ?U ok, ?a So., ?U ok, ?a So., U hi, ?U hi",
    "a resend inside a one-turn rewrite": "30: U hi, ?U hi, a hello",
    "three repeats inside a rewrite": "30: U ok, a So., ?U ok, ?a So., ?U ok, ?a So.",
    "a rewrite that stalled": "30: U a, a 1, U ok\n0.3: a So., ?U ok, ?a So., ?U ok, ?a So.",
    "repeats that a rewrite stamped anew": "30: U ok\n2: A So.\n60/0.000001: ?U ok, ?A So., ?U ok, ?A So.",
    "a continued reply, twice": "30: U go, A half {finish_reason=length}, U more, A rest\n" * 2,
    "a burst after the same turn as it ran": "30: U ok\n2: A Done.\n30: ?U ok, ?A Done.",
}

CASES = {f"{kind}: {name}": (kind, text) for kind, cases in COPIES.items() for name, text in cases.items()}
CASES |= {f"keep: {name}": (None, text) for name, text in LOOK_ALIKES.items()}
