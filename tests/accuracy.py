"""Scores hermes-dedup beside GROUP BY, on stores that real Hermes releases write on the spot.

python -m tests.accuracy [--seed N] [--chats N] [--turns N] [--keep FOLDER] [--random N] [NAME...]
python -m tests.accuracy --score FOLDER

The model is always a mock, and a second writer holds locks. "Stock" means
that nothing of Hermes is changed but that its writes are watched, to record the truth.
The random runs take theirs from a ledger of the sends, and watch nothing.
The exit code is 1 if a repair lost a message, other than to the known limit.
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

import pytest

from hermes_dedup import repair
from tests.support import hermes, ledger, stores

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
    random: bool = False  # few texts, and failures, resends and commands in any order, on three platforms


class Truth(NamedTuple):
    first_writes: dict[int, int | None]  # of each copy, by id, or None for a replay's rows
    sends: list  # the ledger of a random run
    known_limits: list[tuple[int, int]]  # pairs of real rows that docs/duplicates.md says are merged


class Score(NamedTuple):
    removed: int  # copies
    lost: list[int]  # real messages, each by its first row
    known: list[int]  # those lost to the known limit, which are not among `lost`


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
    "0.19-random": Scenario("0.19.0", HEALTHY, "stock gateway, random chats", random=True),
    "0.19-codex": Scenario("0.19.0", FAULTY, "stock gateway, with a stand-in for `codex`", codex=True),
    "0.16-stock": Scenario("0.16.0", FAULTY, "stock gateway", commands=("/retry", "/undo")),
    "0.16-refusals": Scenario("0.16.0", FAULTY, "stock gateway, which refuses some resends", refusals=True),
    "0.16-random": Scenario("0.16.0", FAULTY, "stock gateway, random chats", random=True),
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
    """Makes `home`/state.db. Returns its truth, which is kept beside it."""
    home.mkdir(parents=True)
    if scenario.api:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", home / "extras", AIOHTTP]
        installed = subprocess.run(pip, capture_output=True, text=True)
        assert installed.returncode == 0, installed.stderr
    given = scenario._asdict() | size
    script, result = ("random_chats.py", "sends") if scenario.random else ("record.py", "first_writes")
    printed = hermes.drive(
        scenario.release, home, script, json.dumps(given), after=[home / "extras"], timeout=None
    )
    if scenario.pace:
        speed_up(home / "state.db", scenario.pace)
    stores.sql(home / "state.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    (home / "truth.json").write_text(json.dumps({"scenario": given, result: printed}))
    return read(home)[1]


def read(home):
    """The scenario and the truth of a store that `write` made."""
    kept = json.loads((home / "truth.json").read_text())
    scenario = Scenario(**{key: value for key, value in kept["scenario"].items() if key in Scenario._fields})
    if not scenario.random:
        return scenario, Truth({int(i): first for i, first in kept["first_writes"].items()}, [], [])
    sends = kept["sends"]
    limits = ledger.known_limits(sends) if scenario.release == "0.16.0" else []
    return scenario, Truth(ledger.first_writes(sends), sends, limits)


def speed_up(store, pace):
    """As on a fast machine, however busy this one is: a new row takes 2 s, and a repeat `pace`."""
    rows = stores.sql(store, f"SELECT id, timestamp, {SAME} FROM messages ORDER BY id")
    clock, seen = rows[0][1], set()
    with stores.connect(store) as connection:
        for row in rows:
            clock += pace if row[2:] in seen else 2
            seen.add(row[2:])
            connection.execute("UPDATE messages SET timestamp = ? WHERE id = ?", (clock, row[0]))


def census(store, truth):
    """The real messages that the live rows hold, and how many rows they have beyond that."""
    ids = [row_id for (row_id,) in stores.sql(store, f"SELECT id FROM messages WHERE {LIVE}")]
    messages = {truth.first_writes.get(row_id, row_id) for row_id in ids} - {None}
    return messages, len(ids) - len(messages)


def score(store, truth, method):
    """What the method does to a copy of the store."""
    with tempfile.TemporaryDirectory() as folder:
        trial = shutil.copyfile(store, Path(folder, "state.db"))
        method(trial)
        (messages, copies), (kept, left) = census(store, truth), census(trial, truth)
    lost = messages - kept
    known = {gone for pair in truth.known_limits if not lost.issuperset(pair) for gone in lost & set(pair)}
    return Score(copies - left, sorted(lost - known), sorted(known))


def print_row(name, about, counts):
    messages, copies, *scores = counts
    results = (
        f"{removed} removed, {lost} lost" + (f", and {known} to the known limit" if known else "")
        for removed, lost, known in zip(scores[::3], scores[1::3], scores[2::3], strict=True)
    )
    print(f"| {name} | {about} | {messages} | {copies} | {' | '.join(results)} |", flush=True)


def report(homes):
    """Prints the table, and then each message that a repair lost. Returns how many those are."""
    print(f"| Store | Hermes | Messages | Copies | {' | '.join(METHODS)} |\n{'|---' * (4 + len(METHODS))}|")
    groups, losses = defaultdict(list), []
    for home in homes:
        store, (scenario, truth) = home / "state.db", read(home)
        messages, copies = census(store, truth)
        scores = {way: score(store, truth, way) for way in METHODS.values()}
        counts = [len(messages), copies]
        counts += [n for s in scores.values() for n in (s.removed, len(s.lost), len(s.known))]
        groups[scenario.group].append(counts)
        losses += [(home, row_id, ledger.story(truth.sends, row_id)) for row_id in scores[repair].lost]
        print_row(f"`{home.name}`", f"{scenario.release}, {scenario.about}", counts)
    for group, counts in groups.items():
        print_row(f"**{group}**", f"{len(counts)} of the stores", map(sum, zip(*counts, strict=True)))
    for home, row_id, story in losses:
        print(f"\n{home.name} lost row {row_id}", *story, sep="\n  ")
    return len(losses)


def written(options, folder):
    """Writes the stores that the options ask for, and yields the home of each."""
    names = options.names or [name for name in SCENARIOS if SCENARIOS[name].random or not options.random]
    for seed in range(options.seed, options.seed + (options.random or 1)):
        for name in names:
            home = folder / (f"{name}-{seed}" if SCENARIOS[name].random else name)
            write(SCENARIOS[name], home, seed=seed, chats=options.chats, turns=options.turns)
            yield home


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="\n".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chats", type=int, default=8)
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--random", type=int, metavar="N", help="only the random runs, N seeds from --seed")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write the stores here, and leave them")
    parser.add_argument("--score", type=Path, metavar="FOLDER", help="score kept stores, and run no Hermes")
    options = parser.parse_args()
    for name in options.names:
        if name not in SCENARIOS or (options.random and not SCENARIOS[name].random):
            parser.error(f"there is no {'random ' if options.random else ''}run named {name}")
    if options.score:
        homes = sorted(file.parent for file in options.score.glob("*/truth.json"))
        return bool(report(homes)) if homes else parser.error(f"no stores were kept in {options.score}")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            return bool(report(written(options, (options.keep or Path(scratch)).resolve())))
        except pytest.skip.Exception as no_namespaces:
            parser.error(no_namespaces.msg)


if __name__ == "__main__":
    sys.exit(main())
