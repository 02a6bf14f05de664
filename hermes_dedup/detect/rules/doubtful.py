"""Repeats of which the file shows neither that they are copies nor that they are real."""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from hermes_dedup.detect.align.history import Match, Proof, find_matches
from hermes_dedup.detect.row import ASSISTANT, TOOL, USER, Evidence, Link, Row, separate_sends
from hermes_dedup.detect.rules.clone import clock_jumps_back, keeps_timestamps
from hermes_dedup.detect.rules.real import is_all_paid
from hermes_dedup.detect.rules.reworded import joined_prompts, tagged_prompts
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import PAUSE, TURN_LIMIT
from hermes_dedup.doubts import Doubt
from hermes_dedup.kinds import ABOUT

_AGAIN = "same again {gap}; nothing shows whether it is a copy or a real repeat"
TURNS = Evidence.doubting(Doubt.TURNS, "earlier turns again, in order; nothing shows that a model answered")
HISTORY = Evidence.doubting(Doubt.HISTORY, "a stretch of different turns again, in order, and at once")
IMPORT = Evidence.doubting(Doubt.IMPORT, "an earlier turn again, answered at once and without finish_reason")
LONE = Evidence.doubting(
    Doubt.SAME_TIME, "same text and time, which compaction also gives a real repeat", alone=True
)

# Scripts repeat two or three prompts, and a cache answers those alike. A history has at least so many.
_VARIETY = 4
# Repeats nest this deep: steps in a turn, turns, and several turns.
_NESTING = 3
# A flush that failed on a lock has waited up to 20 s for it, and then starts over.
_FLUSH_RETRY = 30.0


def doubts(t: Timeline) -> list[Link]:
    """Each search sees what those before it left. Folding equal steps can make two turns equal."""
    whole, found = t, list(_histories(t, _looks_like_a_history))
    t = t.without(found)
    for _ in range(_NESTING):
        if not (links := list(_neighbours(t))):
            break
        found += links
        t = t.without(links)
    found += _histories(t, _looks_replayed)
    copies = {link.copy.id for link in found}
    for link in chain(_lone_rows(t), _imported_turns(t), joined_prompts(t), tagged_prompts(t)):
        if link.copy.id not in copies:
            found.append(link)
            copies.add(link.copy.id)
    # Where each message is copied as it arrives, one that has such a copy was really sent.
    accounted = {original.id for _, original, evidence in whole.taken if ABOUT[evidence.kind].per_message}
    return _uncleared(whole, [link for link in found if link.copy.id not in accounted])


def _histories(t: Timeline, proof: Proof) -> Iterator[Link]:
    if t.repeats_times or (t.repeats and t.seams):
        for match, evidence in find_matches(t, proof, _took_its_time, _FLUSH_RETRY):
            yield from t.links(match.positions, evidence)


def _looks_like_a_history(t: Timeline, match: Match) -> Evidence | None:
    answers = {t.keys[original] for _, original in match.answers(t) if t.rows[original].is_reply}
    varied = len(answers) >= _VARIETY and match.variety(t) >= _VARIETY
    return HISTORY if varied and _looks_replayed(t, match) else None


def _imported_turns(t: Timeline) -> Iterator[Link]:
    """`U a`, on its own and after a pause. A message from a platform has an id, and was really sent."""
    for p, before in t.repeats.items():
        if t.in_burst(p + 1) and t.paused(p) and t.rows[p].role == USER and not t.rows[p].platform_id:
            answer = t.rows[p + 1]
            if answer.is_reply and not answer.from_model and t.keys[p + 1] == t.keys[before + 1]:
                yield from t.links([(p, before), (p + 1, before + 1)], IMPORT)


def repeated_turns(rows: Sequence[Row], links: Sequence[Link]) -> list[list[Link]]:
    """The links whose copies directly follow each other, turn by turn."""
    by_copy = {link.copy.id: link for link in links}
    turns: list[list[Link]] = []
    for before, row in pairwise([rows[0], *rows]):
        if row.id in by_copy:
            if before.id not in by_copy or row.role == USER or not turns:
                turns.append([])
            turns[-1].append(by_copy[row.id])
    return turns


def _uncleared(t: Timeline, links: list[Link]) -> list[Link]:
    """Drops the doubts about turns that really ran. Here alone the count of calls has a say."""
    if not any(link.copy.role == ASSISTANT for link in links):  # speed
        return links
    origin, all_paid = t.origin, is_all_paid(t)

    def really_ran(turn: list[Link]) -> bool:
        if any(
            copy.time == original.time or (copy.uid and copy.uid == original.uid)
            for copy, original, _ in turn
        ):
            return False
        answers = (link.copy for link in turn if link.copy.role == ASSISTANT)
        return any(a.is_failure_notice or (all_paid if a.from_model else origin.imported) for a in answers)

    return [link for turn in repeated_turns(t.rows, links) if not really_ran(turn) for link in turn]


