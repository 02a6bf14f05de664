"""The real gateway, before and after us."""

import os
import sys

import pytest

from hermes_dedup import repair, scan, upgrade
from tests.support import hermes, stores
from tests.support.namespaces import Namespaces

LOOK_AROUND = """
import json, os, socket
with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
pids = sorted(int(name) for name in os.listdir("/proc") if name.isdigit())
print(json.dumps([pids, os.readlink("/proc/self/ns/net"), os.getcwd()]))
"""


def texts(store):
    return [
        content for (content,) in stores.sql(store, "SELECT content FROM messages WHERE content NOT NULL")
    ]


def test_a_whole_hermes_has_a_loopback_of_its_own_and_sees_no_other_process(tmp_path):
    with Namespaces() as inside:
        process = hermes.start_whole(inside, "0.19.0", tmp_path, [sys.executable, "-c", LOOK_AROUND])
        pids, network, folder = hermes.finish(process)
    assert (pids, folder) == ([1, 2], str(tmp_path))
    assert network != os.readlink("/proc/self/ns/net")


def test_0_16_doubles_a_message_and_0_19_carries_on_after_upgrade(tmp_path):
    store = tmp_path / "state.db"
    hermes.chat("0.16.0", tmp_path, "hello", "refuse this")
    assert texts(store) == ["hello", "re: hello", "refuse this", "refuse this"]

    assert len(upgrade(store).deferred) == 1
    hermes.chat("0.19.0", tmp_path, "again")
    assert upgrade(store).by_kind == {"pair": 1}
    prompts = hermes.chat("0.19.0", tmp_path, "more", "more")

    assert texts(store) == [
        "hello",
        "re: hello",
        "refuse this",
        "again",
        "re: again",
        *["more", "re: more"] * 2,
    ]
    assert "".join(prompts["more"]).count("refuse this") == 1
    assert upgrade(store).removed == 0
    stores.assert_keyed(store)
    stores.assert_sound(store)


@pytest.mark.parametrize("by_hand", [False, True])
def test_0_16_really_loses_the_next_message_if_a_session_at_risk_is_merged(tmp_path, by_hand):
    store = tmp_path / "state.db"
    hermes.chat("0.16.0", tmp_path, "hello", "refuse this")
    assert (scan(store).deferred[0].duplicates, repair(store).removed) == (1, 0)
    if by_hand:
        stores.sql(
            store, "DELETE FROM messages WHERE content = 'refuse this' AND platform_message_id IS NULL"
        )

    hermes.chat("0.16.0", tmp_path, "next")

    assert ("next" in texts(store), "re: next" in texts(store)) == (not by_hand, True)
