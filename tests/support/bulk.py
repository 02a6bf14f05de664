"""Large stores for the benchmark, in the layout of Hermes 0.19: about 1 KB a row, mostly tool output."""

import json
import sysconfig
from itertools import chain, count, islice
from pathlib import Path
from random import Random

from tests.support import stores
from tests.support.script import EPOCH

_COLUMNS = (
    "session_id, timestamp, role, content, finish_reason, platform_message_id, tool_calls, tool_call_id"
)
_TURNS_PER_SESSION = (5, 45)
_SHORT = [("user", "continue", None, None, None, None), ("assistant", "Done.", "stop", None, None, None)]


def _prose():
    """Natural text that every machine has: the code and comments of Python's standard library."""
    library = Path(sysconfig.get_path("stdlib"))
    return "".join(file.read_text(encoding="utf-8") for file in sorted(library.glob("*.py")))


_PROSE = _prose()


def _turn(random):
    """One turn in ten is the same short exchange, so nearly every session has real repeats."""

    def text(size):
        start = random.randrange(len(_PROSE) - 2 * size)
        return _PROSE[start : start + random.randint(size // 2, size * 3 // 2)]

    if random.random() < 0.1:
        return list(_SHORT)
    call_id = f"call_{random.getrandbits(96):x}"
    call = json.dumps(
        [{"id": call_id, "type": "function", "function": {"name": "run", "arguments": text(60)}}]
    )
    return [
        ("user", text(100), None, None, None, None),
        ("assistant", "", "tool_calls", None, call, None),
        ("tool", text(3500), None, None, None, call_id),
        ("assistant", text(400), "stop", None, None, None),
    ]


def _sessions(random, writer, rows):
    """`writer` turns one turn into (pause, row) pairs. It is also told the session's number."""

    def endless():
        clock = EPOCH + 0.137
        for number in count():
            session = f"20260608_{random.getrandbits(60):015x}"
            for _ in range(random.randint(*_TURNS_PER_SESSION)):
                for pause, row in writer(_turn(random), number):
                    clock += pause
                    yield (session, clock, *row)

    return islice(endless(), rows)


def _paced(turn):
    return [(0.002 if row[0] == "tool" else 2.3, row) for row in turn]


def _thrice(turn):
    return (
        _paced(turn) + [(0.001, row) for row in turn] + [(0.001, (*row[:2], None, *row[3:])) for row in turn]
    )


def tripled(rows, share=1.0, seed=1, every=1):
    """`share` is that of the turns that are stored three times, in one session of `every` so many."""
    random = Random(seed)

    def writer(turn, session):
        return (_thrice if random.random() < share and session % every == 0 else _paced)(turn)

    return _sessions(random, writer, rows)


def compacted(rows, per_session=20_000, stretch=1):
    """As 0.19's CLI leaves them: each compaction restamps a summary and the last 120 rows.

    `stretch` makes each tool output so many times as long.
    """
    random = Random(1)

    def session(name):
        clock, tail = EPOCH + 0.137, []
        while True:
            for pause, row in _paced(_turn(random) + _turn(random)):
                clock += pause
                tail.append((row[0], row[1] * stretch, *row[2:]) if row[0] == "tool" else row)
                yield (name, clock, *tail[-1])
            clock, tail = clock + 9, tail[-120:]
            summary = ("assistant", f"Summary at {clock}: {_PROSE[:900]}", None, None, None, None)
            yield from ((name, clock + n * 1e-6, *row) for n, row in enumerate([summary, *tail]))

    return islice(chain.from_iterable(islice(session(f"compacted{n}"), per_session) for n in count()), rows)


REPEATED = {
    "one message in a burst": [(0.001, _SHORT[0])],
    "one message resent": [(2.3, _SHORT[0])],
    "one turn in a burst": [(0.001, row) for row in _SHORT],
    "one turn tripled": _thrice(_SHORT),
}


def repeated(shape, rows):
    clock, pattern = EPOCH + 0.137, REPEATED[shape]
    for number in range(rows):
        pause, row = pattern[number % len(pattern)]
        clock += pause
        yield ("s", clock, *row)


def append(store, rows):
    with stores.connect(store) as connection:
        [(last,)] = connection.execute("SELECT coalesce(max(id), 0) FROM messages")
        # In batches, since FTS5 writes a segment for every statement.
        connection.execute(f"CREATE TEMP TABLE staged ({_COLUMNS})")
        while batch := list(islice(rows, 2000)):
            connection.executemany("INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?)", batch)
            connection.executescript(
                f"INSERT INTO messages ({_COLUMNS}) SELECT * FROM staged; DELETE FROM staged"
            )
        connection.execute(
            """INSERT INTO sessions (id, source, started_at, message_count, tool_call_count)
            SELECT session_id, 'cli', min(timestamp), count(*), count(tool_calls) FROM messages
            WHERE id > ? GROUP BY session_id""",
            (last,),
        )


def build(folder, rows, *, indexed=True):
    """Without `indexed`, the search tables and their triggers exist, but these rows are not in them.

    Of a compacted session, only the last 100 rows are live. A store that is there is used again.
    """
    if not (folder / "state.db").exists():
        store = stores.create(folder / "unfinished", "0.19.0")
        find = "SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND name LIKE '%update'"
        triggers = stores.sql(store, find + ("" if indexed else " OR name LIKE 'messages_fts%insert'"))
        stores.run_script(store, "".join(f"DROP TRIGGER {name};" for name, _ in triggers))
        append(store, rows)
        lasts = "SELECT session_id, max(id) FROM messages WHERE session_id GLOB 'compacted*' GROUP BY 1"
        for session, last in stores.sql(store, lasts):
            sql = "UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ? AND id <= ? - 100"
            stores.sql(store, sql, session, last)
        stores.run_script(store, "".join(f"{definition};" for _, definition in triggers))
        store.rename(folder / "state.db")
    return folder / "state.db"
