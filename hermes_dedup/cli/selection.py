"""Which stores a command works on, given the paths and the profiles that the user named."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hermes_dedup.commands.restore import store_of
from hermes_dedup.store.access.lock import is_late
from hermes_dedup.store.file import locate
from hermes_dedup.store.file.locate import STORE_NAME, StrPath
from hermes_dedup.store.hermes.gateway import would_serve

Finder = Callable[[Sequence[StrPath]], list[Path]]


def places(paths: Sequence[str], profiles: Sequence[str]) -> Sequence[StrPath]:
    return paths or [locate.profile_home(name) / STORE_NAME for name in profiles]


def served(named: Sequence[StrPath]) -> list[Path]:
    """A file that is no home's store has no gateway, and stands for itself."""
    stores = [locate.store_at(place) for place in named or [locate.hermes_home()]]
    groups = (would_serve(store.parent, is_late) if store.name == STORE_NAME else [store] for store in stores)
    return locate.find_stores(store for group in groups for store in group)


def restored_from(backup: str) -> Finder:
    return lambda named: [locate.store_at(named[0]) if named else store_of(backup)]
