"""`reclaim`: which archived rows go, which stay, and what the user is told."""

import os
import shutil

import pytest

from hermes_dedup import DedupError, WriteOptions, downgrade, reclaim, scan, show, undo
from hermes_dedup.detect.archive.plan import Copy
from hermes_dedup.detect.archive.twins import CARRIED
from hermes_dedup.planning import archive
from hermes_dedup.run.room import RESERVE
from tests.rules.test_archive_rules import BATCH, CASES, FIRST, LIVE, UNDONE
from tests.support import script, stores


def write(store, text, session="s"):
    marks, rows = zip(*script.parse(text), strict=True)
    ids = stores.insert(store, [{"active": 0, "compacted": 1} | row for row in rows], session)
    return [row_id for row_id, mark in zip(ids, marks, strict=True) if mark == "-"]


def test_reclaim_undo_reclaim(tmp_path):
    """Each case is a session."""
    store, copies = stores.create(tmp_path, "schema31-trigram"), []
    for name, text in CASES.items():
        copies += (own := write(store, text, name))
        assert [row.id for row in show(store, name, archived=True).rows if row.verdict == "goes"] == own, name
    rows, sessions = stores.data(store)
    assert scan(store).archive.copies == reclaim(store, dry_run=True).removed == len(copies)

    for _ in range(2):
        assert [reclaim(store).removed for _ in range(2)] == [len(copies), 0]
        assert stores.data(store) == ({i: row for i, row in rows.items() if i not in copies}, sessions)
        undo(store)
        assert stores.data(store) == (rows, sessions)
        stores.assert_sound(store)


def test_a_thinned_batch_is_not_judged_again_once_the_journal_is_gone(tmp_path):
    """What is left of the batch, the new turns, repeats the rows before it."""
    store = stores.create(tmp_path)
    write(store, FIRST + BATCH + "A summary, A 1, U b, A 2, A 1, U b, A 2, U new")
    assert reclaim(store).removed == 3
    downgrade(store)
    assert reclaim(store).removed == 0


BIG = os.urandom(50_000).hex()
BULKY = f"@10.5: U {BIG}\n@12.5: A 1\n" * 10 + "30: A summary"


@pytest.fixture
def bulky(tmp_path):
    store = stores.create(tmp_path / "home")
    write(store, BULKY)
    return store


def test_scan_foretells_the_space_and_the_report_says_where_it_still_is(bulky):
    size, found = bulky.stat().st_size, scan(bulky)
    assert "Next: hermes-dedup reclaim" in stores.cli("scan", "--check").stdout
    assert "file size, about" in stores.cli("reclaim", "--dry-run").stdout

    report = stores.cli("reclaim").stdout

    assert 0.8 < found.archive.copy_bytes / (size - bulky.stat().st_size) < 1.2
    for words in (
        "Removed 18 archived copies",
        "21 to 3 archived rows",
        "file size",
        "still holds the old size",
    ):
        assert words in report
    assert str(stores.backups(bulky)[0]) in report
    assert not set(stores.KEYS) & set(stores.rows(bulky)[1])
    assert "reclaim" not in stores.cli("scan").stdout
    assert "run 1 removed 3, 5, " in stores.cli("show", "s", "--archived").stdout


def test_no_vacuum_leaves_the_size_to_a_later_run(bulky):
    size = bulky.stat().st_size
    assert stores.cli_json("reclaim", "--no-vacuum")["stores"][0]["result"]["file_bytes"] is None
    assert bulky.stat().st_size >= size
    assert reclaim(bulky).file_bytes.after < size / 3
    assert reclaim(bulky).file_bytes is None


def test_repair_and_upgrade_leave_the_archive_and_reclaim_the_other_sessions(bulky):
    write(bulky, CASES["timestamps kept"], "other")
    rows = stores.rows(bulky)
    stores.cli("repair"), stores.cli("upgrade")
    assert stores.rows(bulky) == rows
    assert reclaim(bulky, sessions=["other"]).removed == 2


def test_a_nearly_full_disk_will_do_with_the_backup_elsewhere(small_disk, bulky, tmp_path, way):
    store = shutil.copy(bulky, small_disk)
    room = RESERVE + bulky.stat().st_size * 1.5
    (small_disk / "filler").write_bytes(bytes(int(shutil.disk_usage(small_disk).free - room)))
    with pytest.raises(DedupError, match=r"MB of that are missing.*--backup-dir"):
        reclaim(store)
    result = reclaim(store, options=WriteOptions(backup_dir=tmp_path))
    assert result.file_bytes.after < result.file_bytes.before / 3


def test_a_row_that_is_referred_to_stays_until_it_no_longer_is(tmp_path):
    store = stores.create(tmp_path)
    copies = write(store, CASES["restamped"])
    stores.run_script(
        store, f"CREATE TABLE pins (m REFERENCES messages); INSERT INTO pins VALUES ({copies[1]})"
    )
    assert scan(store).archive.copies == 3
    result = reclaim(store)
    assert (result.removed, result.held[0].name) == (3, "pins.m")
    stores.sql(store, "DELETE FROM pins")
    assert reclaim(store).removed == 1


@pytest.mark.parametrize(
    "text",
    [
        "30: U a\n30: U b",
        f"30: U a\n30: U a {LIVE}",
        f"30: U a {UNDONE}\n30: U a",
        f"30: U a {LIVE}\n30: U a",
    ],
)
def test_a_wrong_plan_is_not_applied(tmp_path, monkeypatch, text):
    store = stores.create(tmp_path)
    write(store, text)
    monkeypatch.setattr(
        archive,
        "plan_archive",
        lambda rows, *_: [Copy(rows[0]._replace(id=2), rows[0]._replace(id=1), CARRIED)],
    )
    with pytest.raises(DedupError, match="safety check"):
        reclaim(store)
    assert len(stores.rows(store)) == 2


def test_a_store_that_litestream_replicates_is_compacted_only_on_request(bulky):
    stores.sql(bulky, "CREATE TABLE _litestream_seq (id, seq)")
    size = bulky.stat().st_size
    assert "Litestream" in stores.cli("reclaim").stdout
    assert bulky.stat().st_size >= size
    assert stores.cli("scan").stdout.endswith("but breaks the replica.\n")
    assert "Litestream" not in stores.cli("reclaim", "--vacuum").stdout
    assert bulky.stat().st_size < size / 3
