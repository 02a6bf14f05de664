"""Scores hermes-dedup beside GROUP BY, on stores that real Hermes releases write on the spot.

python -m tests.accuracy [--seed N] [--chats N] [--turns N] [--keep FOLDER] [NAME...]

The model is always a mock, and a second writer holds locks. "Stock" means
that nothing of Hermes is changed but that its writes are watched, to record the truth.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from hermes_dedup import repair
from tests.support import hermes, stores

HEALTHY, FAULTY, PATCHED = "Stock and healthy", "Stock and faulty", "Patched or simulated"
AIOHTTP = "aiohttp==3.14.1"  # an extra of Hermes 0.19.0, which its API server needs


class Scenario(NamedTuple):
    release: str
    group: str
    about: str  # what writes, and what is patched or simulated beside the model
    commands: tuple[str, ...] = ()  # what the people also send
    replay: str | None = None  # the history that a faulty flush stores again: from "memory" or "file"
    times_in_text: bool = False
    api: bool = False  # clients of the API server and an instant model, and not people on Telegram
    refusals: bool = False  # the provider refuses at once, and the prompt is sent again
    codex: bool = False
    usage: float = 1  # the share of its answers for which the provider reports token usage
    pace: float | None = None  # afterwards, the timestamps are changed so that each repeat takes this long


SCENARIOS = {
    "0.19-healthy": Scenario(
        "0.19.0", HEALTHY, "stock gateway", commands=("/retry", "/undo", "/branch", "/compress")
    ),
    "0.19-api-repeats": Scenario("0.19.0", HEALTHY, "stock API server, instant model", api=True),
    "0.19-api-refusals": Scenario(
        "0.19.0", HEALTHY, "stock API server, refusing provider", api=True, refusals=True
    ),
    "0.19-api-no-usage": Scenario(
        "0.19.0", HEALTHY, "stock API server, instant model, no usage", api=True, usage=0
    ),
    "0.19-api-some-usage": Scenario(
        "0.19.0", HEALTHY, "stock API server, instant model, usage at times", api=True, usage=0.4
    ),
    "0.19-no-usage": Scenario("0.19.0", HEALTHY, "stock gateway, no usage", commands=("/retry",), usage=0),
    "0.19-codex": Scenario("0.19.0", FAULTY, "stock gateway, with a stand-in for `codex`", codex=True),
    "0.16-stock": Scenario("0.16.0", FAULTY, "stock gateway", commands=("/retry", "/undo")),
    "0.16-refusals": Scenario("0.16.0", FAULTY, "stock gateway, which refuses some resends", refusals=True),
    "0.19-api-repeats-faster": Scenario(
        "0.19.0", PATCHED, "stock API server, repeats then retimed to 10 ms a row", api=True, pace=0.01
    ),
    "0.19-api-refusals-faster": Scenario(
        "0.19.0",
        PATCHED,
        "stock API server, repeats then retimed to 10 ms a row",
        api=True,
        refusals=True,
        pace=0.01,
    ),
    "0.19-gateway-replay": Scenario("0.19.0", PATCHED, "flush patched to replay", replay="memory"),
    "0.19-gateway-replay-with-times": Scenario(
        "0.19.0", PATCHED, "flush patched to replay", replay="memory", times_in_text=True
    ),
    "0.19-resume-replay": Scenario("0.19.0", PATCHED, "flush patched to replay", replay="file"),
    "0.16-replay": Scenario("0.16.0", PATCHED, "flush patched to replay", replay="memory"),
}

LIVE = "active AND role != 'session_meta'"
SAME = "session_id, role, content, tool_calls, tool_call_id"


def group_by(columns):
    first = f"SELECT min(id) FROM messages WHERE {LIVE} GROUP BY {columns}"
    return lambda store: stores.sql(store, f"DELETE FROM messages WHERE {LIVE} AND id NOT IN ({first})")


METHODS = {
    "hermes-dedup repair": repair,
    "GROUP BY payload": group_by(SAME),
    "GROUP BY payload and time": group_by(f"{SAME}, timestamp"),
}


def write(scenario, home, **size):
    """Makes `home`/state.db. Returns the first write of each copy, by id, or None for a replay's rows."""
    home.mkdir(parents=True)
    if scenario.api:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", home / "extras", AIOHTTP]
        installed = subprocess.run(pip, capture_output=True, text=True)
        assert installed.returncode == 0, installed.stderr
    given = json.dumps(scenario._asdict() | size)
    truth = hermes.drive(scenario.release, home, "record.py", given, after=[home / "extras"], timeout=None)
    (home / "truth.json").write_text(json.dumps(truth))
    if scenario.pace:
        speed_up(home / "state.db", scenario.pace)
    stores.sql(home / "state.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    return {int(row_id): first for row_id, first in truth.items()}


def speed_up(store, pace):
    """As on a fast machine, however busy this one is: a new row takes 2 s, and a repeat `pace`."""
    rows = stores.sql(store, f"SELECT id, timestamp, {SAME} FROM messages ORDER BY id")
    clock, seen = rows[0][1], set()
    with stores.connect(store) as connection:
        for row in rows:
            clock += pace if row[2:] in seen else 2
            seen.add(row[2:])
            connection.execute("UPDATE messages SET timestamp = ? WHERE id = ?", (clock, row[0]))


def census(store, first_writes):
    """How many real messages the live rows hold, and how many rows they have beyond that."""
    ids = [row_id for (row_id,) in stores.sql(store, f"SELECT id FROM messages WHERE {LIVE}")]
    messages = {first_writes.get(row_id, row_id) for row_id in ids} - {None}
    return len(messages), len(ids) - len(messages)


def score(store, first_writes, method):
    """The copies removed and the real messages lost, on a copy of the store."""
    with tempfile.TemporaryDirectory() as folder:
        trial = shutil.copyfile(store, Path(folder, "state.db"))
        method(trial)
        (messages, copies), (kept, left) = census(store, first_writes), census(trial, first_writes)
    return copies - left, messages - kept


def print_row(name, about, counts):
    messages, copies, *scores = counts
    results = (
        f"{removed} removed, {lost} lost" for removed, lost in zip(scores[::2], scores[1::2], strict=True)
    )
    print(f"| {name} | {about} | {messages} | {copies} | {' | '.join(results)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chats", type=int, default=8)
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--keep", type=Path, help="write the stores here, and leave them")
    options = parser.parse_args()
    print(f"| Store | Hermes | Messages | Copies | {' | '.join(METHODS)} |\n{'|---' * (4 + len(METHODS))}|")
    groups = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or SCENARIOS:
            scenario, home = SCENARIOS[name], (options.keep or Path(scratch)).resolve() / name
            truth = write(scenario, home, seed=options.seed, chats=options.chats, turns=options.turns)
            store = home / "state.db"
            counts = [
                *census(store, truth),
                *(n for way in METHODS.values() for n in score(store, truth, way)),
            ]
            groups[scenario.group].append(counts)
            print_row(f"`{name}`", f"{scenario.release}, {scenario.about}", counts)
    for group, counts in groups.items():
        print_row(f"**{group}**", f"{len(counts)} of the stores", map(sum, zip(*counts, strict=True)))


if __name__ == "__main__":
    main()
