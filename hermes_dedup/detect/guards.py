"""The last word on what the rules found: drop every link that would damage the conversation."""

from collections.abc import Iterator, Sequence

from hermes_dedup.detect.row import ASSISTANT, TOOL, USER, Link, Row, compatible, separate_sends
from hermes_dedup.kinds import Kind

# These remove only user rows that no reply separates from their original, which nothing depends on.
_WITHIN_ONE_TURN = (Kind.PAIR, Kind.ECHO, Kind.REDELIVERY)


def safe_links(rows: Sequence[Row], links: Sequence[Link]) -> list[Link]:
    """The links that can be applied together, in the order of their copies."""
    ordered = list(_without_conflicts(sorted(links, key=lambda link: link.copy.id)))
    if all(link.evidence.kind in _WITHIN_ONE_TURN for link in ordered):
        return ordered
    needed = set(_needed_in_place(rows, firsts(ordered)))
    return [link for link in ordered if link.copy.id not in needed]


def firsts(ordered: Sequence[Link]) -> dict[int, Row]:
    """For each copy's id, the row where its message was first seen. Copies of copies lead there too."""
    first: dict[int, Row] = {}
    for copy, original, _ in ordered:
        first[copy.id] = first.get(original.id, original)
    return first


def _without_conflicts(ordered: Sequence[Link]) -> Iterator[Link]:
    """A row without a platform id must not become the bridge between two different ones."""
    first: dict[int, int] = {}
    carried: dict[int, Row] = {}
    for link in ordered:
        copy, original, evidence = link
        root = first.get(original.id, original.id)
        merged = carried.setdefault(root, original)
        if copy.platform_id or copy.api_content or copy.display_metadata:
            if separate_sends(merged, copy) or not (
                compatible(merged, copy) or evidence.kind == Kind.DOUBTFUL
            ):
                continue
            carried[root] = merged._replace(
                platform_id=merged.platform_id or copy.platform_id,
                api_content=merged.api_content or copy.api_content,
                display_metadata=merged.display_metadata or copy.display_metadata,
            )
        first[copy.id] = root
        yield link


def _needed_in_place(rows: Sequence[Row], first: dict[int, Row]) -> Iterator[int]:
    """Ids of copies that a new row depends on: a result on its call, a reply on its question."""
    open_call = last_reply = None  # among the rows that stay
    for p, row in enumerate(rows):
        if row.role == TOOL:
            continue
        gone = row.id in first
        if row.role == USER and gone and p + 1 < len(rows):
            answer = rows[p + 1]
            answered_afresh = answer.role == ASSISTANT and answer.id not in first
            if answered_afresh and last_reply is not None and last_reply > first[row.id].id:
                gone = False
                yield row.id
        elif row.is_call:
            results = _results(rows, p)
            if gone and first[row.id].id != open_call and any(r.id not in first for r in results):
                gone = False
                yield row.id
            if not gone:
                yield from (r.id for r in results if r.id in first and first[r.id].id < row.id)
        if not gone:
            open_call = row.id if row.is_call else None
            last_reply = row.id if row.is_reply else last_reply


def _results(rows: Sequence[Row], call: int) -> Sequence[Row]:
    end = call + 1
    while end < len(rows) and rows[end].role == TOOL:
        end += 1
    return rows[call + 1 : end]
