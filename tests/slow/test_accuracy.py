"""Small runs of the accuracy benchmark, on stores that real Hermes releases write."""

from itertools import pairwise

import pytest

from hermes_dedup import repair
from tests import accuracy
from tests.support import ledger, script, stores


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
        if a["role"] == b["role"] == "user"
        and a["content"] == b["content"]
        and b["id"] not in truth.first_writes
    }


def test_a_real_gateways_replays_go_and_group_by_loses_messages(tmp_path):
    store, truth = written(tmp_path, "0.19-gateway-replay", chats=4, turns=7)
    ours, by_sql, _ = (accuracy.score(store, truth, m) for m in accuracy.METHODS.values())
    assert ours.removed > 0
    assert not ours.lost
    assert by_sql.lost


@pytest.mark.parametrize(
    "name", ["0.19-api-repeats", "0.19-api-refusals", "0.19-api-no-usage", "0.19-api-some-usage"]
)
def test_api_clients_lose_nothing_however_fast_the_machine(tmp_path, name):
    store, truth = written(tmp_path, name, chats=2, turns=6)
    assert truth.first_writes == {}
    assert len(accuracy.score(store, truth, accuracy.METHODS["GROUP BY payload"]).lost) > 5
    assert (stores.sql(store, "SELECT sum(api_call_count) FROM sessions") == [(0,)]) == ("no-usage" in name)
    assert accuracy.score(store, truth, repair) == (0, [], [])
    for pace in (0.05, 0.01, 0.001):
        accuracy.speed_up(store, pace)
        assert accuracy.score(store, truth, repair) == (0, [], []), pace


def test_codex_echoes_go_and_resends_stay(tmp_path):
    store, truth = written(tmp_path, "0.19-codex", chats=2, turns=6)
    echoes = truth.first_writes
    answered = {a["id"] for a, b in neighbours(store) if a["id"] in echoes and b["role"] == "assistant"}
    assert len(answered) > 5
    assert resends(store, truth)
    messages, _ = accuracy.census(store, truth)

    repair(store)

    assert accuracy.census(store, truth)[0] == messages
    left = stores.rows(store)
    assert sum(echo in left and echoes[echo] in left for echo in answered) <= 0.1 * len(answered)


def test_a_resend_that_the_gateway_refuses_is_no_echo(tmp_path):
    store, truth = written(tmp_path, "0.16-refusals", chats=1, turns=6)
    apologised_to = {
        a["id"] for a, b in neighbours(store) if b["role"] == "assistant" and not b["finish_reason"]
    }
    assert apologised_to & resends(store, truth)
    assert not accuracy.score(store, truth, repair).lost


@pytest.mark.parametrize("name", ["0.16-random", "0.19-random"])
def test_random_chats_lose_nothing_but_to_the_known_limit(tmp_path, name):
    store, truth = written(tmp_path, name, chats=3, turns=10)
    origins = [origin for chat in truth.sends for origin in ledger.origins(chat).values()]
    assert any(origin.rewrites for origin in origins)
    assert bool(truth.first_writes) == (name == "0.16-random")
    assert accuracy.score(store, truth, accuracy.METHODS["GROUP BY payload"]).lost
    assert [ledger.story(truth.sends, row_id) for row_id in accuracy.score(store, truth, repair).lost] == []
    assert accuracy.read(store.parent)[1] == truth


def ledger_of(*sends):
    """One chat. A send is its text, and the live rows after it: "1U 2U# 3A" is "ok" twice and an answer."""
    chat = []
    for text, rows in sends:
        cells = [
            (int(row[0]), *(("user", "ok") if "U" in row else ("assistant", "Noted.")), row[2:] or None)
            for row in rows.split()
        ]
        fate, model = ("answer", ["Noted."]) if rows.endswith("A") else ("refusal", [None])
        session = "branch" if text == "/branch" else chat[-1]["session"] if chat else "first"
        chat.append({"text": text, "fate": fate, "model": model, "session": session, "rows": cells})
    return [chat]


@pytest.mark.parametrize(
    ("sends", "copies", "known_limits"),
    [
        ([("ok", "1U 2U#")], {2: 1}, []),
        ([("ok", "1U"), ("ok", "1U 2U#")], {}, [(1, 2)]),
        ([("ok", "1U"), ("ok", "1U 2U# 3A")], {}, []),
        ([("ok", "1U"), ("ok", "1U 2U 3U#")], {3: 2}, []),
        ([("ok", "1U 2U"), ("ok", "1U 2U 3U#")], {2: 1}, []),
        ([("ok", "1U"), ("/retry", "2U"), ("ok", "2U 3U#")], {}, []),
        ([("ok", "1U"), ("/branch", "2U"), ("ok", "2U 3U#")], {}, []),
        ([("ok", "1U"), ("ok", "1U 2U#"), ("ok", "1U 2U# 3U#"), ("/retry", "4U 5U# 6U")], {}, []),
        ([("ok", "1U 2U#"), ("/retry", "3U 4U 5U")], {5: 4}, []),
        ([("ok", "1U 2U#"), ("/branch", "3U 4U")], {2: 1, 4: 3}, []),
    ],
)
def test_the_ledger_follows_rewrites_and_excuses_only_the_known_limit(sends, copies, known_limits):
    assert ledger.first_writes(ledger_of(*sends)) == copies
    assert ledger.known_limits(ledger_of(*sends)) == known_limits


def test_the_known_limit_excuses_one_row_of_its_pair_and_never_both(tmp_path):
    store = stores.create(tmp_path, "schema22", s=script.PAIR)
    first, second = list(stores.rows(store))[:2]
    truth = accuracy.Truth({}, [], [(first, second)])

    def deleting(last):
        return lambda trial: stores.sql(trial, f"DELETE FROM messages WHERE id <= {last}")

    assert accuracy.score(store, truth, deleting(first)) == (0, [], [first])
    assert accuracy.score(store, truth, deleting(second)) == (0, [first, second], [])
