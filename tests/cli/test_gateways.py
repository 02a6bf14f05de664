"""Which gateway serves a store. A running gateway is imitated by a process that holds its lock."""

import json
import re
from pathlib import Path

import pytest

from hermes_dedup import scan
from tests.cli.test_plugin import ENABLED
from tests.slow.offline.test_concurrency import HOLDING, other_process
from tests.support import script, stores
from tests.support.stores import cli, cli_json

ON, OFF = "gateway: {multiplex_profiles: true}", "gateway: {multiplex_profiles: false}"
NOT_SHARED = "`multiplex_profiles` is not on."


def homes(tmp_path, schema, config="", listed=None):
    """The root home, and that of the profile `work`."""
    root = tmp_path / "home"
    work = root / "profiles" / "work"
    for home in (root, work):
        stores.sql(stores.create(home, s=script.PAIR), "UPDATE schema_version SET version = ?", schema)
    (root / "config.yaml").write_text(config)
    if listed is not None:
        (root / "gateway_state.json").write_text(json.dumps({"served_profiles": listed}))
    return root, work


def gateway(home):
    return other_process(HOLDING, home / "gateway.lock")


def left_out(*named):
    report = cli_json("repair", "--served", "--dry-run", *named)
    return {Path(store["path"]).parent.name: store["reason"] for store in report["left_out"]}


@pytest.mark.parametrize(
    ("schema", "config", "listed", "shared"),
    [
        (23, "", None, False),
        (30, "", None, False),
        (30, ON, [], True),
        (30, "", ["default", "work"], True),
        (26, OFF, ["default", "work"], False),
        (31, "", None, True),
        (31, OFF, None, True),
        (31, OFF, [], False),
        (31, ON, [], True),
    ],
)
def test_the_config_decides_and_then_the_last_list(tmp_path, schema, config, listed, shared):
    _, work = homes(tmp_path, schema, config, listed)
    assert left_out() == ({} if shared else {"work": NOT_SHARED})
    with stores.connect(work / "state.db"):
        refusal = cli("repair", "-p", "work", expect=4).stderr
    assert f"-p {'default' if shared else 'work'} gateway stop" in refusal


@pytest.mark.parametrize(("schema", "config", "code"), [(26, "", 0), (30, "", 0), (22, ON, 4), (31, "", 4)])
def test_a_running_gateway_with_no_list_holds_only_what_it_shares(tmp_path, schema, config, code):
    root, _ = homes(tmp_path, schema, config)
    with gateway(root):
        cli("repair", "-p", "work", expect=code)


@pytest.mark.parametrize(("schema", "config"), [(26, ""), (26, ON), (31, "")])
def test_a_profile_whose_gateway_runs_is_served_by_that(tmp_path, schema, config):
    root, work = homes(tmp_path, schema, ENABLED + config)
    cli("plugin", "install")
    with gateway(work):
        assert "hermes -p work plugins enable" in cli("status", "--check", expect=3).stdout
        (work / "config.yaml").write_text(ENABLED)
        assert left_out() == {"work": "The profile's own gateway is running."}
        assert cli("repair", "--incremental", "--served", "--quiet", root).stdout.count("state.db") == 1
        cli("status", "--check")
        with gateway(root):
            refusal = cli("repair", "-p", "work", expect=4).stderr
    assert re.findall(r"-p (\w+) gateway", refusal) == ["work"] * 3
    assert (scan(root).duplicates, scan(work).duplicates) == (0, 1)


def test_served_says_what_it_left_out_unless_it_is_quiet(tmp_path):
    root, work = homes(tmp_path, 26)
    for name in ("family", "parked", "apart", "default"):
        stores.create(root / "profiles" / name)
    (root / "profiles" / "parked" / "gateway.parked").touch()
    (root / "profiles" / "apart" / "config.yaml").write_text("gateway: {standalone: true}")
    reasons = {
        "family": NOT_SHARED,
        "parked": "The profile is parked.",
        "apart": "The profile's config sets `gateway.standalone`.",
        "default": "This folder is not a profile.",
    }
    assert left_out() == reasons | {"work": NOT_SHARED}
    assert left_out(root, work) == reasons

    assert cli("repair", "--served").stdout.count("Left out") == 4
    quiet = cli("repair", "--served", "--quiet")
    assert quiet.stdout + quiet.stderr == ""
    assert "left_out" not in cli_json("repair")
