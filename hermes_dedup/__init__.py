"""Find, explain and reversibly merge duplicate messages in Hermes Agent's state.db.

The names in `__all__` are the whole public API. They load on first use, so that `--help` stays
quick and `append_message` needs nothing but the standard library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hermes_dedup.append import append_message
    from hermes_dedup.commands.repair import repair, upgrade
    from hermes_dedup.commands.scan import scan
    from hermes_dedup.errors import DedupError, StoreInUse, StoreMissing
    from hermes_dedup.results import (
        Archive,
        Change,
        Merge,
        RepairResult,
        ScanResult,
        SessionReport,
        Skipped,
    )
    from hermes_dedup.store.access.write import WriteOptions

__version__ = "0.1.0"

__all__ = [
    "Archive",
    "Change",
    "DedupError",
    "Merge",
    "RepairResult",
    "ScanResult",
    "SessionReport",
    "Skipped",
    "StoreInUse",
    "StoreMissing",
    "WriteOptions",
    "append_message",
    "repair",
    "scan",
    "upgrade",
]

_HOMES = {
    "DedupError": "errors",
    "StoreInUse": "errors",
    "StoreMissing": "errors",
    "WriteOptions": "store.access.write",
    "append_message": "append",
    "repair": "commands.repair",
    "scan": "commands.scan",
    "upgrade": "commands.repair",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'results')}"), name)
