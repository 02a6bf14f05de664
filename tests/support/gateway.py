"""The real `hermes` command of 0.19.0, with our plugin."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from tests.support import hermes, stores

QUIET = {
    "security": {"allow_lazy_installs": False, "tirith_enabled": False},
    "model_catalog": {"enabled": False},
}


def configure(folder, **more):
    (folder / "config.yaml").write_text(json.dumps(QUIET | {"plugins": {"enabled": ["hermes-dedup"]}} | more))


def start(home, *arguments):
    """The arguments are Python's."""
    launcher = home / "hermes"  # by which name one gateway knows another
    if not launcher.exists():
        launcher.symlink_to(Path(hermes.__file__).with_name("launcher.py"))
    return subprocess.Popen(
        [sys.executable, "-S", *(launcher if word == "hermes" else word for word in arguments)],
        env=hermes.environment("0.19.0", home, gateway=True),
        cwd=home,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def command(home, *arguments):
    process = start(home, "hermes", *arguments)
    return process.communicate(timeout=120)[0], process.returncode


def run(home, *before, verb="run", **how):
    run_as(home, "hermes", *before, "gateway", verb, **how)


def run_as(home, *arguments, own=None, meanwhile=lambda: None):
    """Until it says that it is running."""
    state = (own or home) / "gateway_state.json"
    state.unlink(missing_ok=True)
    process = start(home, *arguments)
    try:
        deadline = time.monotonic() + 120
        while not (
            state.exists() and re.search(rf'"pid": ?{process.pid}\b.*"running"', state.read_text(), re.DOTALL)
        ):
            assert process.poll() is None, process.communicate()[0]
            assert time.monotonic() < deadline
            time.sleep(0.1)
        meanwhile()
    finally:
        process.kill()
        process.communicate()


def install_plugin(home, *options):
    stores.cli("plugin", "install", home, *options)
    for folder in (home, *home.glob("profiles/*")):
        configure(folder)
