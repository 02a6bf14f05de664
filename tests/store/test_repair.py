import json
import os
import stat
import sys
import tempfile

import pytest

from hermes_dedup import Change, DedupError, Merge, WriteOptions, repair, scan
from hermes_dedup.detect.plan import Plan, Removal
from hermes_dedup.detect.row import Link
from hermes_dedup.detect.rules.triple import SIGNED
from hermes_dedup.store.hermes import triggers
from tests.cases import NOTE
from tests.support import script, stores

modes = pytest.mark.skipif(sys.platform == "win32", reason="Windows has ACLs, which wine cannot show")


def test_reports_before_and_after(damaged):
    result = repair(damaged)
    assert result.rows == Change(before=16, after=7)
    assert result.by_role == {
        "assistant": Change(before=7, after=3),
        "tool": Change(before=3, after=1),
        "user": Change(before=5, after=2),
    }
    assert [(s.session_id, s.rows, s.messages) for s in result.sessions] == [("s", 15, 6)]
    assert not set(stores.KEYS) & {
        name for (name,) in stores.sql(damaged, "SELECT name FROM pragma_table_info('messages')")
    }


def test_dry_run_writes_nothing_and_foretells_the_run(damaged):
    before = stores.files(damaged.parent)
    preview = repair(damaged, dry_run=True)
    assert stores.files(damaged.parent) == before
    assert Merge(keep=15, remove=14, kind="pair") in preview.sessions[0].merges

    result = repair(damaged)

    assert (preview.rows, preview.by_role, preview.by_kind) == (result.rows, result.by_role, result.by_kind)
    assert set(range(1, 17)) - set(stores.rows(damaged)) == {m.remove for m in preview.sessions[0].merges}


def test_the_survivor_takes_what_only_its_copies_had(tmp_path):
    store = stores.create(tmp_path)
    stores.sql(store, 'ALTER TABLE messages ADD COLUMN "fork ""x"""')
    stores.write(store, f"30: U {NOTE}hi\n3: C ls, T files, U#7 hi {{api_content=sent}}")
    stores.sql(store, 'UPDATE messages SET "fork ""x""" = ? WHERE id = 4', b"\xff")

    repair(store)

    first = stores.rows(store)[1]
    taken = first["content"], first["platform_message_id"], first["api_content"], first['fork "x"']
    assert taken == ("hi", "7", "sent", b"\xff")
    assert stores.sql(store, "SELECT rowid FROM messages_fts WHERE messages_fts MATCH 'interrupted'") == []


def test_the_journal_holds_no_shared_text(tmp_path):
    store = stores.create(tmp_path, s=script.TRIPLE + f"30: U {NOTE}secret\n1: U#1 secret")
    repair(store)
    journal = json.dumps([stores.sql(store, f"SELECT * FROM hermes_dedup_{t}") for t in ("kept", "removed")])
    assert "System note" in journal
    assert not any(word in journal for word in ("secret", "weather", "forecast", "unny"))


def test_a_run_with_nothing_to_remove_leaves_no_trace(tmp_path):
    store = stores.create(tmp_path, s="30: U hi\n2: A Hi.")
    before = stores.files(tmp_path)
    assert repair(store).backup is None
    assert stores.files(tmp_path) == before


@modes
def test_backup_is_the_old_store_and_as_private(damaged, tmp_path):
    damaged.chmod(0o640)
    before = stores.state(damaged)
    backup = repair(damaged, options=WriteOptions(backup_dir=tmp_path / "new" / "folder")).backup
    assert os.listdir(tmp_path / "new" / "folder") == [backup.name]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o640
    assert stores.state(backup) == before


@modes
def test_a_backup_outside_a_private_home_is_private_too(damaged):
    damaged.chmod(0o644)
    damaged.parent.chmod(0o700)
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        os.chmod(public, 0o755)
        backup = repair(damaged, options=WriteOptions(backup_dir=public)).backup
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600


def test_only_the_named_sessions(tmp_path):
    store = stores.create(tmp_path, a=script.PAIR, b=script.PAIR)
    assert scan(store, sessions=["b"]).duplicates == repair(store, sessions=["b"]).removed == 1
    assert [session.session_id for session in scan(store).sessions] == ["a"]
    assert repair(store, sessions=[]).removed == 0
    with pytest.raises(DedupError, match="No session"):
        repair(store, sessions=["c"])


def test_message_count_never_falls_to_zero(damaged):
    stores.sql(damaged, "UPDATE sessions SET message_count = 5, tool_call_count = 1")
    repair(damaged)
    assert stores.sql(damaged, "SELECT message_count, tool_call_count FROM sessions") == [(7, 0)]


def test_vacuum_gives_the_space_back(tmp_path):
    store = stores.create(tmp_path, s=script.TRIPLE.replace("sunny", os.urandom(100_000).hex()))
    before = store.stat().st_size
    result = repair(store, options=WriteOptions(vacuum=True, verify=True))
    assert result.file_bytes == Change(before=before, after=store.stat().st_size)
    assert result.file_bytes.after < before / 2
    stores.assert_sound(store)


def test_an_oversized_session_is_refused_and_the_others_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr("hermes_dedup.planning.session.MAX_LIVE_ROWS", 10)
    store = stores.create(tmp_path, big=script.TRIPLE, small=script.PAIR)
    result = repair(store)
    assert result.by_kind == {"pair": 1}
    assert [(s.session_id, "limit is 10" in s.reason) for s in result.skipped] == [("big", True)]


SABOTAGE = {
    "no survivor": "AFTER DELETE ON messages BEGIN UPDATE messages SET active = 0 WHERE id = 1; END",
    "rows would be left": "AFTER DELETE ON messages BEGIN DELETE FROM messages WHERE id = 2; END",
    "lack the platform id": "BEFORE UPDATE OF platform_message_id ON messages "
    "BEGIN SELECT RAISE(IGNORE); END",
}


@pytest.mark.parametrize("problem", SABOTAGE)
def test_the_final_checks_stop_a_loss(tmp_path, monkeypatch, problem):
    monkeypatch.setattr(triggers, "require_harmless", lambda _: None)
    store = stores.create(tmp_path, s="30: U hi\n3: C ls, T files, U#1 hi")
    stores.sql(store, f"CREATE TRIGGER fork {SABOTAGE[problem]}")
    before = stores.state(store)
    with pytest.raises(DedupError, match=problem):
        repair(store)
    assert stores.state(store) == before


def test_a_wrong_plan_is_not_applied(damaged, monkeypatch):
    def wrong(live, *_, **__):
        return Plan((Removal(live[-2], live[0], Link(live[-2], live[0], SIGNED)),))

    monkeypatch.setattr("hermes_dedup.planning.live.plan_session", wrong)
    with pytest.raises(DedupError, match="not the same message"):
        repair(damaged)
    assert len(stores.rows(damaged)) == 16


def test_verify_stops_a_run_that_would_break_search(damaged):
    stores.sql(damaged, "DROP TRIGGER messages_fts_delete")
    with pytest.raises(DedupError, match="messages_fts would be out of step"):
        repair(damaged, options=WriteOptions(verify=True))
    assert len(stores.rows(damaged)) == 16
