"""Small runs of the accuracy benchmark, on stores that real Hermes releases write."""

from itertools import pairwise

import pytest

from hermes_dedup import repair
from tests import accuracy
from tests.support import stores


def written(tmp_path, name, **size):
    store = tmp_path / "home" / "state.db"
    return store, accuracy.write(accuracy.SCENARIOS[name], store.parent, seed=1, **size)


def neighbours(store):
    """Each live row with the next one of its session."""
    rows = [row for row in stores.rows(store).values() if row["role"] != "session_meta"]
    rows.sort(key=lambda row: row["session_id"])
    return [(a, b) for a, b in pairwise(rows) if a["session_id"] == b["session_id"]]


def resends(store, truth):
    """The ids of the real prompts that repeat an unanswered one."""
    return {
        b["id"]
        for a, b in neighbours(store)
        if a["role"] == b["role"] == "user" and a["content"] == b["content"] and b["id"] not in truth
    }


def test_a_real_gateways_replays_go_and_group_by_loses_messages(tmp_path):
    store, truth = written(tmp_path, "0.19-gateway-replay", chats=4, turns=7)
    (removed, lost), (_, lost_by_sql), _ = (
        accuracy.score(store, truth, m) for m in accuracy.METHODS.values()
    )
    assert removed > 0
    assert lost == 0 < lost_by_sql


@pytest.mark.parametrize(
    "name", ["0.19-api-repeats", "0.19-api-refusals", "0.19-api-no-usage", "0.19-api-some-usage"]
)
def test_api_clients_lose_nothing_however_fast_the_machine(tmp_path, name):
    store, truth = written(tmp_path, name, chats=2, turns=6)
    assert truth == {}
    assert accuracy.score(store, truth, accuracy.METHODS["GROUP BY payload"])[1] > 5
    assert (stores.sql(store, "SELECT sum(api_call_count) FROM sessions") == [(0,)]) == ("no-usage" in name)
    assert accuracy.score(store, truth, repair) == (0, 0)
    for pace in (0.05, 0.01, 0.001):
        accuracy.speed_up(store, pace)
        assert accuracy.score(store, truth, repair) == (0, 0), pace


def test_codex_echoes_go_and_resends_stay(tmp_path):
    store, truth = written(tmp_path, "0.19-codex", chats=2, turns=6)
    answered = {a["id"] for a, b in neighbours(store) if a["id"] in truth and b["role"] == "assistant"}
    assert len(answered) > 5
    assert resends(store, truth)
    messages, _ = accuracy.census(store, truth)

    repair(store)

    assert accuracy.census(store, truth)[0] == messages
    left = stores.rows(store)
    assert sum(echo in left and truth[echo] in left for echo in answered) <= 0.1 * len(answered)


def test_a_resend_that_the_gateway_refuses_is_no_echo(tmp_path):
    store, truth = written(tmp_path, "0.16-refusals", chats=1, turns=6)
    apologised_to = {
        a["id"] for a, b in neighbours(store) if b["role"] == "assistant" and not b["finish_reason"]
    }
    assert apologised_to & resends(store, truth)
    assert accuracy.score(store, truth, repair)[1] == 0
