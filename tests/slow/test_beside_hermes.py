"""Commands beside the real Hermes 0.19.0."""

import pytest

from hermes_dedup import scan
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
