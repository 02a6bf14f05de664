"""Each option of each writing command has its effect."""

import json
import os
import re
import shutil
import sqlite3
import threading
from types import SimpleNamespace

import pytest

from hermes_dedup import WriteOptions, questions, repair, upgrade
from hermes_dedup.cli.app import cli
from tests.support import script, stores

WRITING = [name for name, command in cli.commands.items() if "verify" in [p.name for p in command.params]]
ARCHIVED = "@10.5: U old {active=0} {compacted=1}\n2: A 1 {active=0} {compacted=1}\n" * 2
DOUBTFUL = "30: U hm\n6: U hm\n2: A So.\n30: U ah\n6: U ah"


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """One with work to do in the stores `default` and `work`, and one after that work."""
    fresh, done = (tmp_path_factory.mktemp(name) for name in ("fresh", "done"))
    for home in (fresh, done):
        store = stores.create(
            home,
            "schema31",
            d=DOUBTFUL,
            s=script.DAMAGE + ARCHIVED,
            t=script.PAIR + ARCHIVED,
            h=script.history(4),
        )
        work = stores.create(home / "profiles" / "work", "schema31", w=script.PAIR + ARCHIVED)
        (work.parent / "gateway.parked").touch()
    together = WriteOptions(invoked_at="2999-01-01T00:00:00+00:00")
    repair(store, sessions=["t"]), upgrade(store, options=together), repair(work, options=together)
    return fresh, done


@pytest.fixture
def trial(homes, tmp_path, monkeypatch):
    """Runs a command in a copy of its home, and tells what came of it."""

    def run(name, *options, expect=0, in_use=0):
        monkeypatch.chdir(tmp_path)
        home = shutil.copytree(homes[name in ("undo", "downgrade", "restore")], tmp_path / "home")
        store, work = home / "state.db", home / "profiles" / "work" / "state.db"
        earlier = sorted(stores.backups(store), key=os.path.getmtime)
        before, other, backups = stores.state(store), stores.state(work), set(stores.backups(store))
        if name == "review":
            options = [questions(store).questions[1].id if word == "ID" else word for word in options]
            if not {"--merge", "--real", "--missing-ok"}.intersection(options):
                options += ["--merge", questions(store).questions[0].id]
        if in_use:
            connection = sqlite3.connect(store, check_same_thread=False)
            threading.Timer(in_use, connection.close).start()
        done = stores.cli(name, *earlier[:1] * (name == "restore"), *options, expect=expect)
        return SimpleNamespace(
            text=done.stdout,
            store=store,
            changed=stores.state(store) != before,
            other_changed=stores.state(work) != other,
            touched={row[1] for row in set(before[1]) ^ set(stores.state(store)[1])},
            rows=len(stores.rows(store)) - len(before[1]),
            new_backups=set(stores.backups(store)) - backups,
        )

    return run


def test_a_plain_run(trial):
    """What the options below depart from."""
    done = trial("repair")
    assert (done.rows, done.touched, done.other_changed, len(done.new_backups)) == (-10, {"s", "t"}, True, 1)
    assert not any(words in done.text for words in ("Verified", "file size"))


# For each option: its arguments, the exit code, and what is true only with it.
EFFECTS = {
    "--dry-run": ([], 0, lambda t: not t.changed and not t.new_backups and "dry run" in t.text),
    "--no-backup": ([], 0, lambda t: t.changed and not t.new_backups),
    "--backup-dir": (["elsewhere"], 0, lambda t: os.listdir("elsewhere") and not t.new_backups),
    "--keep-backups": (
        ["1"],
        0,
        lambda t: (
            len([b for b in stores.backups(t.store) if "restore" not in b.name])
            == 1 + ("Taken out" in t.text)
        ),
    ),
    "--wait": (["60"], 0, lambda t: t.changed),
    "--time-limit": (["0"], 1, lambda t: not t.changed),
    "--vacuum": (
        [],
        0,
        lambda t: (
            t.changed
            and stores.sql(t.store, "PRAGMA freelist_count") < [(2,)]
            and re.search("kB to|file size", t.text)
        ),
    ),
    "--no-vacuum": ([], 0, lambda t: t.changed and "kB to" not in t.text),
    "--verify": ([], 0, lambda t: "Verified" in t.text),
    "--quiet": ([], 0, lambda t: t.changed and all(".db: " in line for line in t.text.splitlines())),
    "--json": ([], 0, lambda t: json.loads(t.text)["stores"][0]["saved"]),
    "--profile": (["default"], 0, lambda t: t.changed and not t.other_changed),
    "--missing-ok": (["none.db"], 0, lambda t: "no store here yet" in t.text),
    "--served": ([], 0, lambda t: t.changed and not t.other_changed),
    "--session": (["t"], 0, lambda t: t.touched == {"t"}),
    "--reclaim": ([], 0, lambda t: t.rows == -14 and "kB to" in t.text),
    "--incremental": ([], 0, lambda t: t.rows == -10 and not t.new_backups),
    "--row": (["2", "-p", "default"], 0, lambda t: (t.rows, t.touched) == (-1, {"d"})),
    "undo --row": (["19", "-p", "default"], 0, lambda t: (t.rows, t.touched) == (1, {"s"})),
    "--include-doubtful": (["--session", "d"], 0, lambda t: t.rows == -2),
    "--include-likely": ([], 0, lambda t: (t.rows, t.touched) == (-18, {"h", "s", "t"})),
    "--merge": (["ID"], 0, lambda t: (t.rows, t.touched) == (-2, {"d"})),
    "--real": (["ID"], 0, lambda t: t.rows == 0 and "kept as real" in t.text.lower().replace("2 rows ", "")),
    "review --session": (["h"], 0, lambda t: t.touched == {"h"}),
    "--list": ([], 0, lambda t: not t.changed and "Run 2: upgrade" in t.text),
    "--run": (["1", "-p", "default"], 0, lambda t: t.touched == {"t"}),
    "--yes": ([], 0, lambda t: t.changed and t.other_changed),  # on a terminal: see test_reports.py
}


def options_of(name):
    spellings = ((*p.opts, *p.secondary_opts) for p in cli.commands[name].params)
    return [word for words in spellings for word in words if word.startswith("--")]


@pytest.mark.parametrize(
    ("name", "option"), [(name, option) for name in WRITING for option in options_of(name)]
)
def test_it_has_its_effect(trial, name, option):
    arguments, code, holds = EFFECTS.get(f"{name} {option}") or EFFECTS[option]
    also = ["--reclaim"] if (name, option) == ("repair", "--no-vacuum") else []
    assert holds(trial(name, option, *arguments, *also, expect=code, in_use=0.3 * (option == "--wait")))


@pytest.mark.parametrize(
    "line", ["undo --run 1 --run 2", "reclaim --vacuum --no-vacuum", "plugin install --reclaim --no-reclaim"]
)
def test_no_option_that_is_given_twice_drops_a_value(line):
    assert "only once" in stores.cli(*line.split(), expect=2).stderr
