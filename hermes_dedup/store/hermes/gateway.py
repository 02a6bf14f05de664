"""Which gateway serves which store. Each profile once had its own; since 0.19 one can serve them all."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from hermes_dedup.store.file.holders import is_locked
from hermes_dedup.store.file.locate import STORE_NAME, profile_homes, profile_name, root_home

_FIRST_LATE_SCHEMA = 23  # from here on, one gateway for all profiles is the rule
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)

SchemaOf = Callable[[Path], int]  # a store's schema version, or 0 if that cannot be read


def held_locks(store: Path, schema_of: SchemaOf) -> Iterator[Path]:
    """The lock file of each running gateway that serves this store."""
    for home in sorted(
        {path.parent.resolve() for path in (store, store.resolve()) if path.name == STORE_NAME}
    ):
        root = root_home(home)
        for other in dict.fromkeys((home, root, *profile_homes(root))):
            lock = other / "gateway.lock"
            if is_locked(lock) and (other == home or _also_serves(other, home, schema_of)):
                yield lock


def _also_serves(gateway: Path, home: Path, schema_of: SchemaOf) -> bool:
    try:
        return (
            profile_name(home) in json.loads((gateway / "gateway_state.json").read_bytes())["served_profiles"]
        )
    except (OSError, ValueError, KeyError, TypeError):
        return gateway == root_home(home) and (_is_late(gateway, schema_of) or _is_late(home, schema_of))


def would_serve(home: Path, schema_of: SchemaOf) -> list[Path]:
    """The stores of the gateway that is about to start in this home."""
    others = (
        [other for other in profile_homes(home) if _joins(other)] if _multiplexes(home, schema_of) else []
    )
    return [home / STORE_NAME, *(other / STORE_NAME for other in others if (other / STORE_NAME).exists())]


def _multiplexes(home: Path, schema_of: SchemaOf) -> bool:
    for setting in (os.environ.get("GATEWAY_MULTIPLEX_PROFILES"), _setting(home, "multiplex_profiles")):
        if (word := str(setting).strip().lower()) in _SWITCH:
            return _SWITCH[word]
    return _is_late(home, schema_of)


def _joins(home: Path) -> bool:
    return not (home / "gateway.parked").exists() and _setting(home, "standalone") is not True


def _setting(home: Path, name: str) -> object:
    """From the top of the config, or from its `gateway` section."""
    import yaml

    try:
        config = yaml.safe_load((home / "config.yaml").read_bytes())
        return config.get("gateway", {}).get(name) if config.get(name) is None else config[name]
    except (OSError, AttributeError, ValueError, yaml.YAMLError):
        return None


def _is_late(home: Path, schema_of: SchemaOf) -> bool:
    return schema_of(home / STORE_NAME) >= _FIRST_LATE_SCHEMA
