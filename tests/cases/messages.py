"""One message that was stored again, and what looks like it."""

from tests.cases.common import EARLIER, NOTE, SWITCH
from tests.support.script import PAIR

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
        "model-switch note": f"30: -U {SWITCH}hi\n1: U#1 hi",
        "both notes": f"30: -U {NOTE}{SWITCH}hi\n1: U#1 hi",
        "the group talks meanwhile": "30: U hi\n1: U#5 lunch? {observed=1}\n1: -U#1 hi, a hello",
        "after a send that was stored once": "30: U#1 hi\n9: -U hi\n2: U#2 hi, a hello",
    },
    "echo": {
        "whole second, then the echo": "@100: U#1 hi\n6.87: -U hi, A hello",
        "a later resend stays": "@100: U#1 hi\n6.87: -U hi\n20: ?U hi\n2: A hello",
        "an earlier send stays": "30: U hi\n@100: U#1 hi\n6.87: -U hi, A hello",
        "from one instant": "30: U#1 hi, -U hi\n3: A hello",
    },
    "double_write": {
        "milliseconds apart": "30: U hi\n0.043: -U hi\n3: A hello",
        "three times": EARLIER + "30: U hi, -U hi, -U hi\n3: A hello",
        "one timestamp": EARLIER + "30/0: U hi, -U hi\n3: A hello",
        "a doubled resend": "30: U hi, -U hi\n9: ?U hi, -U hi\n3: A hello",
        "a lone send, then a doubled one": "30: U hi\n9: ?U hi, -U hi\n3: A hello",
        "every row": "30/0: U hi, -U hi\n2/0: C ls, -C ls\n1/0: T x, -T x\n2/0: A hello, -A hello",
        "every prompt of a stretch": """
            30: U a
            1.4: -U a
            3: A 1
            30: U b
            0.3: -U b
            3: A 2
            30: U c
            6: -U c
            3: A 3""",
        "a slow one among instant ones": """
            30: U a, -U a
            3: A 1
            30: U b
            4: -U b
            3: A 2
            30: U c, -U c
            3: A 3
            30: U d
            25: ?U d
            3: A 4""",
        "two results for one call": "30: U go\n2: C ls, T x\n40: -T x\n2: A So.",
        "two results, rewritten": "30/0.000001: U go, C ls, T x, -T x, A So.",
    },
    "redelivery": {
        "a retyped one stays": "30: U#1 hi\n12: -U#1 hi\n31: -U#1 hi\n40: U#2 hi\n3: A hello",
        "past another message": "30: U#1 hi\n5: U#2 there\n5: -U#1 hi\n3: A hello",
    },
}

LOOK_ALIKES = {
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
    "a quoted reply": r'30: U [Replying to: "x"]\n\nhi' + "\n2: U#1 hi",
    "a quoted reply behind a note": rf'30: U {NOTE}[Replying to: "x"]\n\nhi' + "\n2: U#1 hi",
    "only the reasoning differs": EARLIER + "30/0: A {reasoning=one}, A {reasoning=two}",
    "text behind a NUL": "30: U \0json:[1], U \0json:[2]",
    "archived copies": "@10.5: U a {active=0}, A 1 {active=0}\n@10.5: U a, A 1",
    "/retry sends again": "30/0.000001: U a, A 1, U hi\n0.086: ?U hi\n2: A hello",
    "a send after a rewrite": "30/0.000001: U a, A 1, U hi\n9: ?U#1 hi, a hello",
    "/retry of the first message": "30/0.000001: U hi, M\n0.05: ?U hi\n2: A hello",
    "a resend inside a one-turn rewrite": "30: U hi, ?U hi, a hello",
    "said to the bot, then to the group": "30: U hi\n2: U#1 hi {observed=1}\n2: A hello",
    "said to the group, then to the bot": "@100: U#1 hi {observed=1}\n2.5: U hi\n2: A hello",
    "requests side by side": EARLIER + "30: U hi, U hi\n2: A Hi., A Hi.",
    "requests side by side, overlapping": EARLIER + "30: U hi, U hi\n2: A Hi.\n0.3: U hi\n2: A Hi.\n1: A Hi.",
    "a resend, branched and compacted": "@500.5/0: U summary, A Understood.\n@20.5: U go, ?U go, A Done.",
    "each first send fails": "30: U a\n9: ?U a\n3: A 1\n30: U b\n8: ?U b\n3: A 2\n30: U c\n7: ?U c\n3: A 3",
    "two values in a fork's column": "30: U hi {attachment=a.png}\n2: ?U#1 hi {attachment=b.png}",
}
