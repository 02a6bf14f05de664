"""The real `hermes` command of 0.19.0, with our plugin."""

import json
import re
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

from tests.support import hermes, stores
from tests.support.namespaces import Namespaces

QUIET = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "model_catalog": {"enabled": False},
}


def configure(folder, **more):
    (folder / "config.yaml").write_text(json.dumps(QUIET | {"plugins": {"enabled": ["hermes-dedup"]}} | more))


def start(inside, home, *arguments):
    """The arguments are Python's. The first line of the output is the pid that Hermes has inside."""
    launcher = home / "hermes"  # by which name one gateway knows another
    if not launcher.exists():
        launcher.symlink_to(Path(hermes.__file__).with_name("launcher.py"))
    python = [sys.executable, "-S", *(launcher if word == "hermes" else word for word in arguments)]
    program = ["sh", "-c", 'echo $$; exec "$@"', "sh", *python]
    return hermes.start_whole(inside, "0.19.0", home, program, stderr=subprocess.STDOUT)


def command(home, *arguments):
    with Namespaces() as inside:
        process = start(inside, home, "hermes", *arguments)
        return process.communicate(timeout=120)[0].partition("\n")[2], process.returncode


def run(home, *before, verb="run", **how):
    run_as(home, "hermes", *before, "gateway", verb, **how)


def run_as(home, *arguments, own=None, meanwhile=lambda _: None, inside=None):
    """Until it says that it is running.

    `meanwhile` is given the gateway's namespaces. A second gateway `inside` those sees the first, and lives
    as long as they do.
    """
    state = (own or home) / "gateway_state.json"
    state.unlink(missing_ok=True)
    with nullcontext(inside) if inside else Namespaces() as inside:
        process = start(inside, home, *arguments)
        running = re.compile(rf'"pid": ?{int(process.stdout.readline())}\b.*"running"', re.DOTALL)
        deadline = time.monotonic() + 120
        while not (state.exists() and running.search(state.read_text())):
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        meanwhile(inside)


def install_plugin(home, *options):
    stores.cli("plugin", "install", home, *options)
    for folder in (home, *home.glob("profiles/*")):
        configure(folder)
