"""Which gateway serves which store. Each profile once had its own; since 0.19 one can serve them all."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hermes_dedup.store.file.holders import is_locked
from hermes_dedup.store.file.locate import STORE_NAME, profile_homes, profile_name, root_home

_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)

IsLate = Callable[[Path], bool]  # of a store; false if it cannot be read


def locks(store: Path) -> Iterator[tuple[Path, Path]]:
    """The lock file of each gateway that could serve this store, with the store's home."""
    for home in sorted({p.parent.resolve() for p in (store, store.resolve()) if p.name == STORE_NAME}):
        root = root_home(home)
        yield from (
            (other / "gateway.lock", home) for other in dict.fromkeys((home, root, *profile_homes(root)))
        )


def held_locks(store: Path, is_late: IsLate) -> Iterator[Path]:
    """The lock file of each running gateway that serves this store."""
    for lock, home in locks(store):
        if is_locked(lock) and (lock.parent == home or _also_serves(lock.parent, home, is_late)):
            yield lock


def _also_serves(gateway: Path, home: Path, is_late: IsLate) -> bool:
    served = _lookup(_read(gateway / "gateway_state.json", json.loads), "served_profiles")
    if isinstance(served, list):
        return profile_name(home) in served
    return gateway == root_home(home) and (is_late(gateway / STORE_NAME) or is_late(home / STORE_NAME))


def would_serve(home: Path, is_late: IsLate) -> list[Path]:
    """The stores of the gateway that is about to start in this home."""
    others = [other / STORE_NAME for other in profile_homes(home) if (other / STORE_NAME).exists()]
    if others and (is_late(home / STORE_NAME) or _multiplexes(home)):  # late Hermes has no opt-out
        return [home / STORE_NAME, *(store for store in others if _joins(store.parent))]
    return [home / STORE_NAME]


def _multiplexes(home: Path) -> bool:
    config, name = _config(home), "multiplex_profiles"
    settings = (
        os.environ.get(f"GATEWAY_{name.upper()}"),
        _lookup(config, name),
        _lookup(config, "gateway", name),
    )
    words = (str(setting).strip().lower() for setting in settings)
    return next((_SWITCH[word] for word in words if word in _SWITCH), False)


def _joins(home: Path) -> bool:
    """Hermes reads `standalone` from the `gateway` section alone, and a word in it as a switch."""
    setting = _lookup(_config(home), "gateway", "standalone")
    standalone = _SWITCH.get(setting.strip().lower()) if isinstance(setting, str) else setting
    return not (standalone or (home / "gateway.parked").exists())


def home_of(store: Path, is_late: IsLate) -> Path:
    """The home in which the gateway runs that serves this store, or would."""
    if lock := next(held_locks(store, is_late), None):
        return lock.parent
    root = root_home(store.parent)
    return root if store in would_serve(root, is_late) else store.parent


def enables_plugin(home: Path, name: str) -> bool:
    config = _config(home)
    enabled, disabled = (_lookup(config, "plugins", key) for key in ("enabled", "disabled"))
    return (
        isinstance(enabled, list)
        and name in enabled
        and not (isinstance(disabled, list) and name in disabled)
    )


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
