"""Lining up rows with the history that they repeat."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import inf

from hermes_dedup.detect.align import loading
from hermes_dedup.detect.row import ASSISTANT, TOOL, USER, Evidence, by_column, separate_sends
from hermes_dedup.detect.timeline import Timeline
from hermes_dedup.detect.timing import STALL

# A replay starts at the first row, or near the end: at compaction's tail, or where a flush lost its
# place. So only the latest places of a common message are tried.
_RECENT_STARTS = 8
# A session that repeats itself endlessly gets this many comparisons, which keeps the search linear.
_STEPS, _STEPS_PER_ROW = 20_000, 6


@dataclass(eq=False)
class Match:
    """Rows that repeat earlier ones in order, each with its original's time or with a new one in a burst."""

    from_start: bool  # it begins with the session's first message
    positions: list[tuple[int, int]] = field(default_factory=list)  # of (copy, original)
    same_time: set[int] = field(default_factory=set)  # the copies that have their original's timestamp
    to_end: bool = False  # it goes on through the last message before it, be it in turns that may be new
    verbatim: bool = True  # loading has changed and dropped nothing

    @property
    def start(self) -> int:
        return self.positions[0][0]

    @property
    def end(self) -> int:
        return self.positions[-1][0] + 1

    def answers(self, t: Timeline) -> list[tuple[int, int]]:
        return [(copy, original) for copy, original in self.positions if t.rows[copy].role == ASSISTANT]

    def variety(self, t: Timeline) -> int:
        """How many different prompts it holds, with their answers."""
        answered = (
            o for c, o in self.positions[:-1] if t.rows[c].role == USER and t.rows[c + 1].role != USER
        )
        return len({t.keys[original] for original in answered})


Proof = Callable[[Timeline, Match], Evidence | None]
MayBeNew = Callable[[Timeline, Match, list[tuple[int, int]]], bool]  # of a match's last turn


def find_matches(
    t: Timeline, proof: Proof, may_be_new: MayBeNew, stall: float = STALL
) -> Iterator[tuple[Match, Evidence]]:
    """The matches that `proof` accepts. At each place it is asked until it accepts one.

    A replay can lack the latest turns, and the new ones that follow it can equal those. So a match ends
    before the turns that `may_be_new`. `stall` is the longest pause that its new times may have.
    """
    history, p = _History(t, may_be_new, stall), 0
    while p < len(t.rows):
        for match in history.matches_at(p):
            if evidence := proof(t, match):
                yield match, evidence
                p = history.copied_until = match.end
                break
        else:
            history.add(p)
            p += 1


@dataclass
class _Clock:
    """The times that one write can give to the rows of a history."""

    t: Timeline
    stall: float
    started: bool = False  # a row has been given a new time
    newest_kept: float = -inf  # among the originals of the prompts that kept their time
    oldest_renewed: float = inf  # and among those of the prompts that did not

    def allows(self, p: int, original: int, same_time: bool) -> bool:
        """New times form one burst. The prompts that get one are those that came after the loading."""
        if not same_time and self.started and not 0 <= self.t.gaps[p] < self.stall:
            return False
        if self.t.rows[p].role != USER:
            return True
        time = self.t.times[original]
        return not (time >= self.oldest_renewed if same_time else time <= self.newest_kept)

    def note(self, p: int, original: int, same_time: bool) -> None:
        self.started |= not same_time
        if self.t.rows[p].role == USER:
            time = self.t.times[original]
            if same_time:
                self.newest_kept = max(self.newest_kept, time)
            else:
                self.oldest_renewed = min(self.oldest_renewed, time)


