"""`restore`: put one of our backups in the place of its store."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.results import Change, Progress, RestoreResult, no_progress
from hermes_dedup.store.access import backup as backups
from hermes_dedup.store.access import write
from hermes_dedup.store.access.deadline import Deadline
from hermes_dedup.store.access.exclusive import lock_store
from hermes_dedup.store.access.health import require_sound
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.access.replace import UNOPENABLE, overwrite, recreate
from hermes_dedup.store.access.usage import other_users
from hermes_dedup.store.access.write import WriteOptions
from hermes_dedup.store.file.failures import explained
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, expand, find_stores, store_at
from hermes_dedup.store.hermes import chats, messages
from hermes_dedup.store.hermes.layout import Store

_UNREADABLE = (*UNOPENABLE, ErrorCode.NOT_HERMES, ErrorCode.HOT_JOURNAL)


class _Present(NamedTuple):
    rows: int
    newer: int
    related: bool  # it has a session in common with the backup


def _existing(backup: StrPath) -> Path:
    if not (source := expand(backup)).exists():
        hint = (
            "Give its path. Backups are in `backups/` beside the store, and `undo --list` names each run's."
        )
        raise StoreMissing(ErrorCode.MISSING, source, "There is no such backup.", hint)
    return source


def store_of(backup: StrPath) -> Path:
    """The store that a backup's name, or else its folder, points to."""
    source = _existing(backup)
    home, name = source.parent.parent, backups.parse_name(source)
    for store in find_stores() + find_stores([home]) if name else ():
        if name and name["fingerprint"] == backups.fingerprint(store):
            return store
    if source.parent == backups.default_folder(home / STORE_NAME):
        return home / STORE_NAME
    read_store(source, lambda _: None)  # if it is no backup at all, say that
    hint = "Name the store too: hermes-dedup restore BACKUP PATH."
    raise DedupError(ErrorCode.WRONG_BACKUP, source, "Its name does not say which store it is of.", hint)


def restore(
    backup: StrPath,
    path: StrPath | None = None,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RestoreResult:
    """Every message written since the backup goes. The present state is backed up first."""
    source_path = _existing(backup)
    target, options = store_of(backup) if path is None else store_at(path), options or WriteOptions()
    deadline = Deadline(target, None if dry_run else options.time_limit)
    progress = deadline.watching(progress)

    def with_source(source: Store) -> RestoreResult:
        with deadline.enforced(source):
            progress("Checking the backup", 0, 0)
            require_sound(source, thorough=options.verify)
        return _preview(target, source) if dry_run else _restore(target, source, options, deadline, progress)

    if backups.parse_name(target) or source_path.resolve() == target.resolve():
        hint = "Name one backup, and then, if need be, the store."
        raise DedupError(ErrorCode.WRONG_BACKUP, target, "A backup is not restored over a backup.", hint)
    return read_store(source_path, with_source)


def _preview(target: Path, source: Store) -> RestoreResult:
    try:
        present: _Present | None = read_store(target, lambda store: _compare(store, source))
    except DedupError as error:
        if error.code not in _UNREADABLE:
            raise
        present = None
    return replace(_plan(target, source, present), dry_run=True, in_use_by=tuple(other_users(target).found))


def _restore(
    target: Path, source: Store, options: WriteOptions, deadline: Deadline, progress: Progress
) -> RestoreResult:
    with ExitStack() as held:
        try:
            store = held.enter_context(lock_store(target, min(options.wait, deadline.left)))
        except DedupError as error:
            if error.code not in UNOPENABLE:
                raise
            result = _plan(target, source, None)
            return replace(result, backup=recreate(target, source, progress), notes=(write.PARTIAL_CHECK,))
        present = None
        try:
            with explained(target):
                store.inspect()
                present = _compare(store, source)
        except DedupError as error:
            if error.code not in _UNREADABLE:
                raise
        result, size = _plan(target, source, present), store.size()
        copy = overwrite(store, source, options, progress)
        store.inspect()
        ending = write.Ending(size, copy, changed=True, spare=source.path)
        return write.finish(store, result, ending, options, deadline, progress)


def _compare(store: Store, source: Store) -> _Present:
    return _Present(
        rows=messages.row_count(store),
        newer=messages.count_missing(store, source),
        related=chats.share_a_session(store, source),
    )


def _plan(target: Path, source: Store, present: _Present | None) -> RestoreResult:
    if not _belongs(source.path, target, present):
        cause = f"{source.path} is a backup of another store."
        folder = backups.default_folder(target)
        hint = f"Name no store, and it goes to its own. If that home has only moved, put it in {folder}."
        raise DedupError(ErrorCode.WRONG_BACKUP, target, cause, hint)
    return RestoreResult(
        path=target,
        dry_run=False,
        source=source.path,
        rows=Change(before=present.rows if present else 0, after=messages.row_count(source)),
        newer_messages=present.newer if present else None,
    )


def _belongs(source: Path, target: Path, present: _Present | None) -> bool:
    """Its name and its folder together say so. Otherwise it must share a session with the store."""
    related = bool(present and present.related)
    if not (name := backups.parse_name(source)):
        return related
    of_this_path = name["fingerprint"] == backups.fingerprint(target)
    at_home = backups.is_own_folder(target, source.parent)
    moved_along = at_home and name["label"] in backups.labels(target)
    nothing_to_compare = not (present and present.rows)
    return (of_this_path and at_home) or ((of_this_path or moved_along) and (related or nothing_to_compare))
