"""History that was stored again, and what looks like it."""

from tests.cases.common import EARLIER, NOTE, TIME

# Two live turns, with a platform's whole seconds on the prompts.
TWO = "@10: U a\n2.5: A 1\n@20: U b\n2.5: A 2\n"


def between(middle):
    """Two live turns, with these rows between them."""
    return f"@10: U a\n2.5: A 1\n{middle}\n@50: U b\n2.5: A 2\n"


COPIES = {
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
            30: U go, A So.
            90/0.000001: -U ok, -A Done., -U ok, -A Done., -U hi, -A Hi., -U go, -A So.""",
        "only the tail": EARLIER + "30: U a, A 1\n30: U b, A 2\n90: -U a, -A 1, -U b, -A 2",
        "a stall": "30: U a, A 1\n30: U b, A 2\n30: U c, A 3\n9: -U a, -A 1, -U b, -A 2, -U c\n0.4: -A 3",
        "every flush stores everything": """
            30: U ok, A Done.
            30: -U ok, -A Done., U ok, A Done.
            30: -U ok, -A Done., -U ok, -A Done., U hi, A Hi.""",
        "of a rewritten history": "30/0.000001: U a, A 1, U b, A 2\n90: -U a, -A 1, -U b, -A 2",
        "by a gateway": TWO + "30: -U@10 a, -A 1, -U@20 b, -A 2\n5: U b\n2: A 2",
        "by a gateway, copies of copies": TWO
        + "30: -U@10 a, -A 1, -U@20 b, -A 2\n@60: U c\n2.5: A 3\n"
        + "30: -U@10 a, -A 1, -U@20 b, -A 2, -U@10 a, -A 1, -U@20 b, -A 2, -U@60 c, -A 3",
        "by a gateway, after each tool step": """
            @10: U go
            2.5: C ls, T x, -U@10 go, -C ls, -T x
            2: C pwd, T y, -U@10 go, -C ls, -T x, -C pwd, -T y
            2: A So.""",
        "by a gateway, from the first turn on": """
            @10: U a
            2.5: A 1
            5: -U@10 a, -A 1
            @20: U b
            2.5: A 2
            5: -U@10 a, -A 1, -U@10 a, -A 1, -U@20 b, -A 2""",
        "from the first turn on": """
            30: U a
            2: A 1
            9: -U a, -A 1, U b
            2: A 2
            9: -U a, -A 1, -U b, -A 2, U c
            2: A 3""",
        "a compaction, committed and then flushed": """
            @90.5/0.000001: U summary, A Understood., U@20 b, A 2
            0.01: -U summary, -A Understood., -U@20 b, -A 2""",
        "stripped whitespace": r"""
            30: U a\n
            2: C ls {content= Looking. }, T x
            2: A \n1
            30: U b\n
            2: A 2\n\n
            30: -U a, -C ls {content=Looking.}, -T x, -A 1, -U b, -A 2""",
        "a time before each prompt": TWO + f"30: -U@10 {TIME}a, -A 1, -U@20 {TIME}b, -A 2",
        "a note and recalled memories are gone": f"30: U {NOTE}a\n2: A 1\n"
        + "30: U b <memory-context>x</memory-context>\n2: A 2\n30: -U a, -A 1, -U b, -A 2",
        "the text that the model was sent": "30: U a {api_content=Ann: a}\n2: A 1\n30: U b\n2: A 2\n"
        + "30: -U Ann: a, -A 1, -U b, -A 2",
        "without reasoning": "30: U a\n2: A 1 {reasoning=hm}\n30: U b\n2: A 2\n30: -U a, -A 1, -U b, -A 2",
        "without an empty reply": between("9: U c\n2: A") + "30: -U a, -A 1, -U c, -U b, -A 2",
        "without the group's talk": between("9: U#7 c {observed=1}") + "30: -U a, -A 1, -U b, -A 2",
        "without a review": between("9: U Review the conversation above and save.\n2: A Nothing.")
        + "30: -U a, -A 1, -U b, -A 2",
        "without an interrupted step": between("9: U c\n2: C ls, T Interrupted")
        + "30: -U a, -A 1, -U c, -U b, -A 2",
        "with a notice for an interrupted result": between("9: U c\n2: C rm, T Interrupted")
        + "30: -U a, -A 1, -U c, -C rm, -T [Orphan recovery: unknown], -U b, -A 2",
        "without an unfinished step at the end": TWO + "9: U c\n2: C ls\n30: -U a, -A 1, -U b, -A 2, -U c",
        "with two prompts joined": between("9: U c") + r"30: -U a, -A 1, -U c\n\nb, -A 2",
        "with two prompts joined, each behind its time": between("9: U c\n2: A")
        + rf"30: -U a, -A 1, -U {TIME}c\n\n{TIME}b, -A 2",
        "with two replies joined": between("9: a Reminder.") + r"30: -U a, -A 1\nReminder., -U b, -A 2",
        "a turn with a pruned result stays whole": between("9: U c\n2: C ls, T long\n2: A 3")
        + "30: -U a, -A 1, U c, C ls, T pruned, A 3, -U b, -A 2",
        "a turn with its own value stays whole": between("9: U c {api_content=x}\n2: A 3")
        + "30: -U a, -A 1, ?U c {api_content=y}, ?A 3, -U b, -A 2",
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
        "with its summary": """
            @90.5: U summary, U@10.5 a, A@12.5 1
            5: -U@90.5 summary, -U@10.5 a, -A@12.5 1""",
        "stripped whitespace": r"@10.5: U a\n, A@12.5 1\n, -U@10.5 a, -A@12.5 1",
        "the newer rows had no time yet": TWO + "30: -U@10 a, -A@12.5 1, -U b, -A 2",
        "only the last turn": EARLIER + "@50.5: U a, A@52.5 1, -U@50.5 a, -A@52.5 1",
    },
}

LOOK_ALIKES = {
    "a lone match of text and time": "@10.5: U go\n2: A Done.\n"
    + "@90.5: U summary, A Yes., U@80.5 run, A@12.5 Done.",
    "a carried turn with the first one's times": "@10.5: U go\n2: A Done.\n"
    + "@90.5: U summary, A Yes., ?U@10.5 go, ?A@12.5 Done.",
    "delivered again, and answered alike": TWO + "30: ?U@10 a\n2: ?A 1, U@20 b\n2: A 2",
    "a script that ran twice": "1: U a\n0.5: A 1\n0.5: U b\n0.5: A 2\n" * 2,
    "a run inside a rewrite": "30: U a, A 1, U b, A 2, U a, A 3, ?U a, ?A 1, ?U b, ?A 2, ?U a, ?A 3",
    "repeats that a rewrite gave new times": TWO + "30/0.000001: ?U a, ?A 1, ?U b, ?A 2",
}
