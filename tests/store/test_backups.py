"""Keeping few backups, and restoring one."""

import os
import shutil

import pytest

from hermes_dedup import DedupError, StoreInUse, WriteOptions, repair, restore, undo, upgrade
from tests.support import script, stores
from tests.support.stores import cli


def test_keep_backups_deletes_only_our_older_ones_of_that_store(damaged, tmp_path):
    folder, options = tmp_path / "shared", {"backup_dir": tmp_path / "shared"}
    other = stores.create(damaged.parent / "profiles" / "work", s=script.PAIR)
    theirs = repair(other, options=WriteOptions(**options)).backup
    first = repair(damaged, options=WriteOptions(**options)).backup
    assert (first.name[:14], theirs.name[:11]) == ("state-default-", "state-work-")
    shutil.copy(
        first, folder / f"state-{first.name.split('-')[2]}-20260101T000000Z.db"
    )  # an earlier release's
    mine = [shutil.copy(first, folder / name) for name in (f"{first.stem}-mine.db", f"KEEP-{first.name}")]

    made = [
        verb(damaged, options=WriteOptions(keep_backups=2, **options)).backup for verb in (undo, repair, undo)
    ]

    assert set(folder.iterdir()) == {theirs, *mine, *made[1:]}
    assert (
        "1 older backup deleted"
        in cli("reclaim", "-q", damaged, "--keep-backups=1", f"--backup-dir={folder}").stdout
    )


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_restore_and_back_again(damaged, mode):
    original, inode = stores.state(damaged), damaged.stat().st_ino
    backup = upgrade(damaged).backup
    stores.write(damaged, "@900.5: U later\n2: A Yes.")
    stores.sql(damaged, f"PRAGMA journal_mode = {mode}")
    present = stores.state(damaged)
    damaged.with_name("state.db.notes").write_text("mine")

    assert (
        "2 newer messages, written since that backup, will go" in cli("restore", backup, "--dry-run").stdout
    )
    assert stores.state(damaged) == present
    result = restore(backup, options=WriteOptions(keep_backups=1))

    assert (stores.state(damaged), result.newer_messages) == (original, 2)
    assert (damaged.stat().st_ino, stores.sql(damaged, "PRAGMA journal_mode")) == (inode, [(mode,)])
    assert backup.exists()
    assert damaged.with_name("state.db.notes").exists()
    cli("restore", result.backup)
    assert stores.state(damaged) == present
    stores.assert_sound(damaged)


def test_another_stores_backup_is_refused_even_if_the_two_are_clones(damaged, tmp_path):
    clone = stores.create(damaged.parent / "profiles" / "work", s=script.DAMAGE)
    stranger = stores.create(tmp_path / "stranger", x=script.PAIR)
    backup = repair(clone, options=WriteOptions(backup_dir=damaged.parent / "backups")).backup
    renamed = shutil.copy(backup, tmp_path / "old.db")
    for source, target in ((backup, damaged), (renamed, stranger), (damaged, damaged), (renamed, backup)):
        before = target.read_bytes()
        with pytest.raises(DedupError) as raised:
            restore(source, target)
        assert (raised.value.code, target.read_bytes()) == ("wrong_backup", before)
    assert "Name the store too" in cli("restore", renamed, expect=1).stderr
    assert restore(backup).path == restore(renamed, clone).path == clone


def test_a_backup_that_moved_with_its_home_is_its_own(damaged, tmp_path):
    name = repair(damaged).backup.name
    moved = damaged.parent.rename(tmp_path / "moved")
    assert restore(moved / "backups" / name).rows.after == len(stores.rows(moved / "state.db")) == 16


def test_it_is_as_careful_as_any_write(damaged):
    backup = repair(damaged).backup
    present = stores.state(damaged)
    with stores.connect(damaged), pytest.raises(StoreInUse):
        restore(backup)
    with pytest.raises(DedupError, match="time limit"):
        restore(backup, options=WriteOptions(time_limit=0))
    os.truncate(backup, 20_000)
    with pytest.raises(DedupError, match="damaged"):
        restore(backup)
    assert (stores.state(damaged), stores.backups(damaged)) == (present, [backup])


def test_an_interrupted_restore_changes_nothing(damaged, monkeypatch):
    monkeypatch.setattr("hermes_dedup.store.access.backup._PAGES_PER_STEP", 5)
    backup = repair(damaged).backup
    present = stores.state(damaged)

    def interrupt(task, done, total):
        if task == "Restoring" and done > 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        restore(backup, progress=interrupt)
    assert stores.state(damaged) == present


@pytest.mark.parametrize(
    "ruin", [os.unlink, lambda s: os.truncate(s, 9000), lambda s: s.write_text("x" * 999)]
)
def test_a_ruined_store_is_set_aside(damaged, ruin):
    original = stores.state(damaged)
    backup = repair(damaged).backup
    ruin(damaged)
    remains = damaged.exists() and damaged.read_bytes()

    assert "could not be read" in cli("restore", backup).stdout

    assert stores.state(damaged) == original
    kept = [file.read_bytes() for file in damaged.parent.glob("backups/*.damaged/state.db")]
    assert kept == ([remains] if remains else [])


def test_stores_that_have_one_path_in_different_containers_keep_their_backups_apart(damaged, tmp_path):
    options = WriteOptions(backup_dir=tmp_path / "shared", keep_backups=1)
    theirs = repair(damaged, options=options).backup
    stores.create(damaged.parent, unrelated=script.PAIR)
    repair(damaged, options=options)
    with pytest.raises(DedupError, match="another store"):
        restore(theirs, damaged)


def test_what_a_restore_took_out_is_never_pruned_and_what_it_takes_out_is_counted(damaged):
    before_restore = restore(repair(damaged).backup).backup
    stores.write(damaged, "@900.5: U later\n2: A Yes.")
    repair(damaged, options=WriteOptions(keep_backups=1))
    stores.sql(damaged, "UPDATE messages SET id = id - 12 WHERE id > 16")  # as ids are used again
    assert restore(before_restore, dry_run=True).newer_messages == 2


def test_errors_name_the_backup_and_status_names_it_for_a_ruined_store(damaged):
    backup = repair(damaged).backup
    assert "no such backup" in cli("restore", f"{backup}x", damaged, expect=1).stderr
    os.truncate(damaged, 9000)
    assert str(backup) in cli("status", expect=1).stderr
    with backup.open("r+b") as file:
        file.seek(-9000, os.SEEK_END)
        file.write(b"\xff" * 9000)
    with pytest.raises(DedupError) as raised:
        restore(backup)
    assert (raised.value.code, raised.value.path) == ("damaged", str(backup))
