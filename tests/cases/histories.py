"""History that was stored again, and what looks like it."""

from tests.cases.common import EARLIER, NOTE, TIME

# Two live turns, with a platform's whole seconds on the prompts.
TWO = "@10: U a\n2.5: A 1\n@20: U b\n2.5: A 2\n"
# Two other turns in one burst, which make the rules look for replays.
LIST = "9: U x, A 8, U y, A 9"


def between(middle):
    """Two live turns, with these rows between them."""
    return f"@10: U a\n2.5: A 1\n{middle}\n@50: U b\n2.5: A 2\n"


COPIES = {
    "replay": {
        "only the tail": EARLIER + "30: U a, A 1\n30: U b, A 2\n90: -U= a, -A 1, -U= b, -A 2",
        "a stall": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n9: -U= a, -A 1, -U= b\n0.4: -A 2, -U= c, -A 3",
        "by a gateway": TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2\n5: U b\n2: A 2",
        "without the tool steps": between("9: U c\n2: C ls, T x\n2: A 3")
        + "30: -U= a, -A 1, -U= c, -A 3, -U= b, -A 2",
        "by a gateway, copies of copies": TWO
        + "30: -U@10 a, -A 1, -U@20 b, -A 2\n@60: U c\n2.5: A 3\n"
        + "30: -U@10 a, -A 1, -U@20 b, -A 2, -U@10 a, -A 1, -U@20 b, -A 2, -U@60 c, -A 3",
        "by a gateway, from the first turn on": """
            @10: U a
            2.5: A 1
            5: ?U@10 a, ?A 1
            @20: U b
            2.5: A 2
            5: -U@10 a, -A 1, -U@10 a, -A 1, -U@20 b, -A 2""",
        "stripped whitespace": r"""
            30: U a\n
            2: C ls {content= Looking. }, T x
            2: A \n1
            30: U b\n
            2: A 2\n\n
            30: -U= a, -C ls {content=Looking.}, -T x, -A 1, -U= b, -A 2""",
        "a time before each prompt": TWO + f"30: -U@10 {TIME}a, -A 1, -U@20 {TIME}b, -A 2",
        "a note and recalled memories are gone": f"30: U {NOTE}a\n2: A 1\n"
        + "30: U b <memory-context>x</memory-context>\n2: A 2\n30: -U= a, -A 1, -U= b, -A 2",
        "the text that the model was sent": "30: U a {api_content=Ann: a}\n2: A 1\n30: U b\n2: A 2\n"
        + "30: -U= Ann: a, -A 1, -U= b, -A 2",
        "without reasoning": "30: U a\n2: A 1 {reasoning=hm}\n30: U b\n2: A 2\n30: -U= a, -A 1, -U= b, -A 2",
        "without an empty reply": between("9: U c\n2: A") + "30: -U= a, -A 1, -U= c, -U= b, -A 2",
        "without the group's talk": between("9: U#7 c {observed=1}") + "30: -U= a, -A 1, -U= b, -A 2",
        "without a review": between("9: U Review the conversation above and save.\n2: A Nothing.")
        + "30: -U= a, -A 1, -U= b, -A 2",
        "without an interrupted step": between("9: U c\n2: C ls, T Interrupted")
        + "30: -U= a, -A 1, -U= c, -U= b, -A 2",
        "with a notice for an interrupted result": between("9: U c\n2: C rm, T Interrupted")
        + "30: -U= a, -A 1, -U= c, -C rm, -T [Orphan recovery: unknown], -U= b, -A 2",
        "without an unfinished step at the end": TWO + "9: U c\n2: C ls\n30: -U= a, -A 1, -U= b, -A 2, -U= c",
        "with two prompts joined": between("9: U c") + r"30: -U= a, -A 1, -U= c\n\nb, -A 2",
        "with two prompts joined, each behind its time": between("9: U c\n2: A")
        + rf"30: -U= a, -A 1, -U= {TIME}c\n\n{TIME}b, -A 2",
        "with two replies joined": between("9: a Reminder.") + r"30: -U= a, -A 1\nReminder., -U= b, -A 2",
        "a turn with a pruned result stays whole": between("9: U c\n2: C ls, T long\n2: A 3")
        + "30: -U= a, -A 1, U= c, C ls, T pruned, A 3, -U= b, -A 2",
        "a turn with its own value stays whole": between("9: U c {api_content=x}\n2: A 3")
        + "30: -U= a, -A 1, ?U= c {api_content=y}, ?A 3, -U= b, -A 2",
        "by a gateway, before the answer to a new prompt": TWO
        + "9: U c, -U@10 a, -A 1, -U@20 b, -A 2\n2: A 3",
        "of a history that began with a summary": "30: a summary\n9: U a\n2: A 1\n9: U b\n2: A 2\n"
        + "9: U c\n9: ?a summary, -U= a, -A 1, -U= b, -A 2, ?U= c\n2: A 3",
        "directly after the turn": TWO + "0.004: -U= a, -A 1, -U= b, -A 2",
        "all but the last turn": TWO + "9: U c\n2: A 3\n9: -U= a, -A 1, -U= b, -A 2",
        "one part after the other": TWO
        + "9: U c\n2: A 3\n9: -U= a, -A 1, -U= b, -A 2, -U= c, -A 3, -U= a, -A 1, -U= b, -A 2",
        "a part, and then a new turn": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n30: U d, A 4\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U c, A 3",
        "a part, and then other turns": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U d, A 4",
        "a new turn like an earlier copy": "30: U a, A 1\n30: U b, A 2\n30: -U= a, -A 1, -U= b, -A 2\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U a, A 1, U c, A 3",
        "not an equal first turn from another writer": "@10: U a\n2.5: A 1\n9: ?U a, ?A 1\n@30: U b\n"
        + "2.5: A 2\n"
        + "30: -U@10 a, -A 1, -U@21.5 a, -A 1, -U@30 b, -A 2",
        "not a later turn that was delivered again": TWO
        + "5: U@20 b\n2: A 2\n30: -U@10 a, -A 1, -U@20 b, -A 2, -U@20 b, -A 2",
        "not the first turn again, much later": TWO
        + "9: U a, A 1\n9: -U= a, -A 1, -U= b, -A 2, -U@31.5 a, -A 1",
        "not a turn with reasoning that the first lacks": TWO
        + "9: U c\n2: A 3\n30: -U= a, -A 1, -U= b, -A 2, U c, A 3 {reasoning=hm}",
        "not a result for another call": TWO
        + "9: U c\n2: C ls, T x\n2: A 3\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U c, C ls, T x {tool_call_id=other}, A 3",
        "without the name of the tool": TWO + "9: U c\n2: C ls, T x {tool_name=ls}\n2: A 3\n"
        "30: -U= a, -A 1, -U= b, -A 2, -U= c, -C ls, -T x, -A 3",
        "not another call": TWO + "9: U c\n2: C ls, T x\n30: -U= a, -A 1, -U= b, -A 2, U c, C pwd, T x",
        "not a send with another platform id": TWO
        + "9: U#1 c\n2: A 3\n30: -U= a, -A 1, -U= b, -A 2, U#2 c, A 3",
        "not a reply in the prompt's words": TWO + "9: U c\n30: -U= a, -A 1, -U= b, -A 2, A c",
        "not a prompt with more words": TWO + "9: U c\n9: U d\n30: -U= a, -A 1, -U= b, -A 2, U cd",
        "not a prompt joined to a new one": TWO
        + r"9: U c"
        + "\n"
        + r"30: -U= a, -A 1, -U= b, -A 2, U c\n\nnew",
        "not a prompt joined across a reply": TWO
        + "9: U c\n2: A 3\n9: U d\n"
        + r"30: -U= a, -A 1, -U= b, -A 2, U c\n\nd, U c\n\n3",
        "not what was sent in other words": TWO + "9: U c {api_content=d}\n30: -U= a, -A 1, -U= b, -A 2, U d",
        "with a reply joined to a call": between("9: a Soon.\n2: C ls {reasoning=hm}, T x\n2: A 3")
        + r"30: -U= a, -C ls {content=1\nSoon.} {reasoning=hm}, -T x, -A 3, -U= b, -A 2",
        "without a call that has no result": between("9: U c\n2: C ls")
        + "30: -U= a, -A 1, -U= c, -U= b, -A 2",
        "without a result that has no call": between("9: T x") + "30: -U= a, -A 1, -U= b, -A 2",
        "with a redacted prompt, whose turn stays": between("@30: U confirm reboot\n2: A 3")
        + "30: -U@10 a, -A 1, U@30 expired, ?A 3, -U@50 b, -A 2",
        "from the middle of a turn": "@1.5: U z\n2: C ls, T x\n2: A 0\n"
        + TWO
        + "9: ?C ls, ?T x, ?A 0, -U= a, -A 1, -U= b, -A 2",
        "by a gateway that met a lock": TWO + "30: -U@10 a, -A 1, -U@20 b\n0.15: -A 2",
        "not a new turn like the one that it lacks": TWO
        + "9: U c\n2: A 3, -U@10 a, -A 1, -U@20 b, -A 2\n0.5: U c\n0.5: A 3",
        "nor one that is written as a burst": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n"
        + "9: -U= a, -A 1, -U= b, -A 2\n0.5: U c, A 3",
        "a part, and then a queued prompt": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n30: U d, A 4\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U c, A 3, U e\n2: A 5",
        "the tail, directly after the turn": "@1.5: U z\n2: A 0\n" + TWO + "0.004: -U= a, -A 1, -U= b, -A 2",
        "the tail, with stripped whitespace": "@1.5: U z\n2: A 0\n30: U a\\n\n2: A 1\n30: U b\n2: A 2\n"
        + "9: -U= a, -A 1, -U= b, -A 2",
        "the tail, from the first of two equal prompts": "@1.5: U z\n2: A 0\n"
        + TWO
        + "9: U a\n2: A 3\n9: -U= a, -A 1, -U= b, -A 2, -U@31.5 a, -A 3",
        "not a real turn just before it": "@10: U a\n2.5: A 1\n@20: U b\n2.5: A 2\n"
        + "30: U a, A 1, -U@10 a, -A 1, -U@20 b, -A 2",
        "of a file in which a replay stands before an answer": TWO
        + "@30: U c, -U@10 a, -A 1, -U@20 b, -A 2\n2: A 3\n"
        + r"30: -U@10 a, -A 1, -U@20 b, -A 2, -U@30 c\n\na, -A 1, -U@20 b, -A 2\n3",
        "before the answer to two prompts": TWO
        + "9: U c\n9: U d\n"
        + r"9: -U= a, -A 1, -U= b, -A 2, -U= c\n\nd"
        + "\n2: A 3",
        "not a prompt that was answered again": TWO
        + "9: U c\n2: A 3\n9: U d\n2: A 4\n"
        + "9: -U@10 a, -A 1, -U@20 b, -A 2, U@31.5 c, A 5",
        "without a system row": between("9: U rules {role=system}") + "30: -U= a, -A 1, -U= b, -A 2",
        "with an empty text for none": between("9: U c\n2: C ls, T x\n2: A 3").replace(
            "C ls", "C ls {content=\\n}"
        )
        + "30: -U= a, -A 1, -U= c, -C ls, -T x, -A 3, -U= b, -A 2",
        "without an interrupted step of several results": between(
            "9: U c\n2: C ls, T w, T x, T y, T Interrupted"
        )
        + "30: -U= a, -A 1, -U= c, -U= b, -A 2",
        "not joined replies with reasoning of their own": TWO
        + "9: U c\n2: A 3\n9: a 4\n"
        + r"30: -U= a, -A 1, -U= b, -A 2, U c, A 3\n4 {reasoning=hm}",
        "not a prompt joined to a reply": TWO
        + "9: U c\n2: A 3\n"
        + r"30: -U= a, -A 1, -U= b, -A 2, U c\n\n3",
        "with empty reasoning for none": TWO + "30: -U= a, -A 1 {reasoning=}, -U= b, -A 2",
        "not a result whose call id is empty": TWO
        + "9: U c\n2: C ls, T x\n"
        + "30: -U= a, -A 1, -U= b, -A 2, U c, C ls, T x {tool_call_id=}",
        "with a line break for no text": between("9: U c\n2: C ls, T x\n2: A 3")
        + r"30: -U= a, -A 1, -U= c, -C ls {content=\n}, -T x, -A 3, -U= b, -A 2",
        "with two prompts joined, the first of which quotes a time": between(f"9: U {TIME}c")
        + rf"30: -U= a, -A 1, -U= {TIME}c\n\nb, -A 2",
        "with two replies joined, and the first one's reasoning": between(
            "9: U c\n2: A 3 {reasoning=hm}\n9: a 4"
        )
        + r"30: -U= a, -A 1, -U= c, -A 3\n4 {reasoning=hm}, -U= b, -A 2",
        "from a call, many calls back": "@1.5: U z\n2: C ls, T x\n"
        + "".join(f"2: C {n}, T {n}\n" for n in range(8))
        + "2: A 0\n9: U a\n2: A 1\n9: U b\n2: A 2\n9: ?C ls, ?T x, "
        + "".join(f"?C {n}, ?T {n}, " for n in range(8))
        + "?A 0, -U= a, -A 1, -U= b, -A 2",
        "twice in one burst": TWO + "9: -U= a, -A 1, -U= b, -A 2, -U= a, -A 1, -U= b, -A 2",
        "not a turn that a later prompt has followed": TWO
        + "9: U c\n2: C ls, T x\n9: U d\n9: -U= a, -A 1, -U= b, -A 2, U c, C ls, T x\n2: A 3",
        "not the real turn before a gateway's copies of copies": "@10: U a\n2.5: A 1\n5: ?U@10 a, ?A 1\n"
        + "@30.5: ?U a, ?A 1, -U@10 a, -A 1, -U@10 a, -A 1, -U@30.5 a, -A 1",
    },
    "clone": {
        "two compactions of one session": """
            @10.5/2: U~a a, A~b 1
            @90.5: U~s summary
            @20.5/2: A~c 2, U~d c, A~e 3
            @10.5/2: -U~a a, -A~b 1
            @80.5: U~t another summary
            @20.5/2: ?A~c 2, -U~d c, -A~e 3""",
        "one uid, with new times": "30: U~a ok\n2: A~b So.\n9: U~c ok\n2: A~d So.\n9: -U~a ok\n2: -A~b So.",
        "one uid, and stripped whitespace": "30: U~a ok\n2: A~b So.\\n\n9: -U~a ok\n2: -A~b So.",
        "a call to which a summary was joined": "30: U~a go\n2: C~b ls {content=Summary. So:}, T~c x\n"
        + "2: A~d 1\n9: -U~a go, -C~b ls {content=So:}, -T~c x, -A~d 1",
        "steps leave a turn whose other steps are new": "30: U~a go\n2: C~b ls, T~c x\n2: A~d 1\n"
        + "9: C~e pwd, T~f y, -C~b ls, -T~c x, ?A~d 1",
        "a result that was carried as a stub": "30: U~a go\n2: C~b ls, T~c cut\n2: A~d 1\n"
        + "9: -C~b ls, -T~c the whole text, -A~d 1",
        "one uid, directly after itself": "30: U~a ok\n9: -U~a ok\n2: A~b So.",
        "an old prompt in a new turn": "30: U~a a\n2: A~b 1\n9: U~c b, -U~a a\n2: A~d 2",
        "not the only prompt of a new answer": "30: U~a a\n2: A~b 1\n9: -U~a a, -A~b 1\n9: U~c b\n2: A~d 2\n"
        + "9: U~a a\n2: A~e 3",
        "not the prompt of a turn that goes on": "30: U~a a\n2: C~b ls, T~c x, -T~c x\n"
        + "9: U~s summary, U~a a\n2: A~d 1",
        "not the start of a turn that goes on": "30: U~a a\n2: C~b ls, T~c x, -T~c x\n2: A~d 1\n"
        + "9: U~e b, U~a a, C~b ls, T~f pruned",
        "two turns from the middle": "@5.5: U x\n2: A 0\n@10.5: U a\n2: A 1\n@20.5: U b\n2: A 2\n"
        "@30.5: U c\n2: A 3\n@10.5: -U a\n2: -A 1\n@20.5: -U b\n2: -A 2",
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
        "with its summary": """
            @90.5: U summary, U@10.5 a, A@12.5 1
            5: -U@90.5 summary, -U@10.5 a, -A@12.5 1""",
        "stripped whitespace": r"@10.5: U a\n, A@12.5 1\n, -U@10.5 a, -A@12.5 1",
        "the newer rows had no time yet": TWO + "30: -U@10 a, -A@12.5 1, ?U b, ?A 2",
        "of a summary that had no time yet": "@90.5: U summary, U@10.5 a\n@90.55: A 1\n"
        + "78: ?U summary, -U@10.5 a, -A@90.55 1",
        "only the last turn": EARLIER + "@50.5: U a, A@52.5 1, -U@50.5 a, -A@52.5 1",
        "the first turns": TWO + "9: U c\n2: A 3\n9: -U@10 a, -A@12.5 1, -U@20 b, -A@22.5 2",
        "prompts that got no reply": "@10.5: U a, U@20.5 b, -U@10.5 a, -U@20.5 b",
        "a real turn follows a part": TWO
        + "9: U c\n2: A 3\n9: -U@10 a, -A@12.5 1, -U@20 b, -A@22.5 2\n9: U c\n2: A 3",
        "not a resend of the prompt that it lacks": TWO
        + "9: U c, -U@10 a, -A@12.5 1, -U@20 b, -A@22.5 2\n30: ?U c\n2: A 3",
    },
}

