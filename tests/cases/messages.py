"""One message that was stored again, and what looks like it."""

from tests.cases.common import EARLIER, NOTE, SWITCH
from tests.support.script import PAIR

REWRITE = "30/0.000001: U a, A 1\n"

COPIES = {
    "pair": {
        "agent then gateway": PAIR,
        "unanswered, where the agent stores ids": "30: U#1 a\n3: A 1\n30: -U hi\n0.15: U#2 hi",
        "session_meta between": "30: -U hi\n1: M, U#1 hi",
        "tool steps between": "30: U hi\n3: C ls, T files, -U#1 hi",
        "a long turn": "30: -U hi\n1500: U#1 hi, a hello",
        "an earlier send stays": "30: U hi\n15: -U hi\n1: U#1 hi, a hello",
        "a real repeat, each doubled": "30: -U ok\n2: U#1 ok, a Done.\n5: -U ok\n2: U#2 ok, a Done.",
        "system note": f"30: -U {NOTE}hi\n1: U#1 hi",
        "a note before a quoted note": f"30: -U {NOTE}{NOTE}hi\n1: U#1 {NOTE}hi",
        "system note before tool steps": f"30: U {NOTE}hi\n3: C ls, T files, -U#1 hi",
        "session_meta between, all as the first turn fails": "30: -U hi, M, U#1 hi",
        "in the second turn after a rewrite": REWRITE + "9: U b\n2: A 2\n9: -U hi\n2: U#1 hi, a hello",
        "after /retry has failed": REWRITE + "0.9: U hi\n9: -U hi\n2: U#1 hi, a hello",
        "model-switch note": f"30: -U {SWITCH}hi\n1: U#1 hi",
        "both notes": f"30: -U {NOTE}{SWITCH}hi\n1: U#1 hi",
        "the group talks meanwhile": "30: U hi\n1: U#5 lunch? {observed=1}\n1: -U#1 hi, a hello",
        "after a send that was stored once": "30: U#1 hi\n9: -U hi\n2: U#2 hi, a hello",
        "answered at the model's pace": "30: -U hi\n2: U#1 hi\n2: A hello",
        "once the agent stores ids": "30: U#1 a\n2: A 1\n30: -U hi\n2: U#2 hi, a hello",
        "and an apology later": "30: U#1 a\n2: A 1\n30: -U hi\n2: U#2 hi\n2: a Sorry.",
        "rewritten, and answered after it": "30: U#1 a\n2: A 1\n30: -U hi, U#2 hi\n2: A hello",
        "a send queued behind it": EARLIER + "30: -U hi\n2: U#1 hi, ?U hi\n2: A hello",
        "equal values in a fork's column": "30: -U hi {attachment=a.png}\n2: U#1 hi {attachment=a.png}",
        "a hidden row": "30: -U hi {display_kind=hidden}\n2: U#1 hi {display_kind=text}",
    },
    "echo": {
        "Codex, however long it takes": "30: U a\n4: -U a, a 1\n30: U b\n5000: -U b, c ls, T x, a 2",
        "Codex, on a platform": "@10: U#1 a\n400.2: -U a, a 1\n@500: U#2 b\n9.2: -U b, a 2",
        "Codex, after a send that failed": "30: U a\n9: U a\n4: -U a, a 1\n30: U b\n4: -U b, a 2",
        "Codex, after the ordinary agent": EARLIER
        + "30: U a\n4: -U a, a 1\n30: U b\n4: -U b, a 2\n30: U c\n4: -U c, a 3",
        "Codex, not the resend that the gateway refused": "30: U a\n4: -U a, a 1\n30: U b\n4: -U b, a 2\n"
        + "30: U c\n9/0: ?U c, a Sorry.",
    },
    "double_write": {
        "two results for one call": "30: U go\n2: C ls, T x, -T x\n2: A So.",
        "two calls with one id, three results": """
            30: U go
            2: C ls {tool_calls=[{"id":"call_0"},{"id":"call_0"}]}, T x, ?T x, -T x
            2: A So.""",
        "two results, in each of two turns": "30: U go\n2: C ls, T x, -T x\n9: U on\n2: C ls, T y, -T y",
    },
    "redelivery": {
        "a retyped one stays": "30: U#1 hi\n12: -U#1 hi\n31: -U#1 hi\n40: U#2 hi\n3: A hello",
        "past a tool step": "30: U#1 hi\n2: C ls, T x\n5: -U#1 hi\n3: A hello",
        "past another message": "30: U#1 hi\n5: U#2 there\n5: -U#1 hi\n3: A hello",
        "not an edit that was edited back": "30: U#1 teh\n2: U#1 the\n2: U#1 teh\n2: -U#1 teh\n3: A hello",
    },
}

