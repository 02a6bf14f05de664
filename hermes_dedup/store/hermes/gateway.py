"""Which gateway serves which store: a profile's own, or one that the profiles share."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes_dedup.store.file.holders import is_locked
from hermes_dedup.store.file.locate import STORE_NAME, is_leftover, profile_homes, profile_name, root_home

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)

_LOCK = "gateway.lock"

SharesByDefault = Callable[[Path], bool]  # `Layout.shares_gateway_by_default` of a store, or false if unread


def locks(store: Path) -> Iterator[tuple[Path, Path]]:
    """The lock file of each gateway that could serve this store, with the store's home. Its own is first."""
    for home in sorted({p.parent.resolve() for p in (store, store.resolve()) if p.name == STORE_NAME}):
        root = root_home(home)
        yield from ((other / _LOCK, home) for other in dict.fromkeys((home, root, *profile_homes(root))))


def held_lock(store: Path, by_default: SharesByDefault) -> Path | None:
    """The lock file of the running gateway that serves this store."""
    held = ((lock, home) for lock, home in locks(store) if is_locked(lock))
    return next((lock for lock, home in held if _serves(lock.parent, home, by_default)), None)


def _serves(running: Path, home: Path, by_default: SharesByDefault) -> bool:
    if running == home:
        return True
    if (served := _served_profiles(running)) is not None:
        return profile_name(home) in served
    return running == root_home(home) and not why_left_out(home, by_default)


def why_left_out(profile: Path, by_default: SharesByDefault) -> str | None:
    """None if a gateway that starts in the root home serves this profile too."""
    if is_leftover(profile):
        return "This folder is not a profile."
    if is_locked(profile / _LOCK):
        return "The profile's own gateway is running."
    if os.path.exists(profile / "gateway.parked"):
        return "The profile is parked."
    standalone = _lookup(_config(profile), "gateway", "standalone")  # Hermes reads it from that section alone
    if _SWITCH.get(standalone.strip().lower()) if isinstance(standalone, str) else standalone:
        return "The profile's config sets `gateway.standalone`."
    return None if _shares(root_home(profile), profile, by_default) else "`multiplex_profiles` is not on."


def _shares(root: Path, profile: Path, by_default: SharesByDefault) -> bool:
    """A Hermes that shares by default ignores `false`, but stays apart while a profile has its own service.

    We cannot see services, so where the config does not decide, the gateway's last list does.
    """
    if setting := _multiplex_setting(root):
        return True
    default = by_default(root / STORE_NAME) or by_default(profile / STORE_NAME)
    if setting is False and not default:
        return False
    served = _served_profiles(root)
    return default if served is None else profile.name in served


def _served_profiles(home: Path) -> list[object] | None:
    """As the last gateway in this home listed them. The list outlasts that gateway."""
    served = _lookup(_read(home / "gateway_state.json", json.loads), "served_profiles")
    return served if isinstance(served, list) else None


def _multiplex_setting(home: Path) -> bool | None:
    config, name = _config(home), "multiplex_profiles"
    settings = os.getenv(f"GATEWAY_{name.upper()}"), _lookup(config, name), _lookup(config, "gateway", name)
    words = (str(setting).strip().lower() for setting in settings)
    return next((_SWITCH[word] for word in words if word in _SWITCH), None)


def home_of(store: Path, by_default: SharesByDefault) -> Path:
    """The home in which the gateway runs that serves this store, or would."""
    if lock := held_lock(store, by_default):
        return lock.parent
    root = root_home(home := store.parent)
    return home if home == root or why_left_out(home, by_default) else root


def enables_plugin(home: Path, name: str) -> bool:
    config = _config(home)
    enabled, disabled = (_lookup(config, "plugins", key) for key in ("enabled", "disabled"))
    refused = isinstance(disabled, list) and name in disabled
    return isinstance(enabled, list) and name in enabled and not refused


def _config(home: Path) -> object:
    import yaml

    return _read(home / "config.yaml", yaml.safe_load)


def _read(file: Path, parse: Callable[[bytes], Any]) -> object:
    """None for a file that cannot be read. The parsers fail in many ways, and none may stop a command."""
    with suppress(Exception):
        return parse(file.read_bytes()) if file.is_file() else None
    return None


def _lookup(document: object, *keys: str) -> object:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document
