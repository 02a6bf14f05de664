"""The Hermes plugin `hermes-dedup`. `hermes-dedup plugin install` copies this folder into a home.

It runs inside Hermes, so it imports only the standard library, patches nothing, and leaves all the
work to the hermes-dedup executable.
"""

import argparse
import json
import logging
import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

NAME = "hermes-dedup"
REPAIRED_BY = "HERMES_DEDUP_UPGRADED_BY"  # in the environment of the run that it starts
# Both are written at install.
COMMAND_FILE = "command.json"  # how to run hermes-dedup
OPTIONS_FILE = "options.json"  # what to add to the repair

_REPAIR = ["repair", "--incremental", "--served", "--missing-ok", "--quiet"]
# Late Hermes allows a plugin 10 s to load, unless its config says less. These are shares of that time.
# The rest is for starting Python and for the last commit.
_LOAD_TIMEOUT = 10.0
_TIME_LIMIT, _TERMINATE_AFTER, _KILL_AFTER = 0.6, 0.8, 0.1
_TIMEOUT_SETTING = re.compile(
    rb"""^[^#\n]*\bload_timeout_seconds["']?\s*:\s*["']?(\d*\.?\d+)""", re.MULTILINE
)
_TAKE_A_VALUE = {
    *("-p", "--profile", "-m", "--model", "--provider", "--reasoning", "-t", "--toolsets", "-s", "--skills"),
    *("-z", "--oneshot", "-r", "--resume", "-c", "--continue", "--usage-file", "--in"),
}
# With these, our process would import Hermes's packages in place of its own.
_IMPORT_SETTINGS = ("PYTHONPATH", "PYTHONHOME", "PYTHONPLATLIBDIR", "PYTHONNOUSERSITE")

_log = logging.getLogger(__name__)


def register(ctx: Any) -> None:
    ctx.register_cli_command("dedup", "Find and merge duplicate messages in state.db", _take_all, _run_cli)
    # Hermes may load its plugins again once it runs.
    if _starts_gateway() and os.environ.get(REPAIRED_BY) != str(os.getpid()):
        os.environ[REPAIRED_BY] = str(os.getpid())
        try:
            _repair()
        except Exception as error:  # no failure of ours may stop Hermes
            _log.warning("hermes-dedup did not run (%s). Run `hermes-dedup plugin install` again.", error)


def _words(name: str) -> list[str]:
    return list(json.loads(Path(__file__).with_name(name).read_bytes()))


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _IMPORT_SETTINGS}


def subcommand(arguments: Sequence[str]) -> list[str]:
    """The words of a `hermes` command line, from its subcommand on."""
    words = list(arguments)
    while words and words[0].startswith("-"):
        if words.pop(0) in _TAKE_A_VALUE and words and not words[0].startswith("-"):
            words.pop(0)
    return words


def _starts_gateway() -> bool:
    """With no service manager, `gateway restart` becomes the gateway itself."""
    as_module = ("-m", "gateway.run") in pairwise(sys.orig_argv[:5])
    if as_module or Path(sys.argv[0]).parts[-2:] == ("gateway", "run.py"):
        return True
    words = subcommand(sys.argv[1:])
    return words[:1] == ["gateway"] and subcommand(words[1:])[:1] in ([], ["run"], ["restart"])


def _allowed_seconds(home: Path) -> float:
    """To Hermes, 0 means no limit."""
    with suppress(OSError):
        config = home / "config.yaml"
        if config.is_file() and (setting := _TIMEOUT_SETTING.search(config.read_bytes())):
            return min(float(setting[1]) or _LOAD_TIMEOUT, _LOAD_TIMEOUT)
    return _LOAD_TIMEOUT


def _repair() -> None:
    home = Path(__file__).absolute().parents[2]
    seconds = _allowed_seconds(home)
    options = [*_words(OPTIONS_FILE), f"--time-limit={seconds * _TIME_LIMIT:g}"]
    process = subprocess.Popen(
        [*_words(COMMAND_FILE), *_REPAIR, *options, str(home)],
        env=_environment(),
        stdin=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # on Windows, Hermes has no console
    )
    for share, stop in ((_TERMINATE_AFTER, process.terminate), (_KILL_AFTER, process.kill)):
        try:
            process.wait(seconds * share)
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
        sys.exit(subprocess.call([*_words(COMMAND_FILE), *words], env=_environment()))
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot run hermes-dedup ({error}). Install it, and run `hermes-dedup plugin install`.")