def _took_its_time(t: Timeline, match: Match, turn: list[tuple[int, int]]) -> bool:
    """Up to 0.16 the model's time shows before a turn, and later within it."""
    (prompt, _), *rest = turn
    if prompt in match.same_time:
        return False
    if any(t.paused(copy) for copy, _ in rest):
        return True
    return prompt != match.start and t.paused(prompt) and not any(t.paused(first) for _, first in rest)


def _lone_rows(t: Timeline) -> Iterator[Link]:
    """A prompt or reply with an earlier one's payload and fractional time, between rows that are new."""
    if not t.writes.backdated:  # speed
        return
    firsts: dict[tuple[int, float], int] = {}
    first = [firsts.setdefault(message, p) for p, message in enumerate(zip(t.keys, t.times, strict=True))]
    old = {p for p in t.repeats if first[p] != p and t.fractional(p) and t.carried(p)}
    for p in sorted(old):
        if (t.rows[p].role == USER or t.rows[p].is_reply) and old.isdisjoint((p - 1, p + 1)):
            yield Link(t.rows[p], t.rows[first[p]], LONE)


def _looks_replayed(t: Timeline, match: Match) -> Evidence | None:
    hurried = not t.seams.isdisjoint(range(match.start + 1, match.end + 1))
    varied = match.variety(t) > 1 or len({t.keys[original] for _, original in match.answers(t)}) > 1
    old_prompt = clock_jumps_back(t, match) and any(t.in_burst(copy) for copy, _ in match.answers(t))
    suspect = (hurried and varied) or old_prompt or keeps_timestamps(t, match) or _starts_over(t, match)
    return TURNS if suspect else None


def _starts_over(t: Timeline, match: Match) -> bool:
    """The session's first turn stands again, with its time, or answered faster than it was."""
    answers = match.answers(t)
    outpaced = any(t.instant(copy) and t.paused(original) for copy, original in answers)
    again = clock_jumps_back(t, match) or (match.to_end and outpaced and t.live(match.start))
    return match.from_start and bool(answers) and again


def _neighbours(t: Timeline) -> Iterator[Link]:
    """Equal rows or blocks that directly follow each other."""
    done = 0
    examined: dict[bytes, int] = {}
    for stop, start in t.repeats.items():
        size, row = stop - start, t.rows[stop]
        if stop < done or stop + size > len(t.rows) or t.keys[stop - 1] != t.keys[stop + size - 1]:
            continue
        if stop < examined.get(row.role, 0) or not (size == 1 or row.role == USER or row.is_call):
            continue
        length = _equal_length(t, start, stop)
        if length < size:
            examined[row.role] = stop + length
        elif _is_whole(t, stop, size) and not _shown_real(t, start, stop):
            done = stop + size
            doubt = _of_one_row(row) if size == 1 else Doubt.TURNS
            yield from t.links(((p, p - size) for p in range(stop, done)), Evidence.doubting(doubt, _AGAIN))
        else:
            examined[row.role] = stop + size


def _of_one_row(row: Row) -> Doubt:
    return Doubt.PROMPT if row.role == USER else Doubt.ANSWER if row.is_reply else Doubt.TURNS


def _equal_length(t: Timeline, start: int, stop: int) -> int:
    """A block that opens with a call ends with its turn; it must not straddle two."""
    steps_only = t.rows[start].role != USER
    for length, (a, b) in enumerate(zip(range(start, stop), range(stop, len(t.rows)), strict=False)):
        if t.keys[a] != t.keys[b] or separate_sends(t.delivery(a), t.delivery(b)):
            return length
        if steps_only and t.rows[a].role == USER:
            return length
    return stop - start


def _is_whole(t: Timeline, stop: int, size: int) -> bool:
    end = stop + size
    return size == 1 or end == len(t.rows) or t.rows[end].role != TOOL or t.rows[end - 1].is_call


def _shown_real(t: Timeline, start: int, stop: int) -> bool:
    def waited(p: int) -> bool:
        return t.times[p] - t.times[p - 1] >= PAUSE

    size = stop - start
    answers = [p for p in range(stop, stop + size) if t.rows[p].role == ASSISTANT]
    if not answers:
        return t.times[stop] - t.times[start] >= TURN_LIMIT or t.keys[stop] in t.parallel
    if size == 1 and t.rows[start].from_model and not t.rows[stop].from_model:
        return t.times[stop] - t.times[start] >= TURN_LIMIT  # no model took this time
    if t.rows[stop].is_call and any(t.instant(p) and t.paused(p - size) for p in answers[1:]):
        return False  # the pause before these steps was no model's, if the later ones needed none
    if any(waited(p) for p in answers) or (size == 1 and t.parallel):
        return True
    # Up to 0.16 a healthy turn is one burst, so there the model's time shows before the turn.
    broke_off = t.rows[stop - 1].is_call  # no healthy burst ends between a call and its result
    return waited(stop) and not broke_off and not any(waited(p - size) for p in answers)
