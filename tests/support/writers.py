"""Models of how Hermes's healthy and faulty writers store a true conversation."""

from dataclasses import dataclass, field
from random import Random

from hypothesis import strategies as st

from tests.support.script import EPOCH, row


@dataclass(frozen=True)
class Turn:
    text: str
    calls: tuple[str, ...]
    reply: str | None  # None: the model failed

    @property
    def rows(self):
        steps = [r for name in self.calls for r in (row("C", name), row("T", "result"))]
        return [row("U", self.text), *steps, *([row("A", self.reply)] if self.reply else [])]


# So few words, and one call id, that most turns are real repeats of others.
turns = st.builds(
    Turn,
    st.sampled_from(["ok", "ok", "go"]),
    st.sampled_from([(), (), (), ("ls",), ("ls", "ls")]),
    st.sampled_from(["Done.", "Done.", "Done.", "Sure.", None]),
)


@dataclass
class Session:
    random: Random
    stored: list = field(default_factory=list)
    history: list = field(default_factory=list)  # the true conversation, as first stored
    clock: float = EPOCH + 0.137

    def wait(self, low, high):
        self.clock += self.random.uniform(low, high)

    def burst(self, rows, *, real=False, **cells):
        for cell in rows:
            self.wait(0.0003, 0.03)
            self.stored.append(cell | {"timestamp": self.clock} | cells)
            if real:
                self.history.append(self.stored[-1])

    def think(self, rows):
        """The model takes its time for each answer, and for a failure."""
        for _ in range(max(1, sum(cell["role"] == "assistant" for cell in rows))):
            self.wait(0.4, 20)

    def as_it_happens(self, rows):
        for cell in rows:
            if cell["role"] == "assistant":
                self.think([cell])
            self.burst([cell], real=True)

    def meta(self, first):
        if first:
            self.burst([row("M")])

    def platform_id(self):
        return str(len(self.stored))


def live(s, turn, first):
    s.as_it_happens(turn.rows)
    s.meta(first)


def at_turn_end(s, turn, first):
    s.think(turn.rows)
    s.burst(turn.rows, real=True)
    s.meta(first)


def agent_and_gateway(s, turn, first):
    user, *rest = turn.rows
    s.burst([user], real=True)
    s.think(rest)
    if not turn.reply:
        s.burst(rest, real=True)
    s.meta(first)
    s.burst([user], platform_message_id=s.platform_id())
    if turn.reply:
        s.burst(rest, real=True, finish_reason=None)


def gateway_and_echo(s, turn, first):
    user, *rest = turn.rows
    s.burst([user], real=True, platform_message_id=s.platform_id(), timestamp=float(int(s.clock)))
    s.think(rest)
    s.burst([user])
    s.burst(rest, real=True)


def bridge(s, turn, first):
    user, *rest = turn.rows
    s.burst([user], real=True)
    s.burst([user])
    s.as_it_happens(rest)


def three_writers(s, turn, first):
    s.as_it_happens(turn.rows)
    if not turn.reply:
        s.think([])
    s.burst(turn.rows)
    s.meta(first)
    s.burst(turn.rows, finish_reason=None)


def failing_flush(s, turn, first):
    s.think(turn.rows)
    start = turn.rows[:2] if turn.calls else []
    s.burst(start, real=True)
    s.wait(0.2, 15)
    s.burst(start)
    s.burst(turn.rows[len(start) :], real=True)


HEALTHY = [live, at_turn_end]
FAULTY = [agent_and_gateway, gateway_and_echo, bridge, three_writers, failing_flush]


def replay(s):
    s.wait(2, 200)
    s.burst(s.history)


def clone(s):
    s.stored += [cell for cell in s.stored if cell["role"] != "session_meta"]


def rewrite_in_bulk(s):
    s.wait(2, 200)
    s.stored = [cell | {"timestamp": s.clock + n * 1e-6} for n, cell in enumerate(s.stored)]


def rewrite_row_by_row(s):
    s.wait(2, 200)
    rows, s.stored = s.stored, []
    s.burst(rows, finish_reason=None)


@st.composite
def sessions(draw, writers, accidents=()):
    """Each accident may strike after any turn."""
    s, writer = Session(Random(draw(st.integers(0, 2**32)))), draw(st.sampled_from(writers))
    for number, turn in enumerate(draw(st.lists(turns, min_size=1, max_size=9))):
        s.wait(1.5, 60)
        writer(s, turn, number == 0)
        if accidents and len(s.stored) < 150 and draw(st.integers(0, 3)) == 3:
            draw(st.sampled_from(accidents))(s)
    return s
