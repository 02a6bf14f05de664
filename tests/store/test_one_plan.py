"""`scan`, `show`, the dry runs and the writes say the same of every kind of store."""

from collections import defaultdict

import pytest

from hermes_dedup import reclaim, repair, scan, show, undo, upgrade
from tests.rules.test_archive_rules import CASES
from tests.store.test_reclaim import write
from tests.store.test_upgrade import AT_RISK
from tests.support import script, stores

PINS = "CREATE TABLE pins (m REFERENCES messages); INSERT INTO pins SELECT id FROM messages WHERE {}"
STATES = {
    "as written": lambda store: None,
    "a live copy is held": lambda store: stores.run_script(store, PINS.format("id IN (6, 14)")),
    "archived copies are held": lambda store: stores.run_script(store, PINS.format("active = 0")),
    "undone": lambda store: (repair(store), undo(store)),
    "upgraded, and damaged again": lambda store: (upgrade(store), stores.write(store, script.PAIR, "new")),
    "reclaimed": reclaim,
}


def shown(store, archived):
    """The ids by verdict. Of an undone pair, `show` marks the second row. It is the first that goes."""
    ids = defaultdict(set)
    for session in stores.rows(store, "sessions"):
        for row in show(store, session, archived=archived).rows:
            ids[row.verdict].add(row.copy_of if (row.verdict, row.kind) == ("undone", "pair") else row.id)
    return ids


def removed_by(command, store):
    preview, before = command(store, dry_run=True), set(stores.rows(store))
    result = command(store)
    gone = before - set(stores.rows(store))
    assert (preview.rows, preview.held, preview.removed) == (result.rows, result.held, len(gone))
    return gone, sum(entry.rows for entry in result.held)


@pytest.mark.parametrize("layout", ["schema14", "schema22", "schema33"])
@pytest.mark.parametrize("state", STATES)
def test_they_agree(tmp_path, layout, state):
    store = stores.create(tmp_path, layout, s=script.DAMAGE, risky=AT_RISK, resend="30: U hi\n6: U hi")
    write(store, CASES["timestamps kept"], "old")
    STATES[state](store)
    found, verdicts = scan(store), [shown(store, archived) for archived in (False, True)]
    live, archived = verdicts[0]["goes"] | verdicts[0]["undone"], verdicts[1]["goes"]
    deferred = sum(session.duplicates for session in found.deferred)
    held = [len(verdicts[0]["held"]) - deferred, len(verdicts[1]["held"])]
    assert deferred == (layout == "schema14")
    assert (found.duplicates + found.undone, found.archive.copies) == (len(live), len(archived))
    assert (found.doubtful, sum(entry.rows for entry in found.held)) == (
        len(verdicts[0]["doubtful"]),
        sum(held),
    )
    assert {merge.remove for s in repair(store, dry_run=True).sessions for merge in s.merges} == live
    assert bool(held[0]) == (state == "a live copy is held")

    assert [removed_by(repair, store), removed_by(reclaim, store)] == [(live, held[0]), (archived, held[1])]

    assert ("Held back" in stores.cli("scan", "--check", store).stdout) == any(held)
