"""`plugin install` and `plugin remove`: the plugin's folder in one home. Hermes's config is never edited."""

import json
import os
import re
import shutil
import sys
import sysconfig
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.plugin import COMMAND_FILE, NAME, OPTIONS_FILE
from hermes_dedup.results import PluginResult, PluginState
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import root_home, sudo_hint
from hermes_dedup.store.file.ownership import inherit, make_folder, opened
from hermes_dedup.store.hermes.gateway import enables_plugin

_UV_CACHE = re.compile(r"(archive|environments|builds)-v\d+")  # the folders in which uv keeps environments


def install(home: Path, *, reclaim: bool | None = None) -> PluginResult:
    """By default it keeps the options that it had here, or takes those that it has in the root home."""
    choices = reclaim, reclaims(home), reclaims(root_home(home))
    reclaim = next((choice for choice in choices if choice is not None), False)
    settings = {COMMAND_FILE: _own_command(), OPTIONS_FILE: ["--reclaim"] if reclaim else []}
    contents = {name: json.dumps(words).encode() for name, words in settings.items()} | _sources()
    with explained(home):
        folder = _folder(home)
        make_folder(folder, home, home)
        for name, content in contents.items():
            (folder / name).unlink(missing_ok=True)
            with opened(folder / name, os.O_CREAT | os.O_EXCL | os.O_WRONLY) as descriptor:
                inherit(descriptor, home.stat(), 0o644)
                os.write(descriptor, content)
    return PluginResult(path=folder, installed=True, changed=True, reclaim=reclaim)


def remove(home: Path) -> PluginResult:
    with explained(home):
        folder = _folder(home)
        if there := folder.exists():
            shutil.rmtree(folder)
    return PluginResult(path=folder, installed=False, changed=there)


def reclaims(home: Path) -> bool | None:
    """None if it has no options here."""
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return "--reclaim" in json.loads((home / "plugins" / NAME / OPTIONS_FILE).read_bytes())
    return None


def state(home: Path) -> PluginState:
    folder = home / "plugins" / NAME
    if not os.path.isfile(folder / COMMAND_FILE):
        return PluginState.NOT_INSTALLED
    try:
        runs = shutil.which(json.loads((folder / COMMAND_FILE).read_bytes())[0])
        current = all((folder / name).read_bytes() == content for name, content in _sources().items())
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return PluginState.BROKEN
    if not runs or (current and reclaims(home) is None):
        return PluginState.BROKEN
    if not enables_plugin(home, NAME):
        return PluginState.NOT_ENABLED
    return PluginState.READY if current else PluginState.OUTDATED


def _sources() -> dict[str, bytes]:
    return {
        name: (files("hermes_dedup.plugin") / name).read_bytes() for name in ("__init__.py", "plugin.yaml")
    }


def _folder(home: Path) -> Path:
    if not home.is_dir():
        hint = sudo_hint(home) or "Start Hermes once, or name its home folder."
        raise StoreMissing(ErrorCode.MISSING, home, "There is no Hermes home here.", hint)
    folder = home / "plugins" / NAME
    if folder.is_symlink() or (any(folder.glob("*")) and not (folder / COMMAND_FILE).exists()):
        cause = "Something that hermes-dedup did not install is in its place."
        raise DedupError(ErrorCode.UNSUPPORTED, folder, cause, "Move it away, and run again.")
    return folder


def _own_command() -> list[str]:
    """By its full path, since a service has a PATH of its own."""
    if any(_UV_CACHE.fullmatch(folder.name) for folder in Path(sys.prefix).parents):
        cause = "uvx runs hermes-dedup from uv's cache, and the plugin would break when that is pruned."
        hint = "Install it with `uv tool install`, and run this command from there."
        raise DedupError(ErrorCode.UNSUPPORTED, None, cause, hint)
    script = shutil.which(NAME, path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "hermes_dedup"]
