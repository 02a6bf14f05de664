"""Commands to paste. Each `hermes` command is built here: without its profile, it would reach another's."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_dedup import plugin
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.store.file.locate import STORE_NAME, profile_name, root_home, usual_home
from hermes_dedup.store.hermes.gateway import enables_plugin, home_of
from hermes_dedup.store.readonly import glance, shares_by_default


def pasteable(*words: object) -> str:
    """For this system's shell."""
    return " ".join(map(_for_windows if sys.platform == "win32" else shlex.quote, map(str, words)))


def _for_windows(word: str) -> str:
    """Both cmd and PowerShell take double quotes. The space makes the library add them."""
    return word if re.fullmatch(r"[\w:./\\=+-]+", word) else '"' + subprocess.list2cmdline([f" {word}"])[2:]


def hermes(home: Path, *words: object) -> str:
    """`-p default` matters too, after `hermes profile use`."""
    command, root = pasteable("hermes", "-p", profile_name(home), *words), root_home(home)
    if os.path.realpath(root) == os.path.realpath(usual_home()):
        return command
    if sys.platform == "win32":
        return "$env:HERMES_HOME='" + str(root).replace("'", "''") + f"'; {command}"
    return f"HERMES_HOME={pasteable(root)} {command}"


def gateway_command(store: Path, verb: str) -> str | None:
    """For the gateway that serves this store. No Hermes uses a file of another name."""
    return hermes(home_of(store, shares_by_default), "gateway", verb) if store.name == STORE_NAME else None


def restart(store: Path) -> str:
    how = f", with `{command}`" if (command := gateway_command(store, "restart")) else ""
    return (
        f"Restart Hermes now{how}. It started while the store was locked, and may store no messages until "
        "it is restarted."
    )


def while_stopped(*stores: Path) -> str:
    stops, starts = (
        " and ".join(
            f"`{command}`"
            for command in dict.fromkeys(gateway_command(store, verb) for store in stores)
            if command
        )
        for verb in ("stop", "start")
    )
    if not stops:
        return "Close the programs that have it open first."
    return f"Close any CLI, TUI or dashboard, and run {stops} first, and {starts} afterwards."


@contextmanager
def advising(store: Path) -> Iterator[None]:
    """Completes the hint of an error about this store. Use it while we have no connection to that."""
    try:
        yield
    except DedupError as error:
        if error.path == str(store) and store.name == STORE_NAME:
            if error.code == ErrorCode.IN_USE:
                error.hint = f"{while_stopped(store)} {_at_the_start(store)}"
            elif error.code == ErrorCode.DAMAGED:
                error.hint += _salvage(store)
        raise


def _at_the_start(store: Path) -> str:
    home = home_of(store, shares_by_default)
    if enables_plugin(home, plugin.NAME) and os.path.isdir(home / "plugins" / plugin.NAME):
        return f"Or let the plugin repair it: `{hermes(home, 'gateway', 'restart')}`."
    return "Or let the gateway repair it as it starts: `hermes-dedup plugin install`."


def _salvage(store: Path) -> str:
    has_it = glance(store, lambda opened: opened.layout.has_storage_commands)
    words = "sessions", "recover", "--source", store, "--output", store.with_name("recovered.db")
    condition = "" if has_it else ", with a Hermes after 0.19,"
    return "" if has_it is False else f" Or{condition} run `{hermes(store.parent, *words)}`."
