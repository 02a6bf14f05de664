"""Removing archived copies. No survivor and no counter changes."""

from collections.abc import Mapping

from hermes_dedup.results import Progress
from hermes_dedup.store.change.absorb import same_bytes
from hermes_dedup.store.change.packed import Packed
from hermes_dedup.store.change.record import Group, groups, record
from hermes_dedup.store.change.removal import remove_rows
from hermes_dedup.store.file.failures import check_failed
from hermes_dedup.store.hermes.cells import Cells
from hermes_dedup.store.hermes.layout import PER_COPY_COLUMNS, Store
from hermes_dedup.store.ledger.journal import Recorder


def discard(store: Store, run: Recorder, plans: Mapping[str, Packed], progress: Progress) -> None:
    done, total = 0, sum(len(plan.remove) for plan in plans.values())
    for session_id, plan in plans.items():
        for group in groups(store, plan):
            progress("Journalling", done, total)
            done += len(group.copies)
            for remove, unequal in group.copies.items():
                if not _is_spare(group, unequal):
                    raise check_failed(store.path, f"row {remove} is no archived copy of row {group.id}")
            record(run, session_id, group, {})
        run.close_session(session_id, len(plan.remove))
    remove_rows(store, sorted(i for plan in plans.values() for i in plan.remove), progress)
    if (orphan := run.orphan(f"NOT {store.layout.live}")) is not None:
        raise check_failed(store.path, f"row {orphan} would have no archived survivor")


def _is_spare(group: Group, unequal: Cells) -> bool:
    """A second opinion on the rules, from the bytes: equal, archived, and no more searchable."""
    own = group.own
    equal = all(same_bytes(own[name], unequal[name]) for name in unequal.keys() - PER_COPY_COLUMNS)
    return equal and unequal.get("active", own["active"]) not in (None, 1) and unequal.get("compacted") != 1
