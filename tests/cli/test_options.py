"""Every writing command, with each of its options, on every layout."""

import pytest

from hermes_dedup import upgrade
from hermes_dedup.cli.app import cli
from tests.support import script, stores

VALUES = {"--backup-dir": "elsewhere", "--wait": "1", "--session": "s", "--time-limit": "600"}
VALUES |= {"--keep-backups": "1", "--profile": "default"}
NEEDS = {"--include-doubtful": ["--session", "s"]}
WRITING = [name for name, command in cli.commands.items() if "verify" in [p.name for p in command.params]]
ARCHIVED = "@10.5: U old {active=0} {compacted=1}\n" * 2


def run(*arguments):
    return cli.main([*map(str, arguments)], standalone_mode=False)


@pytest.mark.parametrize("layout", stores.LAYOUTS)
@pytest.mark.parametrize("name", WRITING)
def test_each_option_works(tmp_path, monkeypatch, name, layout):
    monkeypatch.chdir(tmp_path)
    options = [max(p.opts, key=len) for p in cli.commands[name].params if p.opts[0].startswith("-")]
    assert "--verify" in options
    for number, option in enumerate(options):
        store = stores.create(tmp_path / str(number), layout, s=script.DAMAGE, old=ARCHIVED)
        monkeypatch.setenv("HERMES_HOME", str(store.parent))
        before = [upgrade(store).backup] if name in ("undo", "downgrade", "restore") else []
        arguments = [option, *([VALUES[option]] if option in VALUES else NEEDS.get(option, []))]
        assert run(name, *(before if name == "restore" else []), *arguments) == 0, option
        stores.assert_sound(store)
