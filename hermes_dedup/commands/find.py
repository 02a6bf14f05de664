"""Finding the sessions that a user names, across stores."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_dedup.commands.survey import unknown_session
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.hermes import chats, messages
from hermes_dedup.store.hermes.layout import Store

_EXAMPLES = 3

Titles = dict[str, str]  # of the sessions that have messages, by id; empty where there is none


def list_sessions(path: Path, patience: float) -> Titles:
    def read(store: Store) -> Titles:
        titles = chats.titles(store)
        return {session_id: titles.get(session_id, "") for session_id in messages.session_sizes(store)}

    return read_store(path, read, patience=patience)


def resolve(stores: Mapping[Path, Titles], names: Sequence[str]) -> dict[Path, Sequence[str]]:
    """The stores that hold a wanted session, with its full id. Each name must mean exactly one id."""
    where = next(iter(stores)) if len(stores) == 1 else None
    known = [session for titles in stores.values() for session in titles.items()]
    chosen = {_only_match(name, known, where) for name in names}
    return {path: sorted(chosen & ids.keys()) for path, ids in stores.items() if chosen & ids.keys()}


def _only_match(name: str, known: Sequence[tuple[str, str]], where: Path | None) -> str:
    title = name.strip().casefold()
    readings = (
        {i for i, _ in known if i == name},
        {i for i, own in known if i.startswith(name) or own.strip().casefold() == title},
        {i for i, _ in known if name in i},
    )
    if not title or not any(readings):
        raise unknown_session(where, name)
    ids = sorted(next(filter(None, readings)))
    if len(ids) > 1:  # the name is not repeated, since it may be a title
        cause = f"{len(ids):,} sessions match, such as {', '.join(ids[:_EXAMPLES])}."
        raise DedupError(
            ErrorCode.AMBIGUOUS_SESSION, where, cause, "Give one of the ids, or name a profile with -p."
        )
    return ids[0]
