"""Finding sessions by a prefix of their id, across stores."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_dedup.commands.survey import unknown_session
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.hermes.messages import session_sizes

_EXAMPLES = 3


def match_sessions(path: Path, prefixes: Sequence[str]) -> set[str]:
    wanted = tuple(filter(None, prefixes))
    return {session_id for session_id in read_store(path, session_sizes) if session_id.startswith(wanted)}


def resolve_prefixes(matches: Mapping[Path, set[str]], prefixes: Sequence[str]) -> dict[Path, Sequence[str]]:
    """The stores that hold a wanted session, with its full id. Each prefix must mean exactly one id."""
    where = next(iter(matches)) if len(matches) == 1 else None
    known = set().union(*matches.values())
    chosen = set()
    for prefix in prefixes:
        ids = [prefix] if prefix in known else sorted(i for i in known if prefix and i.startswith(prefix))
        if not ids:
            raise unknown_session(where, prefix)
        if len(ids) > 1:
            cause = f"{len(ids):,} session ids start with {prefix!r}, such as {', '.join(ids[:_EXAMPLES])}."
            raise DedupError(ErrorCode.AMBIGUOUS_SESSION, where, cause, "Give more of the id.")
        chosen.add(ids[0])
    return {path: sorted(ids & chosen) for path, ids in matches.items() if ids & chosen}
