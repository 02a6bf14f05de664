"""Which stores and sessions a command works on, given what the user named."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import click

from hermes_dedup.cli.reports.words import ago, count
from hermes_dedup.cli.terminal import Terminal, can_ask
from hermes_dedup.commands.restore import store_of
from hermes_dedup.commands.undo import last_command, only_put_back
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.planning.batches import unknown_session, unseen
from hermes_dedup.store.file import locate
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, profile_stores
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.gateway import why_left_out
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import history, journal
from hermes_dedup.store.ledger.seen import Seen
from hermes_dedup.store.readonly import glance, read_store, shares_by_default

Finder = Callable[[Sequence[StrPath]], list[Path]]
Wanted = Mapping[Path, Sequence[str]]  # each store with its sessions, or with none for all
_EXAMPLES = 3
Titles = dict[str, str]  # of the sessions that have messages, by id; empty where there is none


def places(paths: Sequence[str], profiles: Sequence[str]) -> Sequence[StrPath]:
    return paths or [locate.profile_home(name) / STORE_NAME for name in profiles]


def served(named: Sequence[StrPath]) -> tuple[list[Path], dict[Path, str]]:
    """The stores that the gateways of these homes serve, and why they leave out the others."""
    own = [locate.store_at(place) for place in named or [locate.hermes_home()]]
    profiles = [other for store in own if store.name == STORE_NAME for other in profile_stores(store.parent)]
    reasons = {store: why_left_out(store.parent, shares_by_default) for store in profiles if store not in own}
    left_out = {store: reason for store, reason in reasons.items() if reason}
    return locate.find_stores(store for store in (*own, *profiles) if store not in left_out), left_out


def restored_from(backup: str) -> Finder:
    return lambda named: [locate.store_at(named[0]) if named else store_of(backup)]


def only_one(find: Finder, reason: str) -> Finder:
    def find_one(named: Sequence[StrPath]) -> list[Path]:
        if len(stores := find(named)) > 1:
            raise click.UsageError(f"{reason} Name one store, with -p or by its path.")
        return stores

    return find_one


def having(found: Callable[[Store], object], named: Sequence[StrPath]) -> list[Path]:
    """The stores in which something may be found; or the first, to say that it is not."""
    stores = locate.find_stores(named)
    likely = [path for path in stores if glance(path, lambda store: bool(found(store))) is not False]
    return likely or stores[:1]


def with_run(run_id: int) -> Finder:
    has_it = partial(having, lambda store: any(run.id == run_id for run in history.runs(store)))
    return only_one(has_it, "Each store numbers its own runs.")


def with_removed(ids: Sequence[int]) -> Finder:
    has_them = partial(having, lambda store: all(journal.session_of(store, row_id) for row_id in ids))
    return only_one(has_them, "Each store numbers its own rows.")


def of_last_command(wanted: Wanted, *, ask: bool) -> Wanted:
    """The stores in which the latest command made a run, and those that have an error to tell."""
    if len(wanted) < 2:
        return wanted
    runs = last_command(wanted, sessions=[name for names in wanted.values() for name in names] or None)
    runs = {path: run for path, run in runs.items() if not only_put_back(run)} or runs
    if ask and len(runs) > 1 and can_ask():
        out = Terminal()
        out.say(f"The last command made a run in each of {len(runs)} stores:", "bold")
        for path, run in runs.items():
            out.line(
                f"  {path}: run {run.id} ({run.command}, {ago(run.started_at)}, {count(run.standing, 'row')})"
            )
        if not click.confirm("Undo them all?"):
            out.say("Nothing was changed. Name one store with -p, and one run with --run.")
            raise click.Abort
    chosen = {path: wanted[path] for path in wanted if path in runs or not glance(path, bool)}
    return chosen or wanted


def backlog(path: Path, *, archived: bool) -> int:
    """The rows that an incremental run has to read."""
    unread = glance(path, lambda store: unseen(store, Seen(store), archived=archived)) or {}
    return sum(extent.rows for extent in unread.values())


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
