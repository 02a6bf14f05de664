"""`review`: one sitting settles the doubtful rows of a home. tests/slow/offline has it on a real terminal."""

import io
import json
import sqlite3
from contextlib import closing

import pytest

from hermes_dedup import answer, questions, repair, scan, show, status, undo
from hermes_dedup.planning.session import Planner
from tests.support import script, stores
from tests.support.stores import cli, cli_json

TAP = "30: U hm\n0.4: U hm\n2: A So.\n"


@pytest.fixture
def home(tmp_path):
    """By cost, its questions are about `large`, `medium` and `small`, and then about the unclear `tap`."""
    main = stores.create(tmp_path / "home", small=script.history(4), tap=TAP, large=script.history(4, 9))
    work = stores.create(tmp_path / "home" / "profiles" / "work", medium=script.history(4, 3))
    stores.sql(main, "UPDATE sessions SET title = 'Trip to Lisbon' WHERE id = 'large'")
    return main, work


@pytest.fixture
def sit(monkeypatch):
    """Runs `review` with these keys. A function among them is called while the question is open."""

    class Keys(io.StringIO):
        def readline(self, *_):
            while self.left and callable(self.left[0]):
                self.left.pop(0)()
            return f"{self.left.pop(0)}\n" if self.left else ""

    def run(*keys, options=(), expect=0):
        typed = Keys()
        typed.left = list(keys)
        with monkeypatch.context() as patch:
            patch.setattr("hermes_dedup.cli.terminal.can_ask", lambda: True)
            done = cli("review", *options, stdin=typed, expect=expect)
        assert typed.left == []
        return done.stdout + done.stderr

    return run


def sizes(home):
    return {name: len(stores.said(store, name)) for store in home for name in stores.rows(store, "sessions")}


def test_likely_copies_lead_the_scan_until_they_are_answered(home, sit):
    report = cli("scan", "--check", expect=3).stdout
    assert report.startswith("Found 104 likely copies in 2 stores.")
    assert "Unclear, and left alone: 1 row in 1 chat" in report
    assert "Next: hermes-dedup review" in report
    assert cli("scan", "--quiet").stdout.count("likely copies") == 2
    assert all("Left: 104 likely copies" in cli("repair", *more).stdout for more in ([], ["--dry-run"]))

    said = sit("y", "n", "y", "")

    assert '1 of 3. "Trip to Lisbon" in default. Likely copies: 72 rows, about 162 tokens' in said
    assert sizes(home) == {"large": 8, "medium": 32, "small": 8, "tap": 3}
    assert cli("scan", "--check", "--quiet").stdout == ""


def test_one_undo_reverses_both_answers_in_every_store(home, sit):
    before = [stores.data(store) for store in home], cli_json("review")
    sit("y", "n", "n", "y", "y")
    assert (cli_json("review")["stores"][0]["result"]["questions"], len(stores.backups(home[0]))) == ([], 1)
    cli("undo")
    assert ([stores.data(store) for store in home], cli_json("review")) == before


@pytest.mark.parametrize(
    ("keys", "left"),
    [
        (["", "a", "n"], [80, 8, 8, 3]),
        (["what?", "v", "yes", "q"], [8, 32, 16, 3]),
        (["", "", "", "y", "a", "y"], [80, 32, 16, 2]),
        (["q"], [80, 32, 16, 3]),
    ],
)
def test_the_keys(home, sit, keys, left):
    sit(*keys)
    assert sizes(home) == dict(zip(("large", "medium", "small", "tap"), left, strict=True))


def test_it_shows_the_rows_and_says_what_speaks_for_and_against(home, sit):
    said = sit("v", "q")
    assert "4 different prompts come 36 times more" in said
    assert all(words in said for words in ("For: ", "Against: ", "same as", "question 0"))


def test_a_dry_run_and_an_end_of_input_change_nothing(home, sit):
    before = stores.files(home[0].parent)
    assert "Would remove 104" in sit("a", "", options=["--dry-run"])
    assert "Stopped. Nothing was changed" in sit("y", expect=1)
    assert stores.files(home[0].parent) == before


