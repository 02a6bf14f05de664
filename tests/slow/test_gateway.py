"""The real gateway, before and after us."""

from hermes_dedup import repair, scan, upgrade
from tests.support import hermes, stores


def texts(store):
    return [
        content for (content,) in stores.sql(store, "SELECT content FROM messages WHERE content NOT NULL")
    ]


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


def test_0_16_really_loses_the_next_message_of_a_session_that_we_call_at_risk(tmp_path):
    store = tmp_path / "state.db"
    hermes.chat("0.16.0", tmp_path, "hello", "refuse this")
    assert scan(store).sessions[0].at_risk

    repair(store)
    hermes.chat("0.16.0", tmp_path, "next")

    assert texts(store) == ["hello", "re: hello", "refuse this", "re: next"]
