"""Which backups a store has, in the order in which they were taken, and which of them may go."""

import os
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from pathlib import Path

from hermes_dedup.errors import DedupError
from hermes_dedup.results import Backup, Run
from hermes_dedup.store.access import backup
from hermes_dedup.store.access.readonly import read_store
from hermes_dedup.store.file import runlog
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.hermes.sessions import Births, births
from hermes_dedup.store.ledger import journal

_AGES = 1e12  # seconds; more than any date in a name


def listing(store: Path, runs: Sequence[Run], folders: Iterable[Path] | None = None) -> list[Backup]:
    """Oldest first. `runs` are the journal's. By default, from every folder that a run has used."""
    journalled = {run.backup: run for run in reversed(runs) if run.backup}
    recorded = {Path(run.backup): run for run in runlog.read(store) if run.backup}
    if folders is None:
        folders = {backup.default_folder(store), *(file.parent for file in (*journalled, *recorded))}
    files = {
        file.resolve(): file for folder in filter(os.path.isdir, folders) for file in _ours(store, folder)
    }
    ranks = _ranks([file.name for file in files], [f.name for f in journalled], [f.name for f in recorded])
    numbers = {file.name: run.id for file, run in journalled.items()}
    commands = {file.name: run.command for known in (recorded, journalled) for file, run in known.items()}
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


def _ranks(names: Iterable[str], *histories: Sequence[str]) -> dict[str, tuple[float, int]]:
    """By the time in each name, unless that clock was wrong: it lies ahead, or a later run's is earlier."""
    ranks = {}
    for name in names:
        taken, parts = _taken_at(name), backup.parse_name(Path(name))
        seconds = taken.timestamp() if taken else 0
        number = int(parts["number"] or 1) if parts else 1
        ranks[name] = (seconds - _AGES * (seconds > time.time()), number)
    for history in histories:
        ceiling = (inf, 0)
        for name in filter(ranks.__contains__, reversed(history)):
            ceiling = ranks[name] = min(ranks[name], (ceiling[0], ceiling[1] - 1))
    return ranks


def prune(
    backups: Sequence[Backup],
    sessions: Births,
    keep: int,
    *,
    spare: Collection[Path] = (),
    before_restore: bool = False,
    dry_run: bool = False,
) -> Iterator[Backup]:
    """Deletes all but the `keep` newest, and yields each. Stores in different containers can have one path
    and one backup folder, so a backup counts only if it has one of the store's `sessions`."""
    prunable = [entry for entry in backups if before_restore or not entry.before_restore]
    if len(prunable) <= keep:
        return
    ours = [entry for entry in prunable if _shares_a_session(entry.path, sessions)]
    for entry in ours[: max(len(ours) - keep, 0)]:
        if not any(map(entry.path.samefile, spare)):
            if not dry_run:
                entry.path.unlink()
            yield entry


def lineage(store: Store) -> tuple[tuple[Run, ...], Births]:
    """What `listing` and `prune` need to know from inside the store."""
    return journal.runs(store), births(store)


def _shares_a_session(file: Path, sessions: Births) -> bool:
    try:
        return not sessions.isdisjoint(read_store(file, births))
    except DedupError:
        return False
