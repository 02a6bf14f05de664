"""Find, explain and reversibly merge duplicate messages in Hermes Agent's state.db.

The public API is what api.py imports. It loads on first use, so that `--help` stays quick.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_dedup.api import *  # noqa: F403

__version__ = "0.5.0"


def __getattr__(name: str) -> object:
    if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
        api = vars(import_module(f"{__name__}.api"))
        if name == "__all__":
            return [public for public in api if not public.startswith("_")]
        if name in api:
            return api[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
