"""Models of how Hermes's healthy and faulty writers store a true conversation.

Each stored row carries `is`, the numbers of the real messages that it holds, so that a check can
follow every message through its copies.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from random import Random
from uuid import UUID

from hermes_dedup.detect.row import Origin
from tests.support import sessions
from tests.support.script import EPOCH, row

STALL_SHARE = 0.05


@dataclass
class Session:
    random: Random
    platform_clock: bool = False  # prompts carry the platform's whole second
    stored: list = field(default_factory=list)
    history: list = field(default_factory=list)  # the true conversation, as first stored
    clock: float = EPOCH + 0.137
    numbers: count = field(default_factory=count)
    faster: Callable[[], float] = lambda: 1  # by how much the next gap shrinks
    uids: bool = False  # late Hermes mints one for each message
    origin: Origin = field(default_factory=Origin)

    def tick(self, seconds):
        self.clock += seconds / self.faster()

    def turn(self):
        """So few words, and one call id, that most turns are real repeats of others."""
        choice = self.random.choice
        steps = [r for _ in range(choice([0, 0, 0, 1, 2])) for r in (row("C", "ls"), row("T", "result"))]
        reply = choice(["Done.", "Done.", "Done.", "Sure.\n", None])  # None: the model failed
        rows = [row("U", choice(["ok", "ok", "go"])), *steps, *([row("A", reply)] if reply else [])]
        return [self.message(cells) for cells in rows]

    def message(self, cells):
        uid = UUID(int=self.random.getrandbits(128), version=4).hex if self.uids else None
        return cells | {"is": (next(self.numbers),), "message_uid": uid}

    def wait(self, low, high):
        """Short waits are as likely as long ones, since they are what can be mistaken."""
        self.tick(low * (high / low) ** self.random.random())

    def burst(self, rows, *, real=False, **cells):
        for cell in rows:
            self.wait(0.0003, 0.03)
            if self.random.random() < STALL_SHARE:
                self.clock += self.random.uniform(0.02, 0.15)
            self.stored.append(cell | {"timestamp": cell.get("sent", self.clock)} | cells)
            self.stored[-1].pop("sent", None)
            if real:
                self.history.append(self.stored[-1])
                self.origin = self.origin._replace(calls=self.origin.calls + (cell["role"] == "assistant"))

    def bulk(self, rows):
        """One transaction. A row without a time of its own is stamped 1 µs after the one before."""
        for cell in rows:
            self.clock += 1e-6
            self.stored.append(cell | {"timestamp": cell.get("sent", self.clock)})
            self.stored[-1].pop("sent", None)

    def think(self, rows=()):
        """The model takes its time for each answer, and for a failure."""
        fails = not rows or rows[-1]["role"] != "assistant"
        for _ in range(fails + sum(cell["role"] == "assistant" for cell in rows)):
            self.wait(0.4, 20)

    def as_it_happens(self, rows):
        for cell in rows:
            if cell["role"] == "assistant":
                self.think()
            self.burst([cell], real=True)

    def meta(self):
        if sum(cell["role"] == "user" for cell in self.history) == 1:
            self.burst([row("M") | {"is": ()}])

    def platform_id(self):
        return str(next(self.numbers))

    def take_back(self):
        """For a rewrite: the stored rows, which leave the session."""
        self.wait(2, 200)
        rows, self.stored = self.stored, []
        return rows


def live(s, rows):
    user, *rest = rows
    s.as_it_happens([user | ({"sent": s.clock // 1} if s.platform_clock else {}), *rest])
    if not rest or rest[-1]["role"] != "assistant":
        s.think()
    s.meta()


def at_turn_end(s, rows):
    s.think(rows)
    s.burst(rows, real=True)
    s.meta()


def across_an_upgrade(s, rows):
    s.wait(1.5, 60)
    s.random.choice([live, at_turn_end])(s, rows)


def side_by_side(s, rows):
    """The API server runs equal requests at once, and answers each."""
    events = []
    for _ in range(s.random.randint(1, 4)):
        s.wait(0.002, 0.5)
        events += [(s.clock, row("U", rows[0]["content"]))]
        events += [(s.clock + s.random.uniform(0.4, 2) / s.faster(), row("A", "Done."))]
    for s.clock, cells in sorted(events, key=lambda event: event[0]):
        s.burst([s.message(cells)], real=True)


def agent_and_gateway(s, rows):
    user, *rest = rows
    answered = rest and rest[-1]["role"] == "assistant"
    s.burst([user], real=True)
    s.think(rest)
    if not answered:
        s.burst(rest, real=True)
    s.meta()
    s.burst([user], platform_message_id=s.platform_id())
    if answered:
        s.burst(rest, real=True, finish_reason=None)


def gateway_and_echo(s, rows):
    user, *rest = rows
    s.burst([user], real=True, platform_message_id=s.platform_id(), timestamp=s.clock // 1)
    s.think(rest)
    s.burst([user])
    s.burst(rest, real=True)


def bridge(s, rows):
    user, *rest = rows
    s.burst([user], real=True)
    s.burst([user])
    s.as_it_happens(rest)


def three_writers(s, rows):
    s.as_it_happens(rows)
    if rows[-1]["role"] != "assistant":
        s.think()
    s.burst(rows)
    s.meta()
    s.burst(rows, finish_reason=None)


def failing_flush(s, rows):
    s.think(rows)
    start = rows[:2] if len(rows) > 2 else []
    s.burst(start, real=True)
    s.wait(0.25, 15)
    s.burst(start)
    s.burst(rows[len(start) :], real=True)


HEALTHY = [live, at_turn_end, across_an_upgrade, side_by_side]
MARKING = [agent_and_gateway, three_writers]
FAULTY = [*MARKING, gateway_and_echo, bridge, failing_flush]  # the copies of the others bear no mark


def spoken(rows):
    return [cell for cell in rows if cell["role"] != "session_meta"]


def _with_times(rows, roles=("user", "assistant", "tool", "session_meta")):
    return [cell | ({"sent": cell["timestamp"]} if cell["role"] in roles else {}) for cell in rows]


def _loaded(rows):
    """Text is stripped, platform ids are lost, and prompts that follow each other become one."""
    loaded = []
    for cell in spoken(rows):
        cell = cell | {"content": cell["content"].strip(), "platform_message_id": None}
        if loaded and cell["role"] == loaded[-1]["role"] == "user":
            last = loaded.pop()
            cell = last | {
                "content": f"{last['content']}\n\n{cell['content']}",
                "is": last["is"] + cell["is"],
            }
        loaded.append(cell)
    return loaded


def replay_from_memory(s):
    s.wait(0.002, 200)
    s.burst(s.history)


def replay_from_file(s):
    s.wait(0.002, 200)
    s.burst(_loaded(s.stored))


def replay_by_gateway(s):
    s.wait(0.002, 200)
    s.burst(_with_times(_loaded(s.stored), ["user"]))


def clone(s):
    s.burst(_with_times(_loaded(s.stored)))


REPLAYS = [replay_from_memory, replay_from_file, replay_by_gateway, clone]


def rewrite_in_bulk(s):
    s.bulk(s.take_back())


def rewrite_with_times(s):
    s.bulk(_with_times(s.take_back()))


def rewrite_row_by_row(s):
    s.burst(s.take_back(), finish_reason=None)


def branch(s):
    """The new session has paid for none of the answers that it starts with."""
    rows = spoken(s.take_back())
    s.origin = Origin()
    s.burst(rows, platform_message_id=None)


def compact(s):
    """The head and the tail stay, with some or all of their times, and a new summary goes between."""
    rows = spoken(s.take_back())
    firsts = {cell["is"]: p for p, cell in reversed(list(enumerate(rows))) if cell["role"] == "user"}
    tail = s.random.choice(list(firsts.values()))
    head = min(tail, s.random.choice([0, 3]))
    while head < tail and rows[head]["role"] == "tool":
        head += 1
    summary = row("a" if head and rows[head - 1]["role"] == "user" else "U", f"summary {s.platform_id()}")
    loaded = s.random.choice([0, len(rows), s.random.randint(0, len(rows))])  # newer rows have no time yet
    roles = s.random.choice([["user"], ["user", "assistant", "tool"]])
    rows = _with_times(rows[:loaded], roles) + rows[loaded:]
    rows = [*rows[:head], s.message(summary), *rows[tail:]]
    s.random.choice([s.bulk, s.burst])(rows)
    seen = set()
    s.history = [cell for cell in rows if not seen.issuperset(cell["is"]) and not seen.update(cell["is"])]


REWRITES = [rewrite_in_bulk, rewrite_with_times, rewrite_row_by_row, branch, compact]


def start(seed, **traits):
    random = Random(seed)
    return Session(random, platform_clock=random.random() < 0.3, **traits)


def converse(s, writers, accidents=()):
    """One writer stores up to nine turns. After each, one of the accidents may strike, and this yields."""
    writer = s.random.choice(writers)
    for _ in range(s.random.randint(1, 9)):
        queued = writer in HEALTHY and s.random.random() < 0.1
        s.wait(*((0.02, 0.2) if queued else (1.5, 60)))
        writer(s, s.turn())
        if accidents and 2 < len(s.stored) < 150 and s.random.random() < 0.25:
            s.random.choice(accidents)(s)
        yield


def session(seed, writers, accidents=(), **traits):
    s = start(seed, **traits)
    list(converse(s, writers, accidents))
    return s


def survivors(s, origin=None):
    """The stored rows that a repair would leave."""
    gone = set(sessions.removed(sessions.plan(sessions.rows(s.stored), origin=origin or s.origin)))
    return spoken(cells for row_id, cells in enumerate(s.stored, 1) if row_id not in gone)


def copies(rows):
    """How many of these rows repeat a message."""
    return len(spoken(rows)) - len({cells["is"][0] for cells in spoken(rows)})


def lost(s, rows):
    """The real messages that none of `rows` holds, or that first appear out of their order."""
    first = iter(dict.fromkeys(number for cells in rows for number in cells["is"]))
    stored = dict.fromkeys(number for cells in s.stored for number in cells["is"])
    return [number for number in stored if number not in first]
