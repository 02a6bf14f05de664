"""The `alembic` command in a checkout, and revisions that later releases will add."""

import re
import shutil
import subprocess
import sys

import pytest
from alembic.script import ScriptDirectory

from hermes_dedup import revisions, upgrade
from tests.support import hermes, stores


@pytest.fixture
def checkout(tmp_path):
    """Runs a Python module in a copy of the checkout."""
    root = tmp_path / "checkout"
    for folder in ("hermes_dedup", "migrations"):
        shutil.copytree(hermes.ROOT / folder, root / folder)
    shutil.copy(hermes.ROOT / "pyproject.toml", root)

    def run(*arguments, fails=False):
        done = subprocess.run([sys.executable, "-m", *arguments], cwd=root, capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def add_revision(table, *options):
        run("alembic", "revision", "-m", table, *options)
        [file] = root.glob(f"migrations/versions/*_{table}.py")
        steps = iter((f"op.create_table({table!r}, sa.Column('x', sa.Text))", f"op.drop_table({table!r})"))
        file.write_text(re.sub("pass", lambda _: next(steps), file.read_text()))

    run.add_revision = add_revision
    return run


def test_our_graph_is_alembics():
    found = {script.revision for script in ScriptDirectory(str(revisions.script_folder())).walk_revisions()}
    assert found == set(revisions.every())


def test_a_dba_can_read_the_history_the_revision_and_the_sql(checkout, damaged, tmp_path):
    assert "0001 -> 0002" in checkout("alembic", "history")
    twin = stores.create(tmp_path / "twin", "0.19.0")
    stores.run_script(twin, checkout("alembic", "upgrade", "heads", "--sql"))
    upgrade(damaged)
    printed, applied = (
        [(name, (sql or "").split()) for _, name, _, sql in stores.schema(s)] for s in (twin, damaged)
    )
    assert printed == applied

    before = stores.files(damaged.parent)
    assert "0010 (head)" in checkout("alembic", "-x", f"db={damaged}", "current")
    assert stores.files(damaged.parent) == before
    assert "no such file" in checkout("alembic", "-x", f"db={tmp_path}/none", "current", fails=True)


@pytest.mark.parametrize("command", ["upgrade heads", "downgrade base", "stamp 0002"])
def test_alembic_alone_changes_no_store(checkout, damaged, command):
    before = stores.files(damaged.parent)
    assert "hermes-dedup upgrade" in checkout("alembic", "-x", f"db={damaged}", *command.split(), fails=True)
    assert stores.files(damaged.parent) == before


def test_healing_keeps_the_data_of_a_later_revision(checkout, damaged):
    checkout.add_revision("later")
    checkout("hermes_dedup", "upgrade", damaged)
    whole = stores.schema(damaged)
    stores.run_script(damaged, "INSERT INTO later VALUES ('kept'); DROP TRIGGER hermes_dedup_clear_keys")

    checkout("hermes_dedup", "upgrade", damaged)

    assert (stores.schema(damaged), stores.sql(damaged, "SELECT x FROM later")) == (whole, [("kept",)])


def test_a_later_journal_revision_adds_no_key_column(checkout, damaged):
    original = stores.schema(damaged)
    checkout.add_revision("later", "--head", "0009", "--splice")
    checkout("hermes_dedup", "repair", damaged)
    assert stores.sql(damaged, "SELECT * FROM later") == []
    assert set(original) < set(stores.schema(damaged))

    checkout("hermes_dedup", "upgrade", damaged)
    stores.assert_keyed(damaged)
    checkout("hermes_dedup", "downgrade", damaged)
    assert stores.schema(damaged) == original
