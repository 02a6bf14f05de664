"""Scores hermes-dedup beside GROUP BY, on stores that real Hermes gateways write on the spot.

python -m tests.accuracy [--seed N] [--chats N] [--turns N] [--keep FOLDER] [NAME...]
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from hermes_dedup import repair
from tests.support import hermes, stores


class Scenario(NamedTuple):
    release: str
    commands: tuple[str, ...] = ()  # what the people also send
    replay: str | None = None  # the history that a faulty flush stores again: from "memory" or "file"
    times_in_text: bool = False


SCENARIOS = {
    "0.19-healthy": Scenario("0.19.0", ("/retry", "/undo", "/branch", "/compress")),
    "0.16-stock": Scenario("0.16.0", ("/retry", "/undo")),
    "0.19-gateway-replay": Scenario("0.19.0", replay="memory"),
    "0.19-gateway-replay-with-times": Scenario("0.19.0", replay="memory", times_in_text=True),
    "0.19-resume-replay": Scenario("0.19.0", replay="file"),
    "0.16-replay": Scenario("0.16.0", replay="memory"),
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
    recorder = Path(hermes.__file__).with_name("record.py")
    program = [sys.executable, "-S", "-P", recorder, json.dumps(scenario._asdict() | size)]
    environment = hermes.environment(scenario.release, home, gateway=True)
    done = subprocess.run(program, env=environment, cwd=home, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    truth = done.stdout.splitlines()[-1]
    (home / "truth.json").write_text(truth)
    stores.sql(home / "state.db", "PRAGMA wal_checkpoint(TRUNCATE)")
    return {int(row_id): first for row_id, first in json.loads(truth).items()}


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--chats", type=int, default=8)
    parser.add_argument("--turns", type=int, default=12)
    parser.add_argument("--keep", type=Path, help="write the stores here, and leave them")
    options = parser.parse_args()
    print(f"| Store | Messages | Copies | {' | '.join(METHODS)} |\n{'|---' * (3 + len(METHODS))}|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or SCENARIOS:
            home = (options.keep or Path(scratch)).resolve() / name
            truth = write(SCENARIOS[name], home, seed=options.seed, chats=options.chats, turns=options.turns)
            store = home / "state.db"
            scores = ("{} removed, {} lost".format(*score(store, truth, way)) for way in METHODS.values())
            cells = (f"`{name}`", *census(store, truth), *scores)
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
