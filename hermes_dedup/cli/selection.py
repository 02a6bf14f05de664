"""Which stores and sessions a command works on, given what the user named."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import click

from hermes_dedup.cli.reports.words import ago, count
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.commands.restore import store_of
from hermes_dedup.commands.undo import list_runs
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.plan import unknown_session
from hermes_dedup.store.access.lock import is_late
from hermes_dedup.store.access.readonly import glance, read_store
from hermes_dedup.store.file import locate
from hermes_dedup.store.file.locate import STORE_NAME, StrPath
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.gateway import would_serve
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal
from hermes_dedup.store.ledger.backlog import unseen

Finder = Callable[[Sequence[StrPath]], list[Path]]
_EXAMPLES = 3
Titles = dict[str, str]  # of the sessions that have messages, by id; empty where there is none


def places(paths: Sequence[str], profiles: Sequence[str]) -> Sequence[StrPath]:
    return paths or [locate.profile_home(name) / STORE_NAME for name in profiles]


def served(named: Sequence[StrPath]) -> list[Path]:
    """A file that is no home's store has no gateway, and stands for itself."""
    stores = [locate.store_at(place) for place in named or [locate.hermes_home()]]
    groups = (would_serve(store.parent, is_late) if store.name == STORE_NAME else [store] for store in stores)
    return locate.find_stores(store for group in groups for store in group)


def restored_from(backup: str) -> Finder:
    return lambda named: [locate.store_at(named[0]) if named else store_of(backup)]


def only_one(find: Finder, reason: str) -> Finder:
    def find_one(named: Sequence[StrPath]) -> list[Path]:
        if len(stores := find(named)) > 1:
            raise click.UsageError(f"{reason} Name one store, with -p or by its path.")
        return stores

    return find_one


def with_run(run_id: int, named: Sequence[StrPath]) -> list[Path]:
    """The stores that may have a run of that number; or the first, to say that it has none."""

    def may_have_it(path: Path) -> bool:
        runs = glance(path, journal.runs)
        return runs is None or any(run.id == run_id for run in runs)

    stores = locate.find_stores(named)
    return [store for store in stores if may_have_it(store)] or stores[:1]


def confirm_undo(wanted: Mapping[Path, Sequence[str]]) -> None:
    """On a terminal, ask before a run is undone in more than one store."""
    out = Terminal()
    if len(wanted) < 2 or not (out.interactive and sys.stdin and sys.stdin.isatty()):
        return
    latest: dict[Path, int] = {}
    for path, named in wanted.items():
        for run_id, merged in (glance(path, journal.standing) or {}).items():
            if not named or set(named).intersection(merged):
                latest.setdefault(path, run_id)
    if len(latest) > 1:
        out.say(f"This would undo a run in each of {len(latest)} stores:", "bold")
        for path, run_id in latest.items():
            run = next(run for run in list_runs(path).runs if run.id == run_id)
            out.line(
                f"  {path}: run {run.id} ({run.command}, {ago(run.started_at)}, {count(run.removed, 'row')})"
            )
        if not click.confirm("Undo them all?"):
            out.say("Nothing was changed. Name one store with -p, and one run with --run.")
            raise click.Abort


def backlog(path: Path, *, archived: bool) -> int:
    """The rows that an incremental run has to read."""
    return sum(extent.rows for extent in (glance(path, partial(unseen, archived=archived)) or {}).values())


def list_sessions(path: Path, patience: float) -> Titles:
    def read(store: Store) -> Titles:
        titles = sessions.titles(store)
        return {session_id: titles.get(session_id, "") for session_id in messages.extents(store)}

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