def test_it_reads_one_chat_for_its_first_question(home, sit, monkeypatch):
    for store in home:
        repair(store, incremental=True)
    read, live = [], Planner.read_live
    monkeypatch.setattr(Planner, "read_live", lambda *given: read.append(given[1]) or live(*given))
    sit("q")
    assert read == ["large"]


def test_all_likely_reads_each_store_once_more_and_leaves_what_was_skipped(tmp_path, sit, monkeypatch):
    store = stores.create(tmp_path / "home", **{f"chat{n}": script.history(4, 9 - n) for n in range(6)})
    reads = []
    monkeypatch.setattr(
        "hermes_dedup.cli.review.questions", lambda *a, **named: reads.append(a) or questions(*a, **named)
    )
    sit("", "a")
    assert (len(reads), [q.session_id for q in questions(store).questions]) == (3, ["chat0"])


def test_answers_wait_for_a_store_that_is_in_use(home, sit):
    with closing(sqlite3.connect(home[0])) as hermes:
        hermes.execute("SELECT * FROM sessions").fetchall()
        said = sit("y", "y", "n", "", expect=4)
    assert "Your answers are kept" in said
    assert "gateway stop" in said
    assert "plugin" not in said
    assert sizes(home) == {"large": 80, "medium": 8, "small": 16, "tap": 3}
    [file] = home[0].parent.glob("logs/*answers*")
    assert "question" not in file.read_text()

    assert "2 answers from last time" in sit("", "")

    assert (sizes(home)["large"], scan(home[0]).likely, file.exists()) == (8, 0, False)


@pytest.mark.parametrize("options", [["--include-likely"], ["--include-doubtful", "--session", "large"]])
def test_a_no_that_waits_holds_against_other_commands(home, sit, options):
    with closing(sqlite3.connect(home[0])) as hermes:
        hermes.execute("SELECT * FROM sessions").fetchall()
        sit("n", "q", expect=4)
    assert "Kept 72 rows as real" in cli("repair", *options).stdout
    assert sizes(home)["large"] == 80


def test_likely_copies_wait_while_their_merge_would_put_the_chat_at_risk(tmp_path, sit):
    store = stores.create(tmp_path / "home", "schema14", s=script.history(4) + "30: U unanswered")
    repair(store, incremental=True)
    report = cli("scan", "--check").stdout
    assert ("Not merged: 8 rows in s." in report, "review" in report) == (True, False)
    assert ("nothing to ask" in sit(), questions(store).questions) == (True, ())

    stores.sql(store, "UPDATE sessions SET ended_at = 1")  # as after /new

    assert (scan(store).likely, repair(store, include_likely=True).removed) == (8, 8)


def renumber(store, *, restamp):
    """What a rewrite does."""
    columns = f"session_id, role, content, finish_reason, timestamp + {restamp * 1000}"
    stores.run_script(
        store,
        f"""CREATE TEMP TABLE old AS SELECT * FROM messages; DELETE FROM messages;
        INSERT INTO messages (session_id, role, content, finish_reason, timestamp)
        SELECT {columns} FROM old ORDER BY id""",
    )


MEANWHILE = {
    "a new turn": (lambda store: stores.write(store, "@9000.5: U new\n2: A So.", "large"), 10),
    "more copies": (lambda store: stores.write(store, script.history(4).splitlines()[-1], "large"), 16),
    "new ids": (lambda store: renumber(store, restamp=False), 8),
    "new ids and times": (lambda store: renumber(store, restamp=True), 80),
    "an edit": (lambda store: stores.sql(store, "UPDATE messages SET content = 'x' WHERE id = 50"), 80),
    "a deletion": (lambda store: stores.sql(store, "DELETE FROM messages WHERE session_id = 'large'"), 0),
}


