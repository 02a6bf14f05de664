"""`plugin install` and `plugin remove`: the plugin's folder in one home. Hermes's config is never edited."""

import json
import os
import shutil
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.plugin import COMMAND_FILE
from hermes_dedup.results import PluginResult
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.ownership import inherit, make_folder, opened

NAME = "hermes-dedup"


def install(home: Path) -> PluginResult:
    source = files("hermes_dedup.plugin")
    contents = {COMMAND_FILE: json.dumps(_own_command()).encode()}
    contents |= {name: (source / name).read_bytes() for name in ("__init__.py", "plugin.yaml")}
    with explained(home):
        folder = _folder(home)
        make_folder(folder, home, home)
        for name, content in contents.items():
            (folder / name).unlink(missing_ok=True)
            with opened(folder / name, os.O_CREAT | os.O_EXCL | os.O_WRONLY) as descriptor:
                inherit(descriptor, home.stat(), 0o644)
                os.write(descriptor, content)
    return PluginResult(path=folder, installed=True, changed=True)


def remove(home: Path) -> PluginResult:
    with explained(home):
        folder = _folder(home)
        if there := folder.exists():
            shutil.rmtree(folder)
    return PluginResult(path=folder, installed=False, changed=there)


def _folder(home: Path) -> Path:
    if not home.is_dir():
        hint = "Start Hermes once, or name its home folder."
        raise StoreMissing(ErrorCode.MISSING, home, "There is no Hermes home here.", hint)
    folder = home / "plugins" / NAME
    if folder.is_symlink() or (any(folder.glob("*")) and not (folder / COMMAND_FILE).exists()):
        cause = "Something that hermes-dedup did not install is in its place."
        raise DedupError(ErrorCode.UNSUPPORTED, folder, cause, "Move it away, and run again.")
    return folder


def _own_command() -> list[str]:
    """By its full path, since a service has a PATH of its own."""
    script = shutil.which(NAME, path=sysconfig.get_path("scripts"))
    return [script] if script else [sys.executable, "-P", "-m", "hermes_dedup"]
