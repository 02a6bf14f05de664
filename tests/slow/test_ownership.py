"""Root, other users and read-only mounts."""

import os
import shutil
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from hermes_dedup import restore, scan, upgrade
from tests.support import script, stores

pytestmark = pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")

OWNER, STRANGER = 10_000, 10_001
DROP_A_COPY = "DELETE FROM messages WHERE id = 14"


@pytest.fixture
def store():
    """Outside pytest's folders, which only their owner may enter. Anyone may create files beside it."""
    home = Path(tempfile.mkdtemp())
    path = stores.create(home, s=script.DAMAGE)
    home.chmod(0o777)
    path.chmod(0o644)
    os.chown(path, OWNER, OWNER)
    yield path
    shutil.rmtree(home)


def as_user(user, store, code):
    """That user may have no right to read this Python or this checkout. So the program first loads what
    it would read later: `heapq` for `Counter`, and the revisions."""
    load = "import heapq, os, sys; from hermes_dedup import *; import hermes_dedup.revisions as r; r.every()"
    program = f"{load}; os.setgid({user}); os.setuid({user}); p = sys.argv[1]; {code}"
    return subprocess.run([sys.executable, "-c", program, store], capture_output=True, text=True)


def leave_wal(store, state):
    """Returns how many duplicates there then are."""
    if state == "at rest":
        return 9
    stores.crash(store, DROP_A_COPY)
    if state == "without shm":
        store.with_name("state.db-shm").unlink()
    return 8


STATES = ["at rest", "with shm", "without shm"]


def test_what_root_creates_belongs_to_the_owner(store):
    store.chmod(0o640)
    during = set()

    def look(task, *_):
        if task == "Writing keys":
            during.update((file.name, file.stat().st_uid) for file in store.parent.iterdir())

    backup = upgrade(store, progress=look).backup

    assert during == {("state.db", OWNER), ("state.db-wal", OWNER), ("backups", OWNER)}
    status = backup.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (OWNER, OWNER, 0o640)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("user", [STRANGER, 0])
def test_a_scan_by_someone_else_leaves_hermes_able_to_write(store, state, user):
    duplicates = leave_wal(store, state)
    done = as_user(user, store, "print(scan(p).duplicates)")
    assert done.stdout == f"{duplicates}\n", done.stderr
    assert {file.stat().st_uid for file in store.parent.iterdir()} == {OWNER}
    write = "sys.modules['sqlite3'].connect(p).executescript('DELETE FROM messages WHERE id = 16')"
    assert as_user(OWNER, store, write).returncode == 0
    assert len(stores.rows(store)) == duplicates + 6


def test_a_write_by_someone_else_is_refused_before_it_creates_a_file(store):
    assert "not writable" in as_user(STRANGER, store, "repair(p)").stderr
    assert os.listdir(store.parent) == ["state.db"]


@pytest.mark.parametrize("state", STATES)
def test_a_read_only_mount(small_disk, state):
    store = stores.create(small_disk, s=script.DAMAGE)
    duplicates = leave_wal(store, state)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    assert scan(store).duplicates == duplicates
    assert "not writable" in stores.cli("repair", store, expect=1).stderr


@pytest.mark.parametrize("mode", [0o600, 0o400])
def test_a_missing_store_that_root_restores_belongs_to_the_homes_owner(store, mode):
    backup = upgrade(store).backup
    os.chown(store.parent, OWNER, OWNER)
    os.chown(backup, 0, 0)
    backup.chmod(mode)
    store.unlink()
    restore(backup)
    assert (
        as_user(OWNER, store, f"import sqlite3; sqlite3.connect(p).executescript({DROP_A_COPY!r})").returncode
        == 0
    )
    assert len(stores.rows(store)) == 15
