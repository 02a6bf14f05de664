"""Real Hermes releases from PyPI, installed on first use and run in their own processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from tests.support.namespaces import Namespaces

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache" / f"hermes-{sys.implementation.cache_tag}"
RELEASES = ("0.13.0", "0.16.0", "0.19.0")

_PRELUDE = """
import json, sys
from pathlib import Path
from hermes_state import SessionDB
db = SessionDB(Path(sys.argv[1]))
result = None
"""


def install(version, *, gateway=False):
    """`SessionDB` needs only PyYAML. The gateway needs all of Hermes's dependencies."""
    target = CACHE / f"{version}{'-gateway' if gateway else ''}"
    if not target.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        staging = tempfile.mkdtemp(dir=CACHE)
        what = [f"hermes-agent=={version}", *([] if gateway else ["pyyaml", "--no-deps"])]
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--ignore-requires-python", "--target"]
        done = subprocess.run([*pip, staging, *what], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        try:
            os.rename(staging, target)
        except OSError:  # another test worker was faster
            shutil.rmtree(staging)
    return target


def environment(version, home):
    """For `SessionDB` alone, which starts no process and opens no connection."""
    return {**os.environ, "PYTHONPATH": str(install(version)), "HERMES_HOME": str(home), "HOME": str(home)}


def start_whole(inside, version, home, program, *, before=(), after=(), stderr=subprocess.PIPE):
    """The one way to start a gateway or the `hermes` command. `inside` is a `Namespaces`.

    `before` and `after` are folders that stand around the release on Python's path.
    """
    path = os.pathsep.join(map(str, [*before, install(version, gateway=True), *after]))
    variables = {**os.environ, "PYTHONPATH": path, "HERMES_HOME": str(home), "HOME": str(home)}
    return inside.start(program, cwd=home, env=variables, stdout=subprocess.PIPE, stderr=stderr, text=True)


def drive(version, home, script, *arguments, timeout=120, **path):
    """Runs a script of this folder that holds a gateway and its mock model. Returns the JSON it prints."""
    program = [sys.executable, "-S", "-P", Path(__file__).with_name(script), *arguments]
    with Namespaces() as inside:
        return finish(start_whole(inside, version, home, program, **path), timeout)


def start(version, store, code):
    """Run `code` with `db`, a SessionDB on the store, and with pipes to talk to it."""
    program = f"{_PRELUDE}{textwrap.dedent(code)}\ndb.close()\nprint(json.dumps(result))"
    return subprocess.Popen(
        [sys.executable, "-S", "-c", program, str(store)],
        env=environment(version, store.parent),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, timeout=120):
    out, err = process.communicate(timeout=timeout)
    assert process.returncode == 0, err
    return json.loads(out.splitlines()[-1])


def run(version, store, code=""):
    """Returns what `code` assigned to `result`."""
    return finish(start(version, store, code))


def rewrite(version, store, session="s"):
    """What /retry and /compress do: delete the session's rows and insert them again."""
    run(version, store, f"db.replace_messages({session!r}, db.get_messages_as_conversation({session!r}))")


def chat(version, home, *texts, patched=None):
    """Send these through the real gateway. Returns the history that the model saw for each.

    `patched` is an edited copy of the release.
    """
    path = {"before": [patched], "after": [ROOT]} if patched else {}
    return drive(version, home, "chat.py", *texts, **path)
