"""The rule for tripled turns inside a bulk rewrite, where only structure is left as evidence.

Three equal turns can be real. So the rule looks for stretches in which no answered turn stands
alone, and acts only when the session opens with such a stretch and chance cannot explain it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from hermes_dedup.detect.blocks import Repetition, is_one_turn, repetition
from hermes_dedup.detect.row import USER, Evidence, Link
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.kinds import Kind

REWRITTEN = Evidence(Kind.TRIPLE, "the turn again, in a rewritten stretch where every turn is tripled")

# How much each different tripled turn counts against chance, and how much it takes in all.
_PLAIN = 1
_TELLING = 2  # it has tool calls, or only its third block lacks finish_reason
_PROOF = 3  # or session_meta follows the second block; a healthy gateway stores it after the first


@dataclass
class _Stretch:
    weights: dict[int, int] = field(default_factory=dict)
    triples: list[Repetition] = field(default_factory=list)
    doubles: list[Repetition] = field(default_factory=list)  # /retry and /undo cut off a third block

    def confirm_doubles(self) -> None:
        """Two blocks count only if the bug was still at work afterwards."""
        self.triples += self.doubles
        self.doubles = []


def rewritten_triples(t: Timeline, *, tripled_later: bool) -> Iterator[Link]:
    """`tripled_later` says that timing has proved a triple after the rewrite."""
    if not t.rewritten or not t.repeats:
        return
    stretches = list(_stretches(t))
    if tripled_later:
        stretches[-1].confirm_doubles()
    for number, stretch in enumerate(stretches):
        opens_proved_session = number == 0 and tripled_later and stretch.weights
        if opens_proved_session or sum(stretch.weights.values()) >= _PROOF:
            for found in stretch.triples:
                yield from found.links(t, REWRITTEN)
        elif number == 0:
            return


def _stretches(t: Timeline) -> Iterator[_Stretch]:
    following = {start: stop for stop, start in t.repeats.items()}
    stretch, p = _Stretch(), 0
    while p < t.rewritten:
        found = _blocks_at(t, p, following.get(p))
        if found is None:
            # A failed turn is stored once or thrice, and the gateway then adds its apology once.
            apology = t.repeats.get(p - 1) == p - 2
            if t.rows[p].is_reply and not apology and p < t.rewritten - 1:
                yield stretch
                stretch = _Stretch()
            p += 1
            continue
        if len(found.starts) == 1 and not _meta_follows_second_block(t, found):
            stretch.doubles.append(found)
        else:
            stretch.weights[t.keys[p]] = max(stretch.weights.get(t.keys[p], 0), _weight(t, found))
            stretch.triples.append(found)
            stretch.confirm_doubles()
        p = found.end
    yield stretch


def _blocks_at(t: Timeline, start: int, stop: int | None) -> Repetition | None:
    if stop is None or stop >= t.rewritten or t.rows[start].role != USER or not is_one_turn(t, start, stop):
        return None
    if t.rows[stop].id in t.after_meta:  # a healthy gateway stores session_meta after the first block
        return None
    found = repetition(t, start, stop, loose=True, again=lambda p, n: n < 2 and p < t.rewritten)
    if not found.starts or found.end > t.rewritten:
        return None
    if all(row.role == USER for row in t.rows[start:stop]):  # could be failed sends, each stored once
        return found if t.rows[found.starts[-1]].id in t.after_meta else None
    # Only the notice of the iteration limit, a user row, makes the later blocks longer than the first.
    after = stop + (stop - start)
    if after < len(t.rows) and t.rows[after].role != USER:
        return None
    if len(found.starts) == 2 and any(row.finish_reason for row in t.rows[found.starts[1] : found.end]):
        return None
    return found


def _meta_follows_second_block(t: Timeline, found: Repetition) -> bool:
    after = found.starts[1] if len(found.starts) == 2 else found.end
    return after < len(t.rows) and t.rows[after].id in t.after_meta


def _weight(t: Timeline, found: Repetition) -> int:
    if _meta_follows_second_block(t, found):
        return _PROOF
    telling = found.drops_finish_reason(t) or any(t.rows[p].is_call for p, _ in found.pairs)
    return _TELLING if telling else _PLAIN
