"""Keeping few backups, and restoring one."""

import os
import re
import shutil
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from hermes_dedup import DedupError, StoreInUse, WriteOptions, repair, restore, undo, upgrade
from hermes_dedup.run.lock import lock_store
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
    original, inode = stores.data(damaged), damaged.stat().st_ino
    backup = upgrade(damaged).backup
    stores.write(damaged, "@900.5: U later\n2: A Yes.")
    stores.set_journal_mode(damaged, mode)
    present = stores.state(damaged)
    damaged.with_name("state.db.notes").write_text("mine")

    assert "2 messages that the backup lacks will go" in cli("restore", backup, "--dry-run").stdout
    assert stores.state(damaged) == present
    result = restore(backup, options=WriteOptions(keep_backups=1))

    assert (stores.data(damaged), result.newer_messages) == (original, 2)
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
    monkeypatch.setattr("hermes_dedup.run.backup._PAGES_PER_STEP", 5)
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
    original = stores.data(damaged)
    backup = repair(damaged).backup
    ruin(damaged)
    remains = damaged.exists() and damaged.read_bytes()

    assert "could not be read" in cli("restore", backup).stdout

    assert stores.data(damaged) == original
    kept = [file.read_bytes() for file in damaged.parent.glob("backups/*.damaged/state.db")]
    assert kept == ([remains] if remains else [])


@pytest.mark.parametrize("folder", ["shared", "home/backups"])
def test_stores_that_have_one_path_in_different_containers_keep_their_backups_apart(
    damaged, tmp_path, folder
):
    options = WriteOptions(backup_dir=tmp_path / folder, keep_backups=1)
    theirs = repair(damaged, options=options).backup
    stores.create(damaged.parent, unrelated=script.PAIR)
    repair(damaged, options=options)
    with pytest.raises(DedupError, match="another store"):
        restore(theirs, damaged)
    assert theirs.exists()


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


@pytest.mark.parametrize("name", [None, "keep this.db"])
def test_a_backup_is_never_written_to(damaged, name):
    backup = repair(damaged).backup
    backup = backup.rename(backup.with_name(name or backup.name))
    before = stores.files(backup.parent)
    for command in ("repair", "repair --dry-run", "reclaim", "upgrade", "undo", "downgrade"):
        assert "hermes-dedup restore" in cli(*command.split(), backup, expect=1).stderr
    report = cli("scan", backup).stdout
    assert ("hermes-dedup restore" in report, "hermes-dedup repair" in report) == (True, False)
    assert stores.files(backup.parent) == before


@pytest.mark.parametrize("rival", ["hermes", "restore"])
@pytest.mark.parametrize("ruin", [os.unlink, lambda store: store.write_text("x" * 999)])
def test_whoever_makes_the_store_during_a_restore_keeps_it(damaged, monkeypatch, rival, ruin):
    monkeypatch.setattr("hermes_dedup.run.backup._PAGES_PER_STEP", 5)
    older, newer = repair(damaged).backup, undo(damaged).backup
    ruin(damaged)
    theirs = []

    def progress(task, done, _):
        if task == "Restoring" and done and not theirs:
            stores.create(damaged.parent, new="30: U hi") if rival == "hermes" else restore(newer)
            theirs.append(stores.state(damaged))

    with pytest.raises(StoreInUse):
        restore(older, progress=progress)
    assert [stores.state(damaged)] == theirs
    assert not list(damaged.parent.glob(".*"))


