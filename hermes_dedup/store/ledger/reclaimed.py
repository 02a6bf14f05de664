"""The archived rows that earlier runs removed, rebuilt from the journal for the rules to see."""

import json
from collections.abc import Sequence

from hermes_dedup.detect.archive.row import Archived
from hermes_dedup.sqltext import as_bytes
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger import journal


def removed_rows(store: Store, session_id: str, present: Sequence[Archived]) -> list[Archived]:
    entries = [
        e for e in journal.entries(store, session_id, archived=True) if e.state != journal.State.UNDONE
    ]
    known = {row.id: row for row in present} if entries else {}
    rebuilt = []
    for entry in sorted(entries, key=lambda entry: -entry.run_id):  # a later run may remove a survivor
        for removed in entry.removed:
            if (twin := known.get(removed.kept_id)) and removed.id not in known:
                own = json.loads(removed.differences)
                time, uid = own.get("timestamp"), own.get("message_uid", twin.uid)
                known[removed.id] = row = twin._replace(
                    id=removed.id,
                    time=time if isinstance(time, int | float) else twin.time,
                    compacted=own.get("compacted", twin.compacted) == 1,
                    uid=uid and as_bytes(uid),
                )
                rebuilt.append(row)
    return rebuilt


def undone_ids(store: Store, session_id: str) -> set[int]:
    entries = journal.entries(store, session_id, archived=True)
    return {row.id for entry in entries if entry.state == journal.State.UNDONE for row in entry.removed}