@pytest.mark.parametrize("change", MEANWHILE)
def test_an_answer_reaches_only_the_rows_that_it_was_about(home, sit, change):
    write, left = MEANWHILE[change]
    said = sit(lambda: write(home[0]), "y", "q")
    assert (len(stores.said(home[0], "large")), "no longer fits" in said) == (left, left in (0, 80))


@pytest.mark.parametrize("restamp", [None, False, True])
def test_rows_that_were_called_real_go_only_by_name(home, restamp):
    store = home[0]
    assert answer(store, real=questions(store).questions).kept_real == 81
    if restamp is not None:
        renumber(store, restamp=restamp)
    assert (scan(store).doubtful, questions(store).questions) == (0, ())
    assert repair(store, sessions=["large", "tap"], include_likely=True, include_doubtful=True).removed == 0
    [row] = (row for row in show(store, "tap").rows if row.real_because == "you have said so")
    assert repair(store, rows=[row.id]).removed == 1
    undo(store)
    assert (len(stores.said(store, "tap")), scan(store).doubtful) == (3, 0)


def test_without_a_terminal_it_lists_and_a_program_answers_by_id(home):
    before = stores.files(home[0].parent)
    text, listed = cli("review").stdout, cli("review", "--json").stdout
    [large, small, tap], [medium] = (entry["result"]["questions"] for entry in json.loads(listed)["stores"])
    assert stores.files(home[0].parent) == before
    assert [line[:12] for line in text.splitlines() if "request" in line] == [
        question["id"] for question in (large, medium, small, tap)
    ]
    assert [question.id for question in questions(home[0]).questions] == [large["id"], small["id"], tap["id"]]
    assert "question 0" not in text + listed

    cli("review", "--merge", large["id"], "--merge", medium["id"], "--real", tap["id"])

    assert sizes(home) == {"large": 8, "medium": 8, "small": 16, "tap": 3}
    assert (
        cli_json("review", "--merge", small["id"], "--real", tap["id"], expect=1)["error"]["code"]
        == "not_doubtful"
    )
    assert (sizes(home)["small"], status(home[0]).problems) == (16, ())


def test_a_broken_store_does_not_end_the_sitting(home, sit):
    home[1].write_text("x" * 999)
    assert "not an SQLite database" in sit("a", "", expect=1)
    assert len(stores.said(home[0], "large")) == 8


def test_include_likely_leaves_the_unclear_rows(home):
    repair(home[0], incremental=True)
    assert "Would remove 8 " in cli("repair", "--include-likely", "--dry-run", "--session", "small").stdout
    cli("repair", "--include-likely")
    assert sizes(home) == {"large": 8, "medium": 8, "small": 8, "tap": 3}


@pytest.mark.parametrize(
    "text",
    [
        r"30: U hi, U [Workspace: /srv]\nhi" + "\n2: A hello",
        "30: U a\n9: U b\n2: A 1\n" + r"9: U a\n\nb",
        r"30: U a\n\nb" + "\n2: A 1\n9: U a, U b",
    ],
)
def test_merging_a_reworded_prompt_drops_no_word(tmp_path, text):
    def words():
        return {word for _, content, _ in stores.said(store) for word in content.split()}

    store = stores.create(tmp_path, s=text)
    before, original = words(), stores.data(store)
    assert answer(store, merge=questions(store).questions).removed
    assert (words(), scan(store).doubtful) == (before, 0)
    stores.assert_sound(store)
    undo(store)
    assert stores.data(store) == original


def test_long_listings_are_summed_up(tmp_path):
    store = stores.create(
        tmp_path / "home", s=script.history(40, 9), **{f"c{n}": script.DAMAGE * 9 for n in range(60)}
    )
    assert "? 81 to 800: 720 rows, likely" in cli("show", "s").stdout
    repair(store)
    lengths = [len(cli("show", *words).stdout.splitlines()) for words in (["s"], ["c10"], ["--run", 1])]
    assert max(lengths) <= 100 < len(cli("show", "s", "--full").stdout.splitlines())
    only = cli("show", "--run", 1, "--session", "c59", "--full").stdout
    assert (only.count("copy of"), "c10" in only) == (81, False)
