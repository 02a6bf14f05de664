"""`reclaim`: which archived rows go, which stay, and what the user is told."""

import os
import shutil
import subprocess
import sys

import pytest

from hermes_dedup import DedupError, WriteOptions, downgrade, reclaim, scan, show, undo
from hermes_dedup.commands import archive
from hermes_dedup.detect.archive.plan import Copy
from tests.rules.test_archive_rules import BATCH, CASES, FIRST, LIVE, UNDONE
from tests.support import hermes, script, stores


def write(store, text, session="s"):
    marks, rows = zip(*script.parse(text), strict=True)
    ids = stores.insert(store, [{"active": 0, "compacted": 1} | row for row in rows], session)
    return [row_id for row_id, mark in zip(ids, marks, strict=True) if mark == "-"]


@pytest.mark.parametrize("name", CASES)
def test_reclaim_undo_reclaim(tmp_path, name):
    store = stores.create(tmp_path, "schema31-trigram")
    copies = write(store, CASES[name])
    rows, sessions = stores.data(store)
    assert [row.id for row in show(store, "s", archived=True).rows if row.verdict == "goes"] == copies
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
    write(store, FIRST + BATCH + "U summary, A 1, U b, A 2, A 1, U b, A 2, U new")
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
    assert "Next: hermes-dedup reclaim --dry-run" in stores.cli("scan", "--check").stdout
    assert "would be freed" in stores.cli("reclaim", "--dry-run").stdout

    report = stores.cli("reclaim").stdout

    assert 0.8 < found.archive.copy_bytes / (size - bulky.stat().st_size) < 1.2
    for words in ("Removed 18 archived copies", "21 to 3 rows", "File size", "still holds the old size"):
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
    room = bulky.stat().st_size * (0.7 if way == "refill" else 1.5)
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
        archive, "plan_archive", lambda rows, *_: [Copy(rows[0]._replace(id=2), rows[0]._replace(id=1), "")]
    )
    with pytest.raises(DedupError, match="safety check"):
        reclaim(store)
    assert len(stores.rows(store)) == 2


def test_undo_after_hermes_has_revived_a_survivor_or_upgraded_the_store(tmp_path):
    store = stores.create(tmp_path)
    copies = write(store, CASES["superseded twice"])
    original = stores.rows(store)
    reclaim(store)
    hermes.run("0.19.0", store, "db.restore_rewound('s', 3)")
    stores.sql(store, "ALTER TABLE messages ADD display_order")
    undo(store)
    assert [stores.rows(store)[i] for i in copies] == [original[i] | {"display_order": None} for i in copies]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_memory_follows_the_rows_and_its_end_is_a_clear_error(tmp_path):
    import resource

    store = stores.create(tmp_path / "home", "schema31")
    stores.run_script(
        store,
        """DROP TRIGGER messages_fts_insert; DROP TRIGGER messages_fts_delete;
        DROP TRIGGER messages_fts_update;
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 299)
        INSERT INTO messages (session_id, role, content, timestamp, active, compacted)
        SELECT 's', 'user', hex(zeroblob(500000)), 10.5 + i % 2, 0, 1 FROM n""",
    )
    capped = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (250_000_000,) * 2)}
    assert "298 of 300" in stores.cli("scan", **capped).stdout
    live = shutil.copy(store, tmp_path / "live.db")
    assert "Removed 298" in stores.cli("reclaim", "--no-backup", **capped).stdout

    stores.sql(live, "UPDATE messages SET active = 1")
    assert (
        stores.cli_json("show", "s", live, expect=1, **capped)["stores"][0]["error"]["code"]
        == "out_of_memory"
    )


ARCHIVES = hermes.ROOT.parent / "shared" / "archives"


@pytest.mark.skipif(not ARCHIVES.exists(), reason="there are no scored stores beside the checkout")
def test_the_scored_stores():
    scorer = [sys.executable, ARCHIVES.with_name("tools") / "score_archive.py"]
    done = subprocess.run([*scorer, f"{' '.join(stores.CLI)} reclaim {{}}"], capture_output=True, text=True)
    scores = [tuple(map(int, line.split()[1].split("/"))) for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stdout
    assert min(removed / copies for removed, copies in scores) >= 0.88
    assert sum(removed for removed, _ in scores) >= 0.95 * sum(copies for _, copies in scores)
