"""From what the user typed to the files that they mean."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

STORE_NAME = "state.db"

StrPath = str | os.PathLike[str]


def hermes_home() -> Path:
    if configured := os.environ.get("HERMES_HOME", "").strip():
        return expand(configured)
    if sys.platform == "win32" and (local := os.environ.get("LOCALAPPDATA")):
        return Path(local, "hermes")
    return expand("~/.hermes")


def expand(path: StrPath) -> Path:
    """No shell expands `~` in a unit file or an argument list. A file really named so comes first."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path)).absolute()


def store_at(path: StrPath) -> Path:
    place = expand(path)
    return place / STORE_NAME if os.path.isdir(place) else place


def find_stores(paths: Iterable[StrPath]) -> list[Path]:
    """Each store once, in the order given. A path that holds none is kept, so that it gets its error."""
    stores: dict[object, Path] = {}
    for place in [expand(path) for path in paths] or [hermes_home()]:
        found = [store_at(place)]
        if os.path.isdir(place) and (profiles := _profile_stores(place)):
            found = [store for store in found if os.path.lexists(store)] + profiles
        for store in found:
            stores.setdefault(_identity(store), store)
    return list(stores.values())


def _profile_stores(home: Path) -> list[Path]:
    """A profile that we may not look into is kept too: passing over it would hide its damage."""
    profiles = home / "profiles"
    try:
        folders = sorted(folder for folder in profiles.iterdir() if os.path.isdir(folder))
    except PermissionError:
        return [profiles / STORE_NAME] if os.path.isdir(profiles) else []
    except OSError:
        return []
    return [f / STORE_NAME for f in folders if os.path.lexists(f / STORE_NAME) or not os.access(f, os.X_OK)]


def _identity(store: Path) -> object:
    try:
        status = store.stat()
    except OSError:
        return os.path.realpath(store)
    return (status.st_dev, status.st_ino)