class _History:
    """The rows so far, as the sources from which Hermes could store them again."""

    def __init__(self, t: Timeline, may_be_new: MayBeNew, stall: float) -> None:
        self._t, self._may_be_new, self._stall = t, may_be_new, stall
        self._messages: list[int] = []  # the positions that are not copies
        self._places: dict[object, list[int]] = defaultdict(list)  # words or time -> indexes in _messages
        self.copied_until = self._steps = 0
        self._loaded = cache(loading.loaded_text)
        self._may_be_dropped = cache(partial(loading.may_be_dropped, t.rows))

    def add(self, p: int) -> None:
        for place in (self._t.times[p], self._words(p)):
            self._places[place].append(len(self._messages))
        self._messages.append(p)

    def _text(self, p: int) -> str:
        return self._loaded(self._t.rows[p].content)

    def _words(self, p: int) -> object:
        return self._text(p) if self._t.rows[p].role == USER else (self._t.keys[p],)

    def matches_at(self, p: int) -> list[Match]:
        """The likeliest first. Hermes's memory lacks the earlier copies; a history that it loads has them.

        Where no row keeps its time, a longer match than the whole memory could end in a new turn.
        """
        if self._steps > _STEPS + _STEPS_PER_ROW * p:
            return []
        matches = [self._align(self._messages, start, p) for start in dict.fromkeys(self._starts(p))]
        complete = [match for match in matches if match.to_end and not match.same_time]
        if self.copied_until and matches:
            matches.append(self._align(range(p), 0, p))
        matches.sort(key=lambda match: (match in complete, len(match.positions), match.to_end), reverse=True)
        return [match for match in matches if match.positions]

    def _starts(self, p: int) -> Iterator[int]:
        t = self._t
        if t.rows[p].role in (USER, t.rows[0].role):
            yield 0
        yield from self._places.get(t.times[p], [])[-_RECENT_STARTS:]
        opens = t.in_list(p) and (t.rows[p].role == USER or t.rows[p - 1].is_reply)
        if opens or (t.rows[p].is_call and t.in_burst(p + 1)):
            yield from self._places.get(self._words(p), [])[-_RECENT_STARTS:]

    def _align(self, source: Sequence[int], index: int, p: int) -> Match:
        t, clock = self._t, _Clock(self._t, self._stall)
        match = Match(from_start=index == 0)
        while index < len(source):
            self._steps += 1
            original = source[index]
            same_time = p < len(t.rows) and t.times[p] == t.times[original]
            possible = p < len(t.rows) and clock.allows(p, original, same_time)
            if possible and (taken := self._covers(p, source, index)):
                match.positions.append((p, source[index + taken - 1] if t.rows[p].is_call else original))
                match.same_time.update([p] if same_time else [])
                match.verbatim &= t.keys[p] == t.keys[original]
                clock.note(p, original, same_time)
                index, p = index + taken, p + 1
            elif possible and _stands_for(t, p, original):
                index, p, match.verbatim = index + 1, p + 1, False
            elif self._may_be_dropped(original):
                index, match.verbatim = index + 1, False
            else:
                break
        match.to_end = index == len(source)
        turns = t.turns(match.positions)
        while turns and self._may_be_new(t, match, turns[-1]):
            del match.positions[-len(turns.pop()) :]
        match.same_time &= {copy for copy, _ in match.positions}
        return match

    def _covers(self, p: int, source: Sequence[int], index: int) -> int:
        """How many rows of the source, from `index` on, loading would turn into row `p`."""
        t = self._t
        copy, original = t.rows[p], t.rows[source[index]]
        if copy.role != original.role or separate_sends(copy, original):
            return 0
        if t.keys[p] == t.keys[source[index]]:  # speed
            return 1
        if copy.role == TOOL:
            same = copy.content == original.content or loading.is_recovered(copy.content)
            return int(same and loading.keeps_details(copy, original))
        if copy.tool_calls == original.tool_calls and self._has_text_of(p, source[index]):
            return int(loading.keeps_details(copy, original))
        return self._joins(p, source, index)

    def _has_text_of(self, p: int, original: int) -> bool:
        if self._text(original) in (self._text(p), loading.without_time(self._text(p))):
            return True
        copy, row = self._t.rows[p], self._t.rows[original]
        as_sent = copy.content == by_column(row.extras).get(b"api_content", b"")
        return as_sent and loading.holds_text(copy.content, row.content)

    def _joins(self, p: int, source: Sequence[int], index: int) -> int:
        """Loading joins the texts of neighbours that have one role. The last of them may be a call."""
        rows, rest, first = self._t.rows, self._text(p), source[index]
        if not self._text(first):
            return 0
        for count, part in enumerate(map(source.__getitem__, range(index, len(source))), 1):
            self._steps += 1
            text = self._text(part)
            rest = rest if rest.startswith(text) else loading.without_time(rest)
            if rows[part].role == rows[p].role and f"{rest}\n".startswith(f"{text}\n"):
                rest = loading.loaded_text(rest.removeprefix(text))
            elif count == 1 or not self._may_be_dropped(part):
                break
            if not rest and rows[part].tool_calls == rows[p].tool_calls:
                kept_from = rows[part if rows[p].is_call else first]
                return count if loading.keeps_details(rows[p], kept_from) else 0
        return 0


def _stands_for(t: Timeline, p: int, original: int) -> bool:
    """Row `p` says something else, but is in the place of `original`: a pruned result, a redacted prompt."""
    row, other = t.rows[p], t.rows[original]
    if row.role == other.role == TOOL:
        return loading.keeps_details(row, other)
    return row.role == other.role == USER and t.times[p] == t.times[original]
