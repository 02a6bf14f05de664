"""`restore`: put one of our backups in the place of its store."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.errors import DedupError, ErrorCode, StoreMissing
from hermes_dedup.results import Change, Progress, RestoreResult, no_progress
from hermes_dedup.run import backup as backups
from hermes_dedup.run.guard import Guard
from hermes_dedup.run.job import Once, Receipt, WriteOptions
from hermes_dedup.run.replace import overwriting, recreating
from hermes_dedup.run.sequence import perform
from hermes_dedup.store.file import runlog
from hermes_dedup.store.file.failures import in_use
from hermes_dedup.store.file.locate import STORE_NAME, StrPath, expand, find_homes, is_home, store_at
from hermes_dedup.store.health import require_sound
from hermes_dedup.store.hermes import messages, sessions
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal, migrate
from hermes_dedup.store.readonly import open_backup, read_store, signature

_NAME_THE_STORE = "Name the store too: hermes-dedup restore BACKUP PATH."


class _Present(NamedTuple):
    rows: int
    newer: int
    related: bool  # it has a session in common with the backup
    last_run: int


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
    chosen, untouched, started = options or WriteOptions(), signature(source_path), time.monotonic()

    def watching(task: str, done: int, total: int) -> None:
        progress(task, done, total)
        if signature(source_path) != untouched:
            raise in_use(source_path, "The backup changed while it was being read.")

    def job(store: Store | None, progress: Progress, present: _Present | None) -> Once[RestoreResult]:
        _require_belongs(source_path, target, present)
        rows = Change(before=present.rows if present else 0, after=messages.row_count(source))
        last_run = max([present.last_run if present else 0, *(run.run or 0 for run in runlog.read(target))])
        note = partial(_note_restore, after=last_run)

        def result(receipt: Receipt) -> RestoreResult:
            return RestoreResult(
                **receipt.fields(*["Verified: the backup is sound."] * chosen.verify),
                source=source_path,
                rows=rows,
                newer_messages=present.newer if present else None,
            )

        if not store:
            return Once(recreating(target, source, progress, note), result)
        return Once(overwriting(store, source, progress, note, vacuum=chosen.vacuum), result)

    with open_backup(source_path) as source:
        with Guard(source_path, None if dry_run else chosen.time_limit).enforced(source):
            progress("Checking the backup", 0, 0)
            require_sound(source, thorough=chosen.verify)
        if chosen.time_limit is not None:
            chosen = replace(chosen, time_limit=max(chosen.time_limit - (time.monotonic() - started), 0))
        return perform(
            target,
            lambda store, progress: job(store, progress, _compare(store, source)),
            rescue=partial(job, present=None),
            dry_run=dry_run,
            options=chosen,
            progress=watching,
            spare=[source_path],
        )


def _note_restore(store: Store, after: int) -> None:
    """So that start-up steps leave the rows that are back, and no run gets a lost one's number."""
    store.inspect()
    migrate.for_journal(store).apply(store)
    last = max((extent.last_id for extent in messages.extents(store).values()), default=-1)
    journal.begin_run(store, "restore", after=after, restored_through=last)


def _compare(store: Store, source: Store) -> _Present:
    return _Present(
        rows=messages.row_count(store),
        newer=messages.count_missing(store, source),
        related=not sessions.births(store).isdisjoint(sessions.births(source)),
        last_run=journal.last_run_id(store),
    )


def _require_belongs(source: Path, target: Path, present: _Present | None) -> None:
    if not _belongs(source, target, present):
        cause = f"{source} is a backup of another store, or has no session in common with this one."
        hint = (
            "Name no store, and it goes to its own. If it is of this home after all, move the present "
            f"store away and put the backup in {backups.default_folder(target)}."
        )
        raise DedupError(ErrorCode.WRONG_BACKUP, target, cause, hint)


def _belongs(source: Path, target: Path, present: _Present | None) -> bool:
    """It must share a session with the store, unless that is empty, and must not be named for another."""
    related = bool(present and present.related)
    if not (name := backups.parse_name(source)):
        return related
    at_home = source.parent.resolve() == backups.default_folder(target).resolve()
    moved_along = at_home and name["label"] in backups.labels(target)
    named = moved_along or name["fingerprint"] == backups.fingerprint(target)
    return named and (related or not (present and present.rows))
