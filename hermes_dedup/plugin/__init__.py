"""The Hermes plugin `hermes-dedup`. `hermes-dedup plugin install` copies this folder into a home.

It runs inside Hermes, so it imports only the standard library, patches nothing, and leaves all the
work to the hermes-dedup executable.
"""

import argparse
import json
import logging
import os
import signal
import subprocess
import sys
from itertools import dropwhile
from pathlib import Path
from typing import Any

COMMAND_FILE = "command.json"  # how to run hermes-dedup; written at install

# Late Hermes allows a plugin 10 s to load. The rest of that is for starting Python and rolling back.
_TIME_LIMIT, _TERMINATE_AFTER, _KILL_AFTER = 6, 8, 1
_UPGRADE = f"upgrade --served --missing-ok --quiet --keep-backups 3 --time-limit {_TIME_LIMIT}".split()
_UPGRADED_BY = "HERMES_DEDUP_UPGRADED_BY"

_log = logging.getLogger(__name__)


def register(ctx: Any) -> None:
    ctx.register_cli_command("dedup", "Find and merge duplicate messages in state.db", _take_all, _run_cli)
    # Hermes may load its plugins again once it runs.
    if _starts_gateway(sys.argv[1:]) and os.environ.get(_UPGRADED_BY) != str(os.getpid()):
        os.environ[_UPGRADED_BY] = str(os.getpid())
        try:
            _upgrade()
        except Exception as error:  # no failure of ours may stop Hermes
            _log.warning("hermes-dedup did not run (%s). Run `hermes-dedup plugin install` again.", error)


def _command() -> list[str]:
    return list(json.loads(Path(__file__).with_name(COMMAND_FILE).read_bytes()))


def _starts_gateway(arguments: list[str]) -> bool:
    words = list(dropwhile(lambda word: word.startswith("--"), arguments))
    return words[:1] == ["gateway"] and next((w for w in words[1:] if w[:1] != "-"), "run") == "run"


def _upgrade() -> None:
    home = Path(__file__).absolute().parents[2]
    process = subprocess.Popen([*_command(), *_UPGRADE, str(home)], stdin=subprocess.DEVNULL)
    for patience, stop in ((_TERMINATE_AFTER, process.terminate), (_KILL_AFTER, process.kill)):
        try:
            process.wait(patience)
        except subprocess.TimeoutExpired:
            stop()
    if process.returncode != 0:
        _log.warning("hermes-dedup did not finish every store. `hermes dedup status` says why.")


def _take_all(parser: argparse.ArgumentParser) -> None:
    parser.prefix_chars = "\0"  # so that --help and the other options are not argparse's
    parser.add_argument("words", nargs="*")


def _typed(arguments: list[str]) -> list[str] | None:
    """The words around `dedup`, as they were typed. Hermes takes -p out in each of its spellings, and
    without it, `-p default` would mean every profile."""
    profiles: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "dedup":
            return [*profiles, *words]
        if word in ("-p", "--profile"):
            profiles += [word, next(words, "")]
        elif word.startswith("--profile="):
            profiles.append(word)
    return None


def _run_cli(arguments: argparse.Namespace) -> None:
    words = _typed(sys.orig_argv[1:]) or arguments.words
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the child too, which rolls back
    try:
        sys.exit(subprocess.call([*_command(), *words]))
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot run hermes-dedup ({error}). Install it, and run `hermes-dedup plugin install`.")
