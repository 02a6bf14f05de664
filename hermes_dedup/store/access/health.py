"""Checks that a store is sound, and that there is room to change it."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.failures import FREE_SPACE, damaged
from hermes_dedup.store.hermes.layout import Store

# SQLite also reports odd values and search drift, which Hermes lives with and which are not damage.
_HARMLESS = re.compile(r"ok$|(NULL|NUMERIC|TEXT|non-\w+) value in |CHECK constraint|.*(FTS5|fts5:)")


def require_sound(store: Store, *, thorough: bool) -> None:
    """Every page of every table, and that the indexes through which we read `messages` are true."""
    checks = ["integrity_check"]
    if not thorough:
        others = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage AND name != 'messages'"
        checks = [
            "integrity_check(messages)",
            *(f"quick_check({quote(name)})" for name in store.column(others)),
        ]
    for check in checks:
        for finding in store.column(f"PRAGMA {check}"):
            if not _HARMLESS.match(finding):
                raise damaged(store.path, finding.splitlines()[-1])


def require_room(store: Store, needs: Iterable[tuple[Path, int]]) -> None:
    """`needs` pairs folders, which may not exist yet, with bytes. Folders on one disk add up."""
    total: Counter[int] = Counter()
    for folder, size in needs:
        existing = next(place for place in (folder, *folder.parents) if place.exists())
        disk = os.stat(existing).st_dev
        total[disk] += size
        free = shutil.disk_usage(existing).free
        if free < total[disk]:
            cause = f"This run needs about {total[disk] / 1e6:,.1f} MB on the disk of {existing}"
            raise DedupError(
                ErrorCode.DISK_FULL, store.path, f"{cause}, and {free / 1e6:,.1f} MB are free.", FREE_SPACE
            )
