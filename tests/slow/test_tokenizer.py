"""Our SQLite is often not Hermes's. Rows that the two read differently must not be touched."""

import pytest

from tests.support import script, sqlites, stores
from tests.support.sqlites import READS_ON, STOPS_AT_NUL

IMAGE = '\0json:[{"type":"image_url"}]'
IMAGE_PAIR = f"30: U {IMAGE}\n4: U#9 {IMAGE}, a Nice.\n"

pytestmark = [
    pytest.mark.parametrize("layout", ["0.19.0", "schema31-trigram"]),
    pytest.mark.parametrize(("theirs", "ours"), [(STOPS_AT_NUL, READS_ON), (READS_ON, STOPS_AT_NUL)]),
]


@pytest.fixture
def written(tmp_path, layout, theirs):
    """Writes sessions under Hermes's SQLite."""

    def write(**sessions):
        store = stores.create(tmp_path, layout)
        calls = [f"stores.write(Path(sys.argv[1]), {text!r}, {name!r})" for name, text in sessions.items()]
        sqlites.run(theirs, "\n".join(calls), store)
        return store

    return write


def under(version, command, store, *options):
    return stores.cli_json(command, store, *options, apart=True, env=sqlites.environment(version))["stores"][
        0
    ]["result"]


def assert_sound(version, store):
    sqlites.run(version, "stores.assert_sound(Path(sys.argv[1]))", store)


@pytest.mark.parametrize("command", ["repair", "upgrade"])
def test_those_merges_wait_for_hermess_python_and_the_rest_is_done(written, theirs, ours, command):
    store = written(s=IMAGE_PAIR + script.DAMAGE)
    held = [{"session_id": "s", "rows": 1, "reason": "tokenizer", "name": "messages_fts_trigram"}]
    report = stores.cli(command, store, "--dry-run", apart=True, env=sqlites.environment(ours)).stdout
    assert "Held back: 1 row in 1 chat" in report
    assert "the Python that runs Hermes" in report

    for removed in (9, 0):  # so many that a safe index is refilled
        result = under(ours, command, store)
        assert (result["removed"], result["held"]) == (removed, held)
        assert_sound(theirs, store)

    result = under(theirs, command, store)
    assert (result["removed"], result["held"]) == (1, [])
    assert_sound(theirs, store)


def test_a_run_of_copies_is_held_whole(written, theirs, ours):
    store = written(s=script.TRIPLE.replace("weather?", f"seen: {IMAGE}") + script.PAIR)
    assert under(ours, "upgrade", store)["by_kind"] == {"pair": 1}
    assert under(theirs, "upgrade", store)["by_kind"] == {"triple": 8}
    assert_sound(theirs, store)


def test_undo_waits_too(written, theirs, ours):
    store = written(images=IMAGE_PAIR, text=script.PAIR)
    original = stores.data(store)
    assert under(theirs, "upgrade", store)["removed"] == 2

    result = under(ours, "undo", store)
    assert (result["restored"], [held["session_id"] for held in result["held"]]) == ({"text": 1}, ["images"])
    assert_sound(theirs, store)

    assert under(theirs, "undo", store)["restored"] == {"images": 1}
    assert stores.data(store) == original
    assert_sound(theirs, store)


def test_reclaim_waits_too(written, theirs, ours):
    flags = "{active=0} {compacted=1}"
    store = written(s=f"@10.5: U \0json:[] {flags}\n2: A Nice. {flags}\n" * 9)
    result = under(ours, "reclaim", store)
    assert (result["removed"], result["held"][0]["rows"]) == (8, 8)
    assert_sound_index = "stores.sql(sys.argv[1], sys.argv[2])"
    check = "INSERT INTO messages_fts_trigram (messages_fts_trigram, rank) VALUES ('integrity-check', 1)"
    sqlites.run(theirs, assert_sound_index, store, check)
    assert under(theirs, "reclaim", store)["removed"] == 8
    sqlites.run(theirs, assert_sound_index, store, check)
