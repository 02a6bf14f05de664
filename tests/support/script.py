"""A notation for what was written to a session, and when.

    30: -U hi                 a pause in seconds, then rows written in one burst, 1 ms apart
    4.8: U#7 hi, a hello      `-` marks a row that must go, `?` a doubtful one
    @100.5/0: U hi, A hello   `@` sets the clock, and `/` the step inside the burst

`U` is a user row and `U#7` one with a platform id. `A` is a reply, `C` a tool call and `T` its
result; `a` and `c` lack finish_reason. `M` is a session_meta row. `{column=value}` sets a column.
`U@10` brings its own timestamp, whatever the clock says, and `U=` that of the first prompt with its first
word. `A~x` has the message_uid `x`, as late Hermes would mint it.
"""

import json
import re

EPOCH = 1_780_000_000
_LINE = re.compile(r"(@?)([\d.]+)(?:/([\d.]+))?: (.*)")
_ROW = re.compile(
    r"([-?]?)([UAaCcTM])(?:#([^\s@~=]+))?(?:@([\d.]+)|(=))?(?:~(\w))? ?(.*?)((?: ?\{\w+=.*?\}+)*)\Z",
    re.DOTALL,
)
_ROLES = {"U": "user", "A": "assistant", "C": "assistant", "T": "tool", "M": "session_meta"}


def row(letter, text="", platform_id=None):
    cells = {"role": _ROLES[letter.upper()], "content": None if letter == "M" else text}
    cells["finish_reason"] = {"A": "stop", "C": "tool_calls"}.get(letter)
    if letter in "Cc":
        call = {"id": "call_0", "type": "function", "function": {"name": text, "arguments": "{}"}}
        cells |= {"content": "", "tool_calls": json.dumps([call])}
    if letter == "T":
        cells["tool_call_id"] = "call_0"
    return cells | ({"platform_message_id": platform_id} if platform_id else {})


def _opening(cells):
    """The role and the first word, behind whatever Hermes puts in front of a prompt."""
    return cells["role"], re.sub(r"^(\[.*?\]\s+|\w+: )*", "", cells["content"] or "").split()[:1]


def parse(script):
    """Returns (mark, cells) for each row."""
    rows, clock = [], EPOCH + 0.137
    for line in filter(None, map(str.strip, script.splitlines())):
        absolute, pause, step, burst = _LINE.fullmatch(line).groups()
        clock = EPOCH + float(pause) if absolute else clock + float(pause)
        for number, text in enumerate(burst.replace("\\n", "\n").split(", ")):
            clock += float(step or 0.001) if number else 0
            mark, letter, platform_id, own_time, kept, uid, words, extras = _ROW.fullmatch(text).groups()
            cells = row(letter, words, platform_id)
            cells["timestamp"] = EPOCH + float(own_time) if own_time else clock
            if kept:
                cells["timestamp"] = next(c["timestamp"] for _, c in rows if _opening(c) == _opening(cells))
            cells |= {"message_uid": f"{ord(uid):012x}40008{0:015}"} if uid else {}
            rows.append((mark, cells | dict(re.findall(r"\{(\w+)=(.*?)\}(?= \{|$)", extras, re.DOTALL))))
    return rows


PAIR = """
    30: -U hi
    4.8: U#1 hi, a hello
"""
TRIPLE = """
    30: U weather?
    2: C forecast, T sunny
    2: A Sunny., -U weather?, -C forecast, -T sunny, -A Sunny.
    0.001: M, -U weather?, -c forecast, -T sunny, -a Sunny.
"""
DAMAGE = TRIPLE + PAIR


def history(turns, again=1):
    """So many different turns, and then all of them again at once and with new times, which is no mark."""
    live = "".join(f"30: U question {n}\n2: A answer {n}\n" for n in range(turns))
    return live + ("30: " + ", ".join(f"?U question {n}, ?A answer {n}" for n in range(turns)) + "\n") * again
