"""A `hermes` command that we print reaches the store that was meant, and exists in its Hermes."""

import re

import pytest

from hermes_dedup.store.file.locate import hermes_home
from tests.store.test_odd_stores import scribble
from tests.support import script, stores
from tests.support.stores import cli


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The usual one."""
    monkeypatch.setenv("HERMES_HOME", "")
    for name in ("HOME", "USERPROFILE", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    return hermes_home()


def advised(*arguments, expect):
    done = cli(*arguments, expect=expect)
    return re.findall(r"`([^`]*\bhermes [^`]*)`", done.stdout + done.stderr)


@pytest.mark.parametrize(("layout", "gateway"), [("schema22", "work"), ("schema31", "default")])
def test_the_gateway_is_the_one_that_serves_the_store(home, layout, gateway):
    stores.create(home, layout)
    store = stores.create(home / "profiles" / "work", layout, s=script.PAIR)
    with stores.connect(store):
        for line, code in (("repair -p work", 4), ("scan -p work", 0), ("repair --dry-run -p work", 0)):
            assert advised(*line.split(), expect=code) == [
                f"hermes -p {gateway} gateway {v}" for v in ("stop", "start")
            ]


def test_another_home_is_named(home, tmp_path):
    with stores.connect(store := stores.create(tmp_path / "other", s=script.PAIR)):
        stop, _ = advised("repair", store, expect=4)
    assert re.fullmatch(r".*HERMES_HOME=.*other.* hermes -p default gateway stop", stop)


def test_a_plugin_that_is_enabled_is_not_to_be_installed(home):
    with stores.connect(stores.create(home, s=script.PAIR)):
        assert "plugin install" in cli("repair", expect=4).stderr
        cli("plugin", "install")
        (home / "config.yaml").write_text("plugins: {enabled: [hermes-dedup]}")
        assert advised("repair", expect=4)[-1] == "hermes -p default gateway restart"
        assert "plugin install" not in cli("repair", expect=4).stderr


@pytest.mark.parametrize(("layout", "has_it"), [("schema22", False), ("schema31", True)])
def test_salvage_is_advised_only_where_hermes_has_it(home, layout, has_it):
    store = stores.create(home, layout, s=script.PAIR)
    stores.set_journal_mode(store, "DELETE")
    scribble(store, "messages")
    found = advised("scan", expect=1)
    assert [bool(re.search("recover --source .* --output ", command)) for command in found] == [True] * has_it


def test_the_leftover_folder_is_not_the_default_profile_but_a_store_in_it_is_found(home):
    def found(*arguments):
        return [store["path"] for store in stores.cli_json("scan", *arguments)["stores"]]

    store, leftover = stores.create(home), home / "profiles" / "default"
    leftover.mkdir(parents=True)
    assert found() == found("-p", "default") == [str(store)]

    other = stores.create(leftover, s=script.PAIR)
    assert (found(), found("-p", "default")) == ([str(store), str(other)], [str(store)])
    assert str(other) in cli("status").stdout
    undo = re.search(r"hermes-dedup undo.*", cli("repair").stdout)[0]
    assert "-p default" not in undo