def test_there_is_a_store_at_every_step_of_replacing_a_ruined_one(damaged, monkeypatch):
    backup = repair(damaged).backup
    for file in (damaged, damaged.with_name("state.db-journal")):
        file.write_text("x" * 999)
    there = []

    def watched(move):
        return lambda *files: (move(*files), there.append(damaged.exists()))

    for name in ("rename", "replace", "link"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    assert (restore(backup).backup / "state.db").read_text() == "x" * 999
    assert set(there) == {True}


@pytest.mark.parametrize("without_its_store", [False, True])
def test_a_rehearsal_in_a_copied_home_never_touches_the_live_store(damaged, tmp_path, without_its_store):
    name = repair(damaged).backup.name
    copy, live = shutil.copytree(damaged.parent, tmp_path / "copy"), stores.state(damaged)
    if without_its_store:
        (copy / "state.db").unlink()
    assert "Name the store too" in cli("restore", copy / "backups" / name, expect=1).stderr
    cli("restore", copy / "backups" / name, copy)
    assert (stores.state(damaged), len(stores.rows(copy / "state.db"))) == (live, 16)


@pytest.mark.parametrize("wrong", ["20990101T000000Z", "20260601T000000Z"])
def test_the_latest_backup_is_kept_whatever_the_clock_said(damaged, wrong):
    """The second date has since gone by, and only the record of runs shows that it was wrong."""
    made = []
    for command, date in (("repair", wrong), ("undo", "20260101T000000Z")):
        backup = Path(stores.cli_json(command)["stores"][0]["result"]["backup"])
        made.append(backup.rename(backup.with_name(re.sub(r"\d{8}T.*Z(-2)?", date, backup.name))))
        log = damaged.parent / "logs" / "hermes-dedup.jsonl"
        log.write_text("" if wrong > "2099" else log.read_text().replace(backup.name, made[-1].name))
    cli("reclaim", "--keep-backups", "1")
    assert stores.backups(damaged) == made[1:]


def test_a_run_with_nothing_to_do_clears_what_a_killed_backup_left(damaged):
    left = []
    repair(damaged, progress=lambda *_: left.extend(damaged.parent.glob("backups/.*")))
    left[0].write_text("half of the chats")
    assert repair(damaged).removed == 0
    assert not left[0].exists()


def test_a_wal_store_whose_page_size_has_changed_since(damaged):
    original, backup = stores.data(damaged), repair(damaged).backup
    stores.run_script(
        damaged, "PRAGMA journal_mode = DELETE; PRAGMA page_size = 8192; VACUUM; PRAGMA journal_mode = WAL"
    )
    restore(backup)
    assert (stores.data(damaged), stores.sql(damaged, "PRAGMA journal_mode")) == (original, [("wal",)])
    assert not list(damaged.parent.glob(".*"))
    stores.assert_sound(damaged)


@pytest.mark.parametrize(("then", "now", "after"), [(5, 9, 9), (None, 9, 9), (9, 5, 9)])
def test_the_runtime_epoch_never_falls(tmp_path, then, now, after):
    def start_hermes(epoch):
        stores.run_script(store, f"{stores.SCHEMA_33}; REPLACE INTO runtime_epoch VALUES (1, {epoch}, 'a')")

    store = stores.create(tmp_path, "schema31", s=script.DAMAGE)
    if then:
        start_hermes(then)
    backup = repair(store).backup
    content = backup.read_bytes()
    start_hermes(now)
    restore(backup)
    assert stores.sql(store, "SELECT epoch FROM runtime_epoch") == [(after,)]
    assert (len(stores.rows(store)), backup.read_bytes()) == (16, content)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, DedupError("time_limit", None, "Out of time.", "")])
def test_a_backup_that_is_stopped_leaves_its_cause_and_no_file(damaged, monkeypatch, stop):
    monkeypatch.setattr("hermes_dedup.run.backup._PAGES_PER_STEP", 5)

    def progress(task, done, _):
        if task == "Backing up" and done:
            raise stop

    with pytest.raises((KeyboardInterrupt, DedupError)) as raised:
        repair(damaged, progress=progress)
    assert getattr(raised.value, "error", raised.value).code in ("interrupted", "time_limit")
    assert os.listdir(damaged.parent / "backups") == []


@pytest.mark.skipif(sys.platform == "win32", reason="imitates macOS through fcntl")
def test_on_macos_the_store_and_its_backup_are_synced_in_full(damaged, monkeypatch):
    asked = []
    monkeypatch.setattr("hermes_dedup.store.file.ownership.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(
        "fcntl.fcntl", lambda descriptor, what: asked.append((os.fstat(descriptor).st_ino, what))
    )
    backup = repair(damaged).backup
    assert asked == [(backup.stat().st_ino, 51), (backup.parent.stat().st_ino, 51)]
    with closing(lock_store(damaged, 0)) as store:
        assert (store.value("PRAGMA fullfsync"), store.value("PRAGMA synchronous")) == (1, 2)


def test_the_backup_that_is_restored_is_never_pruned_however_it_is_spelled(damaged):
    older = repair(damaged).backup
    undo(damaged)
    restore(older.parent / ".." / "backups" / older.name, damaged, options=WriteOptions(keep_backups=1))
    assert older.exists()


def test_a_backup_that_changes_meanwhile_is_not_restored(damaged):
    backup = repair(damaged).backup
    with pytest.raises(StoreInUse, match="backup changed"):
        restore(backup, progress=lambda task, *_: task == "Restoring" and os.utime(backup, (1, 1)))
    assert (len(stores.rows(damaged)), stores.backups(damaged)) == (7, [backup])


def test_the_printed_way_to_delete_backups_takes_only_those_that_were_listed(damaged, tmp_path):
    repair(damaged, options=WriteOptions(backup_dir=tmp_path / "far"))
    assert cli("backups", "--backup-dir", tmp_path / "far").stdout.rstrip('"\n').endswith("far")
