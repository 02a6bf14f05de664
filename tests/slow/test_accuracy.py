"""A small run of the accuracy benchmark, so that it keeps working."""

from tests import accuracy


def test_a_real_gateways_replays_go_and_group_by_loses_messages(tmp_path):
    store = tmp_path / "home" / "state.db"
    truth = accuracy.write(accuracy.SCENARIOS["0.19-gateway-replay"], store.parent, seed=1, chats=4, turns=7)
    (removed, lost), (_, lost_by_sql), _ = (
        accuracy.score(store, truth, m) for m in accuracy.METHODS.values()
    )
    assert removed > 0
    assert lost == 0 < lost_by_sql
