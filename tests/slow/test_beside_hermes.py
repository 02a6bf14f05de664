"""Commands beside the real Hermes 0.19.0."""

import subprocess
import sys
import time
from functools import partial

import pytest

from hermes_dedup import StoreInUse, WriteOptions, restore, scan, undo, upgrade
from hermes_dedup.results import Event
from hermes_dedup.store.file import holders
from tests.support import hermes, stores

JOURNAL_MODES = ["WAL", "DELETE"]


@pytest.mark.parametrize("mode", JOURNAL_MODES)
def test_scans_beside_a_writing_hermes(damaged, mode):
    writer = hermes.start(
        "0.19.0",
        damaged,
        f"""
        import time
        db._conn.execute("PRAGMA journal_mode = {mode}")
        db.create_session("new", "cli")
        print(flush=True)
        result = [time.sleep(0.005) or db.append_message("new", "user", str(n)) for n in range(200)]
        """,
    )
    writer.stdout.readline()
    seen = set()
    while writer.poll() is None:
        result = scan(damaged)
        assert result.duplicates == 9
        seen.add(result.rows)
    assert len(set(hermes.finish(writer))) == 200
    assert len(seen) > 2
    stores.assert_sound(damaged)


def test_a_scan_starts_over_if_hermes_wakes_a_store_at_rest(damaged):
    woken = []

    def wake(*_):
        if not woken:
            woken.append(hermes.run("0.19.0", damaged, "db.append_message('s', 'user', 'x' * 50_000)"))

    assert scan(damaged, progress=wake).rows == 17


STARTING = """
import json, sys
from pathlib import Path
from hermes_state import SessionDB
print(flush=True)
input()
db = SessionDB(Path(sys.argv[1]))
db.append_message("s", "user", "the next message")
db.close()
"""
PHASES = {
    upgrade: (
        "Reading sessions",
        "Checking the file",
        "Backing up",
        "Journalling",
        "Removing copies",
        "Indexing",
        "Writing keys",
        "Verifying",
        "Committing",
        Event.SAVED,
        "Vacuuming",
    ),
    undo: ("Restoring", "Indexing"),
    restore: ("Backing up", "Restoring"),
}


@pytest.mark.parametrize("mode", JOURNAL_MODES)
@pytest.mark.parametrize(("command", "phase"), [(c, phase) for c in PHASES for phase in PHASES[c]])
def test_a_hermes_that_opens_the_store_in_any_phase_stores_its_next_message(
    damaged, monkeypatch, command, phase, mode
):
    monkeypatch.setattr("hermes_dedup.run.backup._PAGES_PER_STEP", 5)
    stores.set_journal_mode(damaged, mode)
    target = damaged if command is upgrade else upgrade(damaged).backup
    before = stores.said(damaged)
    program = [sys.executable, "-S", "-c", STARTING, damaged]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, env=hermes.environment("0.19.0", damaged.parent), **pipes) as starting:
        starting.stdout.readline()

        def progress(task, *_):
            if task == phase and not starting.stdin.closed:
                starting.stdin.write("\n")
                starting.stdin.close()
                while starting.pid not in [holder.pid for holder in holders.processes(damaged).found]:
                    time.sleep(0.01)
                time.sleep(0.2)

        options = WriteOptions(vacuum=True, verify=True, on_event=progress)
        run = partial(command, target if command is restore else damaged, options=options, progress=progress)
        if phase in (Event.SAVED, "Vacuuming"):
            assert "vacuum failed. Hermes has started" in run().warnings[-1]
        else:
            with pytest.raises(StoreInUse, match="gave way"):
                run()
    assert starting.returncode == 0
    *said, last = stores.said(damaged)
    assert last[1] == "the next message"
    assert (said == before) == (phase not in (Event.SAVED, "Vacuuming"))
    stores.assert_sound(damaged)
