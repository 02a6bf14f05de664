"""Huge cells, `reclaim` under a cap on memory, and the scored archives."""

import json
import shutil
import subprocess
import sys
import tracemalloc
from functools import partial

import pytest

from hermes_dedup import scan
from hermes_dedup.store.hermes.messages import BATCH, other_ids
from hermes_dedup.store.readonly import read_store
from tests.store.test_odd_stores import NO_FTS, round_trip
from tests.support import hermes, stores


def test_cells_of_50_mb_are_repaired_and_restored_exactly(tmp_path):
    round_trip(
        tmp_path, NO_FTS + "UPDATE messages SET content = hex(zeroblob(25000000)) WHERE id IN (14, 15)"
    )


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
    capped = {"apart": True, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_AS, (250_000_000,) * 2)}
    assert "Found 296 archived" in stores.cli("scan", **capped).stdout
    live = shutil.copy(store, tmp_path / "live.db")
    assert "Removed 296" in stores.cli("reclaim", "--no-backup", **capped).stdout

    stores.sql(live, "UPDATE messages SET active = 1")
    assert (
        stores.cli_json("show", "s", live, expect=1, **capped)["stores"][0]["error"]["code"]
        == "out_of_memory"
    )


def with_peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_long_session_holds_the_text_of_its_copies_once(tmp_path):
    store = stores.create(tmp_path, "schema31")
    stores.insert(store, [{"role": "user", "content": " " * 20_000, "timestamp": 10.5}] * (BATCH + 1))
    result, peak = with_peak(lambda: scan(store))
    assert result.rows == BATCH + 1
    assert peak < BATCH * 20_000 / 4


def test_finding_the_rows_that_stay_holds_only_their_ids(tmp_path):
    store = stores.create(tmp_path, "schema31")
    stores.insert(store, [{"role": "user", "content": "", "timestamp": 10.5}] * 5000)
    going = [*range(2, 2500), *range(2501, 5000)]
    staying, peak = read_store(store, lambda opened: with_peak(lambda: other_ids(opened, going)))
    assert staying == [1, 2500, 5000]
    assert peak < 8 * len(going)


ARCHIVES = hermes.ROOT.parent / "shared" / "archives"


@pytest.mark.skipif(not ARCHIVES.exists(), reason="there are no scored stores beside the checkout")
def test_the_scored_stores():
    scorer = [
        sys.executable,
        ARCHIVES.with_name("tools") / "score_archive.py",
        f"{' '.join(stores.CLI)} reclaim {{}}",
    ]
    for folders, floor in (([], 0.9), ([ARCHIVES.with_name("reports") / "restamped-archive-v31"], 0.5)):
        done = subprocess.run([*scorer, *folders], capture_output=True, text=True)
        scores = [tuple(map(int, line.split()[1].split("/"))) for line in done.stdout.splitlines()]
        assert done.returncode == 0, done.stdout
        assert min(removed / copies for removed, copies in scores) >= floor


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_at_any_cap_reclaim_works_or_names_the_memory(tmp_path):
    import resource

    store = stores.create(tmp_path / "home", "schema31")
    row = {"role": "user", "content": "x" * 12_000_000, "active": 0, "compacted": 1}
    stores.insert(store, [row | {"timestamp": time} for time in (10.5, 11.5) * 2])
    endings = set()
    for megabytes in range(60, 200, 5):
        cap = partial(resource.setrlimit, resource.RLIMIT_AS, (megabytes * 10**6,) * 2)
        done = subprocess.run(
            [*stores.CLI, "reclaim", "--dry-run", "--json"], capture_output=True, preexec_fn=cap
        )
        error = json.loads(done.stdout)["stores"][0]["error"]
        endings.add(error and error["code"])
    assert endings == {"out_of_memory", None}