# Copies that bear no mark. Real repeats can look just so, and the user decides.
UNMARKED = {
    "replay, the whole history": """
            30: U go
            2: C ls, T x
            2: A So.
            30: U hi
            2: A Hi.
            90: ?U go, ?C ls, ?T x, ?A So., ?U hi, ?A Hi.
            30: U hi
            2: A Hi.""",
    "replay, in one bulk insert, with a real repeat": """
            30: U ok, A Done.
            30: U ok, A Done.
            30: U hi, A Hi.
            30: U go, A So.
            90/0.000001: ?U ok, ?A Done., ?U ok, ?A Done., ?U hi, ?A Hi., ?U go, ?A So.""",
    "replay, of a rewritten history": "30/0.000001: U a, A 1, U b, A 2\n90: ?U a, ?A 1, ?U b, ?A 2",
    "replay, by a gateway, after each tool step": """
            @10: U go
            2.5: C ls, T x, ?U@10 go, ?C ls, ?T x
            2: C pwd, T y, ?U@10 go, ?C ls, ?T x, ?C pwd, ?T y
            2: A So.""",
    "replay, from the first turn on": """
            30: U a
            2: A 1
            9: ?U a, ?A 1, U b
            2: A 2
            9: ?U a, ?A 1, ?U b, ?A 2, U c
            2: A 3""",
    "replay, a compaction, committed and then flushed": """
            @90.5/0.000001: U summary, A Understood., U@20 b, A 2
            0.01: ?U summary, ?A Understood., ?U@20 b, ?A 2""",
    "replay, by a gateway, of one turn with a tool step": "@10: U go\n2.5: C ls, T x\n2: A So.\n"
    + "30: ?U@10 go, ?C ls, ?T x, ?A So.",
}

