"""Prompts that stand again in other words: behind a tag, or joined to others. These bear no mark."""

from collections.abc import Iterator
from operator import attrgetter

from hermes_dedup.detect.align.loading import adds_a_tag, holds_text, loaded_text
from hermes_dedup.detect.row import Evidence, Link, Row, equal_but_for_text
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.doubts import Doubt

TAGGED = Evidence.doubting(Doubt.TAGGED, "same text {gap}, behind a tag, which a merge keeps")
JOINED = Evidence.doubting(Doubt.JOINED, "earlier prompts again, joined into one row")
PART = Evidence.doubting(Doubt.JOINED, "part of the text of an earlier row")

_AGENT_STARTS = 30.0  # seconds from a web UI's own write to the agent's
_MOST_PARTS = 8  # which keeps the search linear


def tagged_prompts(t: Timeline) -> Iterator[Link]:
    """`U U'`: a web UI stores the prompt, and the agent stores what it was sent."""
    for p in t.after_prompts:
        plain, tagged = t.rows[p - 1 : p + 1]
        at_once = 0 <= t.times[p] - t.times[p - 1] < _AGENT_STARTS
        if at_once and equal_but_for_text(plain, tagged) and adds_a_tag(tagged.content, plain.content):
            yield Link(tagged, plain, TAGGED)


def joined_prompts(t: Timeline) -> Iterator[Link]:
    """Hermes joins prompts that follow each other. The row or rows that came later are the doubtful ones."""
    yield from _parts_with_one_uid(t)
    if not t.after_prompts:  # speed
        return
    texts = {p: loaded_text(t.rows[p].content) for p in t.prompts}
    wholes: dict[str, list[int]] = {}
    for p, text in texts.items():
        wholes.setdefault(text, []).append(p)
    for first in (p - 1 for p in t.after_prompts):
        text, last = texts[first], first
        while last + 1 in texts and last + 1 - first < _MOST_PARTS:
            last += 1
            text = f"{text}\n\n{texts[last]}"
            if (found := wholes.get(text)) and found[0] < first:
                yield from t.links(((p, found[0]) for p in range(first, last + 1)), PART)
            elif found:
                yield from t.links(((p, first) for p in wholes.pop(text)), JOINED)


def _parts_with_one_uid(t: Timeline) -> Iterator[Link]:
    """Compaction can join its summary to a message, and another can carry that message as it was."""
    firsts: dict[bytes | None, Row] = {}
    for row in filter(attrgetter("uid"), t.rows):
        whole = firsts.setdefault(row.uid, row)
        if whole is not row and equal_but_for_text(row, whole) and holds_text(whole.content, row.content):
            yield Link(row, whole, PART)
