"""The real 0.19.0 gateway compacts, we reclaim, and it carries on."""

from hermes_dedup import reclaim, undo
from tests.support import hermes, stores

ROUND = [
    "read a",
    "ok",
    "ok",
    "oops",
    "/undo",
    "read b",
    "read and fill",
    "ok",
    "ok",
    "read c",
    "read and fill",
]
ROUND += ["ok", "ok", "/compress"]

READERS = """
    [session] = [s["id"] for s in db.search_sessions()]
    everything = {m["id"]: m for m in db.get_messages(session, include_inactive=True)}
    said = lambda m: json.dumps([m["role"], m["content"], m["tool_calls"]])
    result = {
        "model": db.get_messages_as_conversation(session),
        "session": db.get_session(session),
        "texts": sorted(set(map(said, everything.values()))),
        "hits": {
            word: sorted({said(everything[hit["id"]]) for hit in db.search_messages(word, limit=10_000)})
            for word in ("ok", "read", "line", "Summary", "oops")
        },
    }
"""


def test_hermes_sees_the_same_and_goes_on(tmp_path, monkeypatch):
    store, log = tmp_path / "state.db", tmp_path / "appended"
    monkeypatch.setenv("COMPACT", str(log))
    for _ in range(2):
        hermes.chat("0.19.0", tmp_path, *ROUND)
        rows, seen = stores.rows(store), hermes.run("0.19.0", store, READERS)
        archived = [row for row in rows.values() if not row["active"]]
        results = [row["content"] for row in archived if row["role"] == "tool"]
        assert any(not row["compacted"] for row in archived), "nothing was undone"
        assert min(map(len, results)) < max(map(len, results)) / 10, "no output was pruned"
        assert seen["hits"]["ok"]

        assert reclaim(store).removed > 5
        assert hermes.run("0.19.0", store, READERS) == seen
        assert set(map(int, log.read_text().split())) <= set(stores.rows(store)), "a real repeat went"

        undo(store)
        assert stores.rows(store) == rows
        reclaim(store)
        assert stores.sql(store, "PRAGMA integrity_check") == [("ok",)]
        for index in ("messages_fts", "messages_fts_trigram"):
            stores.sql(store, f"INSERT INTO {index} ({index}, rank) VALUES ('integrity-check', 1)")