LOOK_ALIKES = {
    "a call that says more than the one with its uid": "30: U go\n2: C~b ls, T x\n2: A 1\n"
    + "9: U on\n2: C~b ls {content=Summary.}, T y",
    "one uid, and other words": "30: U~a a\n2: A~b 1\n9: U~a summary and a\n2: A~c 2",
    "one uid, and other reasoning": "30: U~a a\n2: A~b 1\n2: A~b 1 {reasoning=hm}",
    "one uid, for the results of two calls": "30: U a\n2: C ls, T~c x, T~c y {tool_call_id=other}",
    "two prompts delivered again with their ids, to a cache": "@10: U#1 a\n2.5: A 1\n@20: U#2 b\n2.5: A 2\n"
    + "9: ?U#1@10 a, ?A 1, ?U#2@20 b, ?A 2",
    "one prompt delivered again, to a cache": "@10.5: U a\n2: A 1, ?U= a, ?A 1",
    "a history without the prompt that follows a review": between(
        "9: U Review the conversation above and save.\n9: U c"
    )
    + "30: U a, A 1, U b, A 2",
    "a carried prompt, and a carried repeat": "@90.5: U summary, U@10.5 a, A@12.5 1, U@20.5 a",
    "two rows with their old times are not lone": "@5.5: U z\n2: A 0\n@10.5: U a\n2: A 1\n9: U b\n2: A 2\n"
    + "9: U summary, A@12.5 1, U@5.5 z",
    "a lone call with its old time": "@10.5: U go\n2: C ls, T x\n9: U more, C@12.5 ls, T y",
    "equal turns in a tail, with the first ones' times": "@500: U summary, U@10.5 a, A@12.5 1, U@21.5 b, "
    "A@23.5 2, ?U@10.5 a, ?A@12.5 1, ?U@21.5 b, ?A@23.5 2",
    "a replay that waited long for a lock": "@10: U a\n2.3: A 1\n@20: U b\n2.3: A 2\n@30: U c\n2.3: A 3\n"
    "60: ?U a, ?A 1, ?U b\n1.5: ?A 2, ?U c, ?A 3",
    "one prompt with its answers again": EARLIER + "30: U go\n2: A 1\n30: U go\n2: A 2\n30: U go\n2: A 3\n"
    "60: ?U go, ?A 1, ?U go, ?A 2, ?U go, ?A 3",
    "a lone match of text and time": "@10.5: U go\n2: A Done.\n"
    + "@90.5: U summary, A Yes., U@80.5 run, ?A@12.5 Done.",
    "a carried turn with the first one's times": "@10.5: U go\n2: A Done.\n"
    + "@90.5: U summary, A Yes., ?U@10.5 go, ?A@12.5 Done.",
    "delivered again, and answered alike": TWO + "30: ?U@10 a\n2: ?A 1, ?U@20 b\n2: ?A 2",
    "a script that ran twice": "1: U a\n0.5: A 1\n0.5: U b\n0.5: A 2\n" * 2,
    "a run inside a rewrite": "30: U a, A 1, U b, A 2, U a, A 3, ?U a, ?A 1, ?U b, ?A 2, ?U a, ?A 3",
    "repeats that a rewrite gave new times": TWO + "30/0.000001: ?U a, ?A 1, ?U b, ?A 2",
    "a lone reply with the last one's time": "@10.5: U go\n2: A Done.\n9: A summary, ?A@12.5 Done.",
    "a lone prompt with its old time": "@10.5: U go\n9: U more, ?U@10.5 go",
    "a repeat in the tail, with the first one's times": "@90.5: U summary, A Yes., U@10.5 go, A@12.5 Done., "
    + "?U@10.5 go, ?A@12.5 Done.",
    "two prompts delivered again, to a fast model": "@10.5: U a\n0.5: A 1\n@20.5: U b\n0.5: A 2\n"
    + "9: ?U@10.5 a\n0.5: ?A 1, ?U@20.5 b\n0.5: ?A 2",
    "delivered again, with a fast tool step": "@10: U go\n2.5: C ls, T x, A So.\n9: ?U@10 go\n"
    + "2: ?C ls, ?T x, ?A So.",
    "delivered again, and then rewritten": "@90.5: U@10 a, A 1, U@20 b, A 2, ?U@10 a, ?A 1, ?U@20 b, ?A 2",
    "a tail that equals the head": TWO + "30: U summary, A Yes., ?U a, ?A 1, ?U b, ?A 2",
    "a tail of loaded and of newer turns": "@90.5: U summary, A Yes., U@10 a, A@12.5 1, U@20 b, A@22.5 2, "
    + "?U a, ?A 1, ?U b, ?A 2",
    "a tail that was carried twice": "@500.5: U summary, A Yes.\n" + TWO + "30: ?U a, ?A 1, ?U b, ?A 2",
    "two turns again, from a fast model": TWO + "9: ?U a, ?A 1\n0.5: ?U b, ?A 2\n" + LIST,
    "three turns again, from a fast model": TWO
    + "9: U c\n2: A 3\n9: ?U a, ?A 1\n0.5: ?U b, ?A 2\n0.5: ?U c, ?A 3\n"
    + LIST,
    "three later turns again, in a bulk insert": "@1.5: U z\n2: A 0\n"
    + TWO
    + "9: U c\n2: A 3\n9/0.000001: ?U a, ?A 1, ?U b, ?A 2, ?U c, ?A 3",
    "the last turn twice more, in a list": EARLIER + "30: U a, A 1\n30: U a, A 1\n30: U a, A 1, ?U a, ?A 1",
    "the first turn, in a list": TWO + "30: U a, A 1, U c, A 3",
    "three sends in one second, to a very fast model": "@100: U ok\n0.3: A So., ?U@100 ok\n"
    + "0.25: ?A So., ?U@100 ok\n0.15: ?A So.",
    "one answered prompt among failed ones, again": "30: U z\n2: A 0\n30: U a\n9: U b\n2: A 1\n9: U b\n"
    + "2: A 2\n"
    + "9: ?U a, ?U b, ?A 1, ?U b, ?A 2",
    "a tail that equals the head, and goes on": TWO
    + "30: U summary, A Yes., ?U a, ?A 1, ?U b, ?A 2, U more, A Yes.",
    "two turns again, one with a new id": "@10: U#1 a\n2.5: A 1\n9: U b\n2: A 2\n9: U#2 a, A 1, U b, A 2",
}
