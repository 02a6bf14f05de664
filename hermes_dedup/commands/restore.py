"""`restore`: put one of our backups in the place of its store."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.results import Change, Progress, RestoreResult, no_progress
from hermes_dedup.store.access import backup as backups
from hermes_dedup.store.access.health import require_sound
from hermes_dedup.store.access.lock import in_use_by
from hermes_dedup.store.access.readonly import open_backup, read_store, signature
from hermes_dedup.store.access.replace import UNOPENABLE, overwrite, recreate
from hermes_dedup.store.access.write import Hold, WriteOptions
from hermes_dedup.store.file.failures import in_use
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, expand, find_homes, is_home, store_at
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.layout import Store

_UNREADABLE = (*UNOPENABLE, ErrorCode.NOT_HERMES, ErrorCode.HOT_JOURNAL)
_NAME_THE_STORE = "Name the store too: hermes-dedup restore BACKUP PATH."


class _Present(NamedTuple):
    rows: int
    newer: int
    related: bool  # it has a session in common with the backup


def _existing(backup: StrPath) -> Path:
    if not (source := expand(backup)).exists():
        hint = "Give its path. `hermes-dedup backups` lists them."
        raise StoreMissing(ErrorCode.MISSING, source, "There is no such backup.", hint)
    return source


def store_of(backup: StrPath) -> Path:
    """The store that a backup's name and its folder point to."""
    source = _existing(backup)
    home, name = source.parent.parent, backups.parse_name(source)
    beside = home / STORE_NAME if source.parent == backups.default_folder(home / STORE_NAME) else None
    nearby = [place / STORE_NAME for place in find_homes([home])]
    for store in (*nearby, *(place / STORE_NAME for place in find_homes())):
        if name and name["fingerprint"] == backups.fingerprint(store) and store.parent.exists():
            copied = (backups.default_folder(store) / source.name).exists()  # along with its home
            if beside and store not in nearby and (copied or beside.exists() or is_home(home)):
                cause = f"By its name it is a backup of {store}, and by its folder one of {beside}."
                raise DedupError(ErrorCode.WRONG_BACKUP, source, cause, _NAME_THE_STORE)
            return store
    if beside:
        return beside
    read_store(source, lambda _: None)  # if it is no backup at all, say that
    raise DedupError(
        ErrorCode.WRONG_BACKUP, source, "Its name does not say which store it is of.", _NAME_THE_STORE
    )


def restore(
    backup: StrPath,
    path: StrPath | None = None,
    *,
    dry_run: bool = False,
    options: WriteOptions | None = None,
    progress: Progress = no_progress,
) -> RestoreResult:
    """Every message written since the backup goes. The present state is backed up first."""
    source_path, target = _existing(backup), store_of(backup) if path is None else store_at(path)
    if backups.is_backup(target) or source_path.resolve() == target.resolve():
        hint = "Name one backup, and then, if need be, the store."
        raise DedupError(ErrorCode.WRONG_BACKUP, target, "A backup is not restored over a backup.", hint)
    options, untouched = options or WriteOptions(), signature(source_path)

    def watching(task: str, done: int, total: int) -> None:
        progress(task, done, total)
        if not hold.saved and signature(source_path) != untouched:
            raise in_use(source_path, "The backup changed while it was being read.")

    hold = Hold[RestoreResult](target, replace(options, time_limit=None) if dry_run else options, watching)
    hold.spare.append(source_path)
    with open_backup(source_path) as source:
        with hold.guard.enforced(source):
            hold.progress("Checking the backup", 0, 0)
            require_sound(source, thorough=options.verify)
        result = _preview(target, source) if dry_run else hold.run(lambda _: _restore(hold, source))
    return replace(result, notes=(*result.notes, *["Verified: the backup is sound."] * options.verify))


def _preview(target: Path, source: Store) -> RestoreResult:
    try:
        present: _Present | None = read_store(target, lambda store: _compare(store, source))
    except DedupError as error:
        if error.code not in _UNREADABLE:
            raise
        present = None
    return replace(_plan(target, source, present), dry_run=True, in_use_by=in_use_by(target))


def _restore(hold: Hold[RestoreResult], source: Store) -> None:
    try:
        store = hold.lock()
    except DedupError as error:
        if error.code not in UNOPENABLE:
            raise
        recreate(hold, source, _plan(hold.path, source, None))
        return
    present, size = None, store.size()
    try:
        with hold.guard.enforced(store):
            store.inspect()
            present = _compare(store, source)
    except DedupError as error:
        if error.code not in _UNREADABLE:
            raise
    overwrite(hold, source, _plan(hold.path, source, present))
    if hold.options.vacuum:
        hold.vacuum(size)


def _compare(store: Store, source: Store) -> _Present:
    return _Present(
        rows=messages.row_count(store),
        newer=messages.count_missing(store, source),
        related=not sessions.births(store).isdisjoint(sessions.births(source)),
    )


def _plan(target: Path, source: Store, present: _Present | None) -> RestoreResult:
    if not _belongs(source.path, target, present):
        cause = f"{source.path} is a backup of another store, or has no session in common with this one."
        hint = (
            "Name no store, and it goes to its own. If it is of this home after all, move the present "
            f"store away and put the backup in {backups.default_folder(target)}."
        )
        raise DedupError(ErrorCode.WRONG_BACKUP, target, cause, hint)
    return RestoreResult(
        path=target,
        dry_run=False,
        source=source.path,
        rows=Change(before=present.rows if present else 0, after=messages.row_count(source)),
        newer_messages=present.newer if present else None,
    )


def _belongs(source: Path, target: Path, present: _Present | None) -> bool:
    """It must share a session with the store, unless that is empty, and must not be named for another."""
    related = bool(present and present.related)
    if not (name := backups.parse_name(source)):
        return related
    at_home = source.parent.resolve() == backups.default_folder(target).resolve()
    moved_along = at_home and name["label"] in backups.labels(target)
    named = moved_along or name["fingerprint"] == backups.fingerprint(target)
    return named and (related or not (present and present.rows))