WITH_IDS = "@10: U#1 a\n3.2: A 1\n@100.3: U go\n@900: ?U#2 go\n"

# Copies that bear no mark. Real repeats can look just so, and the user decides.
UNMARKED = {
    "a pair inside a rewrite": "30/0.000001: U ok, A Done., U hi, ?U#1 hi, a hello",
    "a client's answer": "30: U a\n34: ?U a, A 1\n0.3: ?a 1",
    "a client's answer, after tool steps": "30: U a\n34: ?U a, C ls, T x, A 1\n0.3: ?a 1",
    "echo, after waiting for the turn before": "@100: U#1 hi\n90.3: ?U hi\n3: A hello",
    "echo, whole second, then the echo": "@100: U#1 hi\n6.87: ?U hi, A hello",
    "echo, from one instant": "30: U#1 hi, ?U hi\n3: A hello",
    "double write, milliseconds apart": "30: U hi\n0.043: ?U hi\n3: A hello",
    "double write, three times": EARLIER + "30: U hi, ?U hi, ?U hi\n3: A hello",
    "double write, one timestamp": EARLIER + "30/0: U hi, ?U hi\n3: A hello",
    "double write, a doubled resend": "30: U hi, ?U hi\n9: ?U hi, ?U hi\n3: A hello",
    "double write, every prompt of a stretch": """
            30: U a
            1.4: ?U a
            3: A 1
            30: U b
            0.3: ?U b
            3: A 2
            30: U c
            6: ?U c
            3: A 3""",
    "double write, three times, with no reply": EARLIER + "30: U hi, ?U hi, ?U hi",
}

