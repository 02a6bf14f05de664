"""Two real SQLite libraries from conda-forge, whose trigram tokenizers read a NUL differently."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache

import pytest

from tests.support import hermes

STOPS_AT_NUL, READS_ON = "3.46.1", "3.50.4"


def _unavailable(reason):
    """CI must run these tests. A contributor's machine need not."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@cache
def library(version):
    """The environment variables that make this Python load that SQLite."""
    target = hermes.CACHE.with_name(f"sqlite-{version}")
    if not target.exists():
        if sys.platform != "linux" or not shutil.which("micromamba"):
            _unavailable("needs Linux and micromamba")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as staging:
            create = [
                "micromamba",
                "create",
                "-qy",
                "-r",
                staging,
                "-n",
                "it",
                "-c",
                "conda-forge",
                "--no-deps",
            ]
            subprocess.run([*create, f"libsqlite={version}"], check=True, capture_output=True)
            os.mkdir(f"{staging}/lib")
            shutil.copy(f"{staging}/envs/it/lib/libsqlite3.so.0", f"{staging}/lib")
            try:
                os.rename(f"{staging}/lib", target)
            except OSError:  # another test worker was faster
                assert target.exists()
    variables = {"LD_LIBRARY_PATH": str(target)}
    ask = [sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)"]
    if subprocess.check_output(ask, env=os.environ | variables, text=True).strip() != version:
        _unavailable("this Python has its SQLite built in")
    return variables


def environment(version):
    return os.environ | library(version)


def run(version, code, *arguments):
    """Run Python `code` under that SQLite, with the test helpers at hand."""
    program = f"import sys; from pathlib import Path; from tests.support import script, stores\n{code}"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    done = subprocess.run(command, env=environment(version), cwd=hermes.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
