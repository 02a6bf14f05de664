"""From what the user typed to the files that they mean."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hermes_dedup.errors import ErrorCode, StoreMissing

STORE_NAME = "state.db"
PROFILES = "profiles"
DEFAULT_PROFILE = "default"

StrPath = str | os.PathLike[str]


def configured_path(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    return expand(os.path.expandvars(value)) if value else None


def hermes_home() -> Path:
    return configured_path("HERMES_HOME") or usual_home()


def usual_home() -> Path:
    suffix = os.environ.get("HERMES_DATA_DIR_SUFFIX", "")
    if sys.platform == "win32":
        return (configured_path("LOCALAPPDATA") or expand("~/AppData/Local")) / f"hermes{suffix}"
    return expand(f"~/.hermes{suffix}")


def sudo_hint(home: Path) -> str:
    """Under sudo the home is root's, which is rarely the one that is meant."""
    user = os.environ.get("SUDO_USER", "root")
    theirs = Path(os.path.expanduser(f"~{user}"), ".hermes")
    if home in (hermes_home(), root_home(hermes_home())) and home != theirs and os.path.isdir(theirs):
        return f"Under sudo, that is root's home. For the Hermes of {user}, pass {theirs}."
    return ""


def is_home(folder: Path) -> bool:
    """Hermes has run here, which a folder that only holds a store does not show."""
    return any(os.path.lexists(folder / name) for name in ("config.yaml", ".env", "SOUL.md", "sessions"))


def is_leftover(folder: Path) -> bool:
    """A gateway can leave a folder `profiles/default`. It is no profile: that name means the root home."""
    return folder.parts[-2:] == (PROFILES, DEFAULT_PROFILE)


def root_home(home: Path) -> Path:
    """The home of the default profile, which holds the others."""
    return home.parent.parent if home.parent.name == PROFILES and not is_leftover(home) else home


def profile_name(home: Path) -> str:
    return home.name if home.parent.name == PROFILES else DEFAULT_PROFILE


def profile_homes(root: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(f for f in (root / PROFILES).iterdir() if os.path.isdir(f) and f.name[0] != ".")
    return []


def profile_home(name: str) -> Path:
    """As Hermes's own `-p NAME` finds it."""
    root = root_home(hermes_home())
    homes = {DEFAULT_PROFILE: root} | {f.name: f for f in profile_homes(root) if not is_leftover(f)}
    if not (home := homes.get(name) or homes.get(name.strip().lower())):
        hint = sudo_hint(root) or f"Its profiles are: {', '.join(homes)}."
        raise StoreMissing(ErrorCode.MISSING, root, f"This home has no profile {name!r}.", hint)
    return home


def find_homes(paths: Iterable[StrPath] = ()) -> list[Path]:
    """Each home, and then its profiles, whether or not they have a store yet."""
    homes = []
    for place in [expand(path) for path in paths] or [hermes_home()]:
        if place.name == STORE_NAME:
            homes.append(place.parent)
        else:
            homes += profile_homes(place.parent) if place.name == PROFILES else [place, *profile_homes(place)]
    return list(dict.fromkeys(homes))


def expand(path: StrPath) -> Path:
    """No shell expands `~` in a unit file or an argument list. A file really named so comes first."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path)).absolute()


def store_at(path: StrPath) -> Path:
    place = expand(path)
    return place / STORE_NAME if os.path.isdir(place) else place


def find_stores(paths: Iterable[StrPath] = ()) -> list[Path]:
    """Each store once, in the order given. A path that holds none is kept, so that it gets its error."""
    if isinstance(paths, str):
        raise TypeError("find_stores takes a collection of paths, not one string")
    stores: dict[object, Path] = {}
    for place in [expand(path) for path in paths] or [hermes_home()]:
        found = [store_at(place)]
        if profiles := profile_stores(place.parent if place.name == PROFILES else place):
            found = [store for store in found if os.path.lexists(store)] + profiles
        for store in found:
            stores.setdefault(_identity(store), store)
    return list(stores.values())


def profile_stores(home: Path) -> list[Path]:
    """A profile that we may not look into is kept too: passing over it would hide its damage."""
    profiles = home / PROFILES
    if os.path.isdir(profiles) and not os.access(profiles, os.R_OK):
        return [profiles / STORE_NAME]
    folders = profile_homes(home)
    return [f / STORE_NAME for f in folders if os.path.lexists(f / STORE_NAME) or not os.access(f, os.X_OK)]


def _identity(store: Path) -> object:
    try:
        status = store.stat()
    except OSError:
        return os.path.realpath(store)
    return (status.st_dev, status.st_ino)
