"""Says which message each row holds, from the ledger that `random_chats.py` keeps outside Hermes.

The ledger has a list of sends for each chat. A send has its `text`, its `fate`, what the mock `model` said
to each request (null for a refusal), and the chat's `session` and live `rows` when Hermes had dealt with it.

Two rows are one message only if one send wrote both, or if they were rewritten from such rows. Whatever the
ledger does not explain counts as a message of its own, so a doubt can show a loss but never hide one.
"""

import re
from itertools import pairwise
from typing import NamedTuple

REWRITES = ("/retry", "/branch", "/compress")
# After a turn that ended in a tool's result, 0.16's agent stores the next prompt behind a note.
NOTE = re.compile(r"\A(\[System note: [^\n]*\]\n\n)+")


class Row(NamedTuple):
    id: int
    role: str
    text: str
    platform_id: str | None

    @property
    def words(self):
        return self.role, NOTE.sub("", self.text)


class Origin(NamedTuple):
    message: int  # the id of the first row that held it
    send: int  # the place in its chat of the send that wrote that row
    rewrites: tuple[int, ...] = ()  # and of each send that has written it again since


def rows_of(send):
    """Hermes strips the texts that it loads."""
    return [Row(row_id, role, text.strip(), platform_id) for row_id, role, text, platform_id in send["rows"]]


def carried(old, new):
    """Pairs the first rows of a rewrite with their originals, as far as they agree.

    /compress on 0.16 drops tool results, and 0.19 joins prompts that follow one another.
    """
    pairs, old = [], list(old)
    for row in new:
        while old and old[0].role == "tool" != row.role:
            old.pop(0)
        for count in range(1, len(old) + 1):
            parts = old[:count] if old[0].id < old[count - 1].id else old[:count][::-1]
            if all(p.role == row.role for p in parts) and "\n\n".join(p.text for p in parts) == row.text:
                pairs.append((row, parts[0]))
                del old[:count]
                break
        else:
            break
    return pairs


def rewritten(command, old, new):
    """Each row that the command wrote again, with its original."""
    if command == "/retry":  # keeps what came before the last prompt
        return carried(old[: max((n for n, row in enumerate(old) if row.role == "user"), default=0)], new)
    head = carried(old, new)
    if command == "/branch":
        return head
    rest = [row for row in old if not head or row.id > head[-1][1].id]
    return head + carried(rest[::-1], new[len(head) :][::-1])  # a summary stands between head and tail


def origins(chat):
    """The origin of every row that the chat ever had, by id."""
    found, old = {}, []
    for number, send in enumerate(chat):
        rows = rows_of(send)
        new = [row for row in rows if row.id not in found]
        pairs = rewritten(send["text"], old, new) if send["text"] in REWRITES else []
        for row, original in pairs:
            origin = found[original.id]
            found[row.id] = origin._replace(rewrites=(*origin.rewrites, number))
        new = [row for row in new if row.id not in found]
        expected, first = said(send, old, new), {}
        for row in new:
            message = first.setdefault(row.words, row.id) if row.words in expected else row.id
            found[row.id] = Origin(message, number)
        old = rows
    return found


def said(send, old, new):
    """The role and text of each message of this send's turn. `new` has the rows that no rewrite explains."""
    prompt = "user", send["text"]
    if send["text"] == "/retry":
        prompt = next((row.words for row in reversed(old) if row.role == "user"), None)
    answers = [("assistant", text.strip()) for text in send["model"] if text]
    results = [row.words for row in new if row.role == "tool"][:1] if answers else []
    turn = {prompt, *answers, *results}
    # After a command, one stray row means that the others may be old messages too.
    strays = any(row.words not in turn for row in new)
    return set() if strays and send["text"] in REWRITES else turn


def last_rows(chat):
    """The live rows of each session, as the chat left it."""
    return {send["session"]: rows_of(send) for send in chat}.values()


def first_writes(ledger):
    """For each copy, the id of the first row of its session that holds the same message."""
    copies = {}
    for chat in ledger:
        origin = origins(chat)
        for rows in last_rows(chat):
            first = {}
            copies |= {row.id: first.setdefault(origin[row.id].message, row.id) for row in rows}
    return {row_id: first for row_id, first in copies.items() if row_id != first}


def known_limits(ledger):
    """The ids of each `U U#` that is an unanswered send and its failed resend, as docs/duplicates.md has it.

    Both are typed prompts, with nothing sent between them. Each was stored once, and never written again.
    """
    pairs = []
    for chat in ledger:
        origin = origins(chat)
        for a, b in (pair for rows in last_rows(chat) for pair in pairwise(rows)):
            first, second = origin[a.id], origin[b.id]
            sends = chat[first.send], chat[second.send]
            if (
                a.role == b.role == "user"
                and (a.platform_id is None and b.platform_id is not None)
                and second.send == first.send + 1
                and all(send["text"] == a.text == b.text and not answered(send) for send in sends)
                and not (first.rewrites or second.rewrites)
                and sum(o.message in (a.id, b.id) and not o.rewrites for o in origin.values()) == 2
            ):
                pairs.append((a.id, b.id))
    return pairs


def answered(send):
    return send["fate"].endswith("answer") and any(send["model"])


def story(ledger, row_id):
    """What happened to a row, and to those around it."""
    for chat in ledger:
        origin = origins(chat)
        for rows in last_rows(chat):
            if row_id in (ids := [row.id for row in rows]):
                place = ids.index(row_id)
                return [_line(chat, row, origin[row.id]) for row in rows[max(place - 3, 0) : place + 4]]
    return []


def _line(chat, row, origin):
    send = chat[origin.send]
    again = "".join(f", again by send {n} ({chat[n]['text']})" for n in origin.rewrites)
    return (
        f"{row.id} {row.role} {row.text[:20]!r}, platform id {row.platform_id}:"
        f" written by send {origin.send} ({send['text']}: {send['fate']}){again}"
    )