LOOK_ALIKES = {
    "a send and its resend without the id, in a later list": EARLIER + "30: U a, A 1, U#1 hi, ?U hi, A hello",
    "a resend that the gateway refused": EARLIER + "30: U a\n9: ?U a, a Sorry.",
    "two resends, refused alike": "30: U a\n9: ?U a, a Sorry.\n30: U b\n9: ?U b, a Sorry.",
    "a refused resend, and one whose answer the gateway stored": EARLIER
    + "30: U a\n9: ?U a, a Sorry.\n30: U b\n9: ?U b, a 2",
    "two refused resends, and a turn between": "30: U a\n9: ?U a, a No.\n"
    + EARLIER
    + "30: U b\n9: ?U b, a Sorry.",
    "two refused resends with their ids": "30: U#1 a\n9: U#2 a, a No.\n30: U#3 b\n9: U#4 b, a Sorry.",
    "two resends, each stored with its answer": "30: U a\n9: ?U a, A 1\n30: U b\n9: ?U b, A 2",
    "two resends, and notices later": "30: U a\n9: ?U a\n2: a 1\n30: U b\n9: ?U b\n2: a 2",
    "two resends in an import": "30: U a, ?U a, a 1, U b, ?U b, a 2",
    "two resends, each with a message queued behind it": "30: U a\n9: ?U a, U c\n30: U b\n9: ?U b, U d",
    "a resend after the agent had begun": EARLIER + "@100: U#1 go\n3.3: C ls, T x\n60: U go\n3: A done",
    "a resend long after the platform's row": EARLIER + "@100: U#1 hi\n900.3: ?U hi\n3: A done",
    "a resend with its id, still running": WITH_IDS,
    "a resend with its id, which failed too": WITH_IDS + "@990: U#3 other\n3: A ok",
    "a resend with its id, answered after a group's talk": WITH_IDS + "0.1: U#3 lol {observed=1}\n2: A ok",
    "equal requests, one cut short": EARLIER + "30: U q, U q\n2: A r1 {finish_reason=length}\n1: A r2",
    "three equal requests, and their results": EARLIER
    + "30: U q\n0.3: ?U q\n0.3: ?U q\n2: C ls\n0.3: C ls\n0.1: T x\n0.3: C ls\n0.3: T x\n0.3: ?T x",
    "a group's backlog": EARLIER + "30: U +1 {observed=1}, ?U +1 {observed=1}",
    "a resend": "30: U hi\n6: ?U hi\n2: A hello",
    "a resend with its id, between the platform's seconds": "@10: U hi\n@70: ?U#1 hi\n3.5: A hello",
    "a resend at the platform's second": "30: U hi\n@70: ?U#1 hi",
    "a resend of what came at the platform's second": "@10: U hi\n9.5: ?U#1 hi",
    "a resend that late Hermes stored": "30: U hi\n9: ?U#1~a hi\n3: A~b hello",
    "a resend that late Hermes could not serve": "30: U hi\n9: ?U#1~a hi, a~b No. {display_kind=failed_turn}",
    "resends on Signal, whose answers the gateway stored": "30: U a\n2: ?U a, a 1\n30: U b\n2: ?U b, a 2",
    "Codex, which has stopped echoing, and a resend": "30: U a\n9: a 1\n30: U b\n9: ?U b, a 2",
    "Codex, and two resends that failed": "30: U a\n9: ?U a, a No. {display_kind=failed_turn}\n"
    + "30: U b\n9: ?U b, a No. {display_kind=failed_turn}",
    "Codex, and two resends that the agent answered": "30: U a\n9: ?U a, A 1\n30: U b\n9: ?U b, A 2",
    "Codex, and resends with their ids": "@10: U a\n@19: ?U#1 a\n0.1: a 1\n@50: U b\n@59: ?U#2 b\n0.1: a 2",
    "Codex, and an import": "30: U a, ?U a, a 1, U b, ?U b, a 2",
    "a report in the words of the last answer": "30: U a\n2: A 1, ?a 1",
    "a script sends the answer to a resend": "30: U a\n9: ?U a\n2: A 1\n11: ?a 1",
    "or does so the next day": "30: U a\n2: A 1\n90000: a 1",
    "a result of the turn before, still at work": "30: U go\n2: C ls\n9: U on\n2: C ls, T x\n3: ?T x",
    "/retry fails, and the message is sent again": REWRITE + "0.9: U hi\n3: ?U#1 hi, a hello",
    "/retry leaves one prompt, and fails": "30/0.000001: U hi, M\n0.7: ?U hi\n3: ?U#1 hi, a hello",
    "both writers store the /retry that fails": REWRITE + "0.9: U hi, ?U hi\n3: ?U#1 hi, a hello",
    "a branch ends in a send that failed": "30: U a, A 1, U hi\n3: ?U#1 hi, a hello",
    "a turn fails after its tools, and the agent cannot start": EARLIER
    + "30: U hi\n3: C ls, T x\n0.4: ?U#1 hi",
    "a send queued behind its twin": "30: U hi\n0.14: ?U hi\n2: A hello",
    "a resend days later": "30: U hi\n200000: U#1 hi, a hello",
    "a reply between": "30: U hi, A hello\n5: U#1 hi, a hello",
    "another message between": "30: U hi\n5: U there\n5: U#1 hi, a hello",
    "a resend after the platform's row": "30: U#1 hi\n6: ?U hi\n2: A hello",
    "two sends in one second": "@100/0: U#1 yes, U#2 yes\n3.5: A Done.",
    "two sends in one second, no ids": "@100/0: U yes, ?U yes\n3.5: A Done.",
    "one platform id, answered twice": "30: U#1 book\n2: A Booked.\n7: U#1 book\n2: A Taken.",
    "one platform time, answered twice": "@10.5: U#1 book\n2: A Booked.\n@10.5: ?U#1 book\n@20.5: A Taken.",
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
    "a resend in the middle of a later burst": EARLIER + "30: U summary, U hi, ?U hi, A hello",
    "equal replies in one batch": EARLIER + "30/0: U go, A So., ?A So.",
    "equal results of two calls in one batch": EARLIER
    + '30: U go\n2: C ls {tool_calls=[{"id":"call_0"},{"id":"call_0"}]}\n1/0: T x, ?T x',
    "two calls in a row, and their results": "30: U go\n2: C ls\n1: C pwd, T x, ?T x",
    "results of a call that is gone": "30: U go\n2: T x, ?T x",
    "results of requests side by side": EARLIER
    + "30: U go\n0.3: U go\n2: C ls, T x, ?T x\n2: A So.\n1: A So.",
    "a second result that differs": "30: U go\n2: C ls, T x\n2: C ls, T y, T x",
    "a resend in the same whole second": "@100: U#1 hi\n@101: ?U hi\n3: A hello",
    "a resend after a rewrite's platform row": "30: U#1 hi, ?U hi, a hello",
    "tool steps, then a queued resend": EARLIER + "30: U#1 hi\n2: C ls, T x, U hi\n2: A hello",
    "a send after a branch": "30: U a, A 1, U hi\n9: ?U#1 hi\n2: A hello",
    "a reply with a platform id": "30: U go\n2: A So.\n2: A#1 So.\n2: A#1 So.",
    "a reply that quotes a note": f"30: A {NOTE}hi\n2: U#1 hi",
    "a note alone": f"30: U {NOTE}\n2: U#1 hi",
    "a rewrite that stalled before the reply": "30: U hi, ?U hi\n0.5: A hello",
    "a branch's start, then a summary": "30: U hi, ?U hi\n90: a summary",
    "a branch's start, then a new send": "30: U hi, ?U hi\n90: U there {finish_reason=stop}",
    "a branch whose replies were stamped anew": "30: U hi, ?U hi\n90: A hello, U more, A So.",
    "a carried resend, deep in the tail": "@500.5/0.000001: U summary, A Yes.\n@20.5: U a, A 1\n"
    + "0.5: U go, ?U go, A Done.",
    "a resend at the start of a later list": EARLIER + "30: U hi, ?U hi, a summary, U go, A So.",
    "three sends in a rewrite that stalled twice": "30: U hi\n0.3: ?U hi, ?U hi\n0.5: A hello",
    "a carried send, and its resend": "@90.5: U summary, U@20.5 a, A@22.5 1, U@40.5 hi, ?U hi\n2: A hello",
    "a coarse clock": EARLIER + "@100/0: U yes, ?U yes\n3.5: A Done.",
    "six quick notices": EARLIER + "30: U ping\n" + "0.3: ?U ping\n" * 5,
    "a reply with an empty list of calls": "30: U hi\n2: A hello {tool_calls=[]}\n5: U#1 hi, a hello",
    "equal replies to requests from one batch": EARLIER
    + "30: U hi, U hi\n2/0: C ls, T x, A Hi.\n1/0: C ls, T x, A Hi.",
    "a carried send, and its resend stamped anew": "@90.5: U summary, U@20.5 hi, ?U hi\n2: A hello",
    "a branched resend, and a queued prompt": "30: U hi, ?U hi\n0.15: U more\n2: A hello",
}
