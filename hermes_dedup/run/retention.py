"""Which backups a store has, in the order in which they were taken, and which of them may go."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Backup
from hermes_dedup.run import backup
from hermes_dedup.store.file import runlog
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import Births, births
from hermes_dedup.store.ledger import history
from hermes_dedup.store.readonly import read_store

_AGES = 1e12  # seconds; more than any date in a name


class Lineage(NamedTuple):
    """What the store itself knows: the backups of its runs, oldest first, and its sessions."""

    journalled: Mapping[Path, tuple[int, str]] = {}  # each with its run's number and command
    sessions: Births = frozenset()


def lineage(store: Store) -> Lineage:
    return Lineage(history.backups(store), births(store))


def listing(store: Path, known: Lineage, folders: Iterable[Path] | None = None) -> list[Backup]:
    """Oldest first. By default, from every folder that a run has used."""
    recorded = {Path(run.backup): run.command for run in runlog.read(store) if run.backup}
    if folders is None:
        folders = {backup.default_folder(store), *(file.parent for file in (*known.journalled, *recorded))}
    files = {
        file.resolve(): file for folder in filter(os.path.isdir, folders) for file in _ours(store, folder)
    }
    numbers = {file.name: run_id for file, (run_id, _) in known.journalled.items()}
    commands = {file.name: command for file, command in recorded.items()}
    commands |= {file.name: command for file, (_, command) in known.journalled.items()}
    ranks = _ranks([file.name for file in files], list(numbers), [file.name for file in recorded])
    return [
        Backup(
            path=file,
            size_bytes=file.stat().st_size,
            taken_at=taken.isoformat() if (taken := _taken_at(file.name)) else None,
            command=commands.get(file.name),
            run=numbers.get(file.name),
            before_restore=file.stem.endswith(backup.BEFORE_RESTORE),
        )
        for file in sorted(files.values(), key=lambda file: ranks[file.name])
    ]


def _ours(store: Path, folder: Path) -> list[Path]:
    """Those with this path's fingerprint, and beside the store also those from before its home moved."""
    own, labels = backup.fingerprint(store), backup.labels(store)
    moved = labels[:1] if folder == backup.default_folder(store) and not folder.is_symlink() else ()
    return [
        file
        for file in folder.glob("*.db")
        if (name := backup.parse_name(file))
        and name["label"] in (labels if name["fingerprint"] == own else moved)
        and file.is_file()
        and not file.is_symlink()
    ]


def _taken_at(name: str) -> datetime | None:
    with suppress(ValueError):
        if parts := backup.parse_name(Path(name)):
            return datetime.strptime(parts["time"], backup.TIME_FORMAT).replace(tzinfo=UTC)
    return None


def _ranks(names: Iterable[str], *orders: Sequence[str]) -> dict[str, tuple[float, int]]:
    """By the time in each name, unless that clock was wrong: it lies ahead, or a later run's is earlier."""
    ranks = {}
    for name in names:
        taken, parts = _taken_at(name), backup.parse_name(Path(name))
        seconds = taken.timestamp() if taken else 0
        number = int(parts["number"] or 1) if parts else 1
        ranks[name] = (seconds - _AGES * (seconds > time.time()), number)
    for order in orders:
        ceiling = (inf, 0)
        for name in filter(ranks.__contains__, reversed(order)):
            ceiling = ranks[name] = min(ranks[name], (ceiling[0], ceiling[1] - 1))
    return ranks


def prune(
    backups: Sequence[Backup],
    known: Lineage,
    keep: int,
    *,
    spare: Collection[Path] = (),
    before_restore: bool = False,
    dry_run: bool = False,
) -> Iterator[Backup]:
    """Deletes all but the `keep` newest, and yields each. Stores in different containers can have one path
    and one backup folder, so a backup counts only if the store's journal names it, or they share a session.

    When all are to go, it is enough that the record of runs names it.
    """
    prunable = [entry for entry in backups if before_restore or not entry.before_restore]
    if len(prunable) <= keep:
        return
    ours = [
        entry
        for entry in prunable
        if entry.run or (entry.command and not keep) or _shares_a_session(entry.path, known.sessions)
    ]
    for entry in ours[: max(len(ours) - keep, 0)]:
        if not any(map(entry.path.samefile, spare)):
            if not dry_run:
                entry.path.unlink()
            yield entry


def _shares_a_session(file: Path, sessions: Births) -> bool:
    try:
        return not sessions.isdisjoint(read_store(file, births))
    except DedupError:
        return False
