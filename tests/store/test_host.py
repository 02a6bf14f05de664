"""What a run leaves of the host: room on its disk, nothing of deleted chats, and no worse damage."""

import shutil
import struct

import pytest

from hermes_dedup import DedupError, WriteOptions, backups, reclaim, repair, scan, status, upgrade
from hermes_dedup.run import room
from hermes_dedup.run.room import RESERVE
from hermes_dedup.store.hermes.space import Space
from tests.store.test_undo import NO_BACKUP
from tests.support import bulk, script, stores
from tests.support.stores import cli


def incremental(store, **more):
    return repair(store, incremental=True, **more)


@pytest.mark.parametrize("spare", [-3_000_000, 500_000, 1_500_000])
def test_the_steps_leave_hermes_its_room_and_no_wal(small_disk, tmp_path, spare):
    built = stores.create(tmp_path / "built", s0=script.PAIR)
    with stores.connect(built) as connection:
        columns = "role, content, timestamp, platform_message_id"
        connection.execute(
            f"""WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2999)
            INSERT INTO messages (session_id, {columns}) SELECT 's' || i, {columns} FROM n, messages"""
        )
    store = shutil.copy(built, small_disk)
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - RESERVE - spare))
    free = shutil.disk_usage(small_disk).free

    for _ in range(2):
        said = cli("repair", "--incremental", store, expect=1)

    assert shutil.disk_usage(small_disk).free >= min(free, RESERVE) - 100_000
    assert [file.name for file in small_disk.glob("state.db*") if file.stat().st_size] == ["state.db"]
    assert len(stores.rows(store)) > 6000
    assert "--backup-dir" not in said.stdout + said.stderr
    assert "must stay free for Hermes" in cli("status", "--check", store, expect=3).stdout
    (small_disk / "filler").unlink()
    incremental(store)
    assert (scan(store).duplicates, status(store).passed_over) == (0, ())


def interrupted_before_the_vacuum(store):
    def progress(task, *_):
        if task == "Vacuuming":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        repair(store, reclaim=True, options=NO_BACKUP, progress=progress)


RUNS = {
    "repair": lambda store: repair(store, options=NO_BACKUP),
    "incremental": incremental,
    "upgrade": lambda store: upgrade(store, options=NO_BACKUP),
    "cut short": interrupted_before_the_vacuum,
}


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("layout", ["schema22", "schema31-trigram"])
def test_a_chat_that_is_deleted_afterwards_leaves_no_more_than_without_us(tmp_path, layout, run, way):
    secret = "The Quince Ledger in so many Words"
    clean = "".join(f"30: U {secret} {n}\n2: A {'yes ' * 300}\n" for n in range(20))
    noted = f"30: U [System note: {secret}]\\n\\nhi\n2: U#1 hi, a hello"
    left = []
    for name in ("untouched", "repaired"):
        store = stores.create(tmp_path / name, layout, clean=clean, noted=noted, s=script.DAMAGE * 9)
        if name == "repaired":
            RUNS[run](store)
        stores.run_script(
            store,
            """PRAGMA secure_delete = ON; DELETE FROM messages WHERE session_id != 's';
            DELETE FROM sessions WHERE id != 's'""",
        )
        left.append(store.read_bytes().count(b"Quince Ledger"))
    assert left[1] <= left[0] + (run == "upgrade")  # adding the keys splits pages; see docs/storage.md


def test_the_last_backup_goes_although_all_its_chats_have(damaged):
    cli("repair")
    stores.run_script(damaged, "DELETE FROM messages; DELETE FROM sessions")
    assert (len(backups(damaged, keep=0).deleted), stores.backups(damaged)) == (1, [])


def page(store, name):
    [(root,)] = stores.sql(store, "SELECT rootpage FROM sqlite_master WHERE name = ?", name)
    return slice((root - 1) * 4096, root * 4096)


@pytest.mark.parametrize("index", ["by_session", "by_state"])
@pytest.mark.parametrize("command", [incremental, repair, upgrade])
def test_no_merge_rests_on_an_index_alone(tmp_path, command, index):
    store = stores.create(tmp_path, s="30: U ok\n2: A Done.\n9: U#1 ok", later="900: U hi")
    reply = stores.rows(store)[2]
    stores.sql(store, "DELETE FROM messages WHERE id = 2")
    lacking = store.read_bytes()[where := page(store, index)]
    stores.insert(store, [{name: value for name, value in reply.items() if value is not None}])
    content = bytearray(store.read_bytes())
    content[where] = lacking
    store.write_bytes(content)
    try:
        command(store)
    except DedupError as error:
        assert error.code == "damaged"  # noqa: PT017
    assert stores.sql(store, "SELECT count(*) FROM messages NOT INDEXED") == [(4,)]


@pytest.mark.parametrize("command", [incremental, repair, upgrade])
@pytest.mark.parametrize(("journalled", "views"), [(False, 0), (True, 0), (False, 40)])
def test_a_page_that_is_both_in_use_and_free_is_refused(tmp_path, command, journalled, views):
    store = stores.create(tmp_path, "schema31", first=script.PAIR)
    bulk.append(store, bulk.tripled(200, 0))
    if journalled:
        repair(store, options=NO_BACKUP)
    stores.write(store, script.DAMAGE)
    stores.run_script(store, "".join(f"CREATE VIEW v{n} AS SELECT 1;" for n in range(views)))
    stores.run_script(store, "VACUUM; CREATE TABLE t AS SELECT zeroblob(20000); DROP TABLE t")
    content = bytearray(store.read_bytes())
    [leaf] = struct.unpack(
        ">I", (root := content[page(store, "messages")])[int.from_bytes(root[12:14]) :][:4]
    )
    [trunk] = struct.unpack(">I", content[32:36])
    struct.pack_into(">I", content, (trunk - 1) * 4096 + 8, leaf)
    store.write_bytes(content)

    with pytest.raises(DedupError, match="damaged"):
        command(store)
    assert store.read_bytes() == content


@pytest.mark.parametrize(
    ("how", "compacts"),
    [
        ({"vacuum": True}, True),
        ({"options": WriteOptions(vacuum=True)}, True),
        ({"vacuum": False, "options": WriteOptions(vacuum=True)}, False),
    ],
)
@pytest.mark.parametrize("command", [repair, reclaim])
def test_vacuum_has_the_last_word(damaged, command, how, compacts):
    assert bool(command(damaged, **how).file_bytes) == compacts


def test_a_dry_run_warns_of_the_room_and_the_backup_is_blamed_only_if_it_is_the_cause(small_disk):
    store = stores.create(small_disk, s=script.DAMAGE)
    assert "little room" not in cli("repair", "--dry-run", store).stdout
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - RESERVE // 2))
    report = cli("repair", "--dry-run", store).stdout
    assert ("little room" in report, "--backup-dir" in report) == (True, False)


def test_a_vacuum_leaves_the_reserve_however_wrong_the_estimate_was(small_disk, monkeypatch):
    store = stores.create(small_disk, "schema31", s=script.DAMAGE)
    stores.sql(store, "CREATE TABLE files AS SELECT randomblob(6000000)")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - RESERVE - 3_000_000))
    monkeypatch.setattr(Space, "given_back", lambda *_: 6_000_000)
    monkeypatch.setattr(room, "_SPREAD", 0.01)
    result = repair(store, vacuum=True, options=NO_BACKUP)
    assert (result.removed, result.saved, result.file_bytes) == (9, True, None)
    assert "must stay free for Hermes" in result.warnings[0]
