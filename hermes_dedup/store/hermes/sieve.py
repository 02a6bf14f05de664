"""Counting a session's live rows without fetching one, and telling whether the rules could find anything.

It is only a shortcut, and must change together with the rules. All that they find needs a repeated uid or
time, or else both a repeated text and a conversation that is out of step.
"""

import json
import re
from collections.abc import Sequence
from itertools import compress
from math import inf
from operator import sub
from typing import NamedTuple

from hermes_dedup.detect.align.loading import NOTE_STARTS
from hermes_dedup.detect.timing import PAUSE
from hermes_dedup.store.hermes.layout import Store

# Each row is a letter: a prompt, an answer, a tool call, its result, or session_meta.
_ROLES = {"user": "U", "assistant": "AC", "tool": "T", "session_meta": "M"}
_OUT_OF_STEP = re.compile("[^A]U|[AC][AC]|[UA]T")
_BY_THE_MODEL = bytes.maketrans(b"UACT", b"\0\1\1\0")


class Tally(NamedTuple):
    roles: dict[str, int]
    text: int  # the bytes that the model is sent
    repeats: int  # prompts and answers with the text of an earlier one


class Sieve:
    def __init__(self, store: Store) -> None:
        calls, call_id, uid = (
            store.layout.select(name) for name in ("tool_calls", "tool_call_id", "message_uid")
        )
        text, own = "CAST(content AS BLOB)", f"FROM messages WHERE session_id = ? AND {store.layout.live}"
        no_call = f"ifnull(CAST({calls} AS TEXT), '') IN ('', '[]')"
        sent = f"total(length({text})) + total(length(CAST({calls} AS BLOB)))"
        noted = " OR ".join(f"instr({text}, CAST('{start}' AS BLOB)) = 1" for start in NOTE_STARTS)
        self._store, self._sent = store, f"SELECT {sent} {own}"
        self._first_look = f"""SELECT {sent}, json_group_array(id),
            json_group_array(ifnull(CAST(timestamp * 1e6 AS INTEGER), 0)),
            group_concat(CASE role WHEN 'user' THEN 'U' WHEN 'assistant' THEN iif({no_call}, 'A', 'C')
                WHEN 'tool' THEN 'T' WHEN 'session_meta' THEN 'M' ELSE '?' END, ''),
            count(DISTINCT ifnull({text}, x'')) FILTER (WHERE role = 'user')
                + count(DISTINCT ifnull({text}, x'')) FILTER (WHERE role = 'assistant' AND {no_call}),
            count(DISTINCT CAST({uid} AS BLOB)) < count({uid}) {own}"""
        step = f"FILTER (WHERE role = 'tool' OR NOT {no_call})"
        self._second_look = f"""SELECT count(*) FILTER (WHERE role = 'user' AND ({noted}))
            OR count(DISTINCT CAST(coalesce({call_id}, {calls}) AS BLOB)) {step} < count(*) {step} {own}"""

    def sent_bytes(self, session_id: str) -> int:
        return int(self._store.value(self._sent, (session_id,)))

    def tally(self, session_id: str) -> Tally | None:
        """None if the rules must read the session."""
        [(text, ids, times, letters, texts, same_uid)] = self._store.query(self._first_look, (session_id,))
        letters, ids, times = letters or "", json.loads(ids), json.loads(times)
        roles = {role: rows for role, own in _ROLES.items() if (rows := sum(map(letters.count, own)))}
        if "M" in letters:
            times, letters = list(compress(times, map("M".__ne__, letters))), letters.replace("M", "")
        if same_uid or "?" in letters or len(set(times)) < len(times):
            return None
        repeats = letters.count("U") + letters.count("A") - texts
        in_step = ids == sorted(ids) and _is_in_step(letters, times)
        if not in_step and repeats:
            return None
        if (not in_step or "TT" in letters) and self._store.value(self._second_look, (session_id,)):
            return None
        return Tally(roles, int(text), repeats)


def _is_in_step(letters: str, microseconds: Sequence[int]) -> bool:
    """Each prompt follows an answer, the clock goes forward, and the model took its time for all it said."""
    if _OUT_OF_STEP.search(letters):
        return False
    gaps = list(map(sub, microseconds[1:], microseconds))
    thinking = compress(gaps, letters[1:].encode().translate(_BY_THE_MODEL))
    return min(gaps, default=1) > 0 and min(thinking, default=inf) > PAUSE * 1e6 + 1
