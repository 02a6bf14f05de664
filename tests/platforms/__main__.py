"""Runs the tests as on another system: `python -m tests.platforms windows|apple|newest [PYTEST ARGUMENT...]`.

windows  a Windows Python from conda-forge, under wine
apple    this Python, with its SQLite made to behave as Apple's
newest   the newest Python on conda-forge

It needs Linux and micromamba, and wine or a C compiler. What it fetches is kept in .cache/. With no further
argument it runs the quick tests, and then checks that the scored stores, if present, score as on Linux.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.support.hermes import CACHE, ROOT

SHARED = ROOT.parent / "shared"
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# pip reads environment markers for the machine that it runs on, so they are left out, and colorama is named.
PACKAGES = [line.split(";")[0] for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["test"]]
OFFLINE = ("tests/rules", "tests/store", "tests/cli", "tests/slow/offline")
WINDOWS_PYTHON = "3.11"


def once(name, build):
    """A folder in the cache, built anew when the dependencies change."""
    folder = CACHE.with_name(name)
    stamp = folder / "built"
    if not stamp.exists() or stamp.read_text() != str(PACKAGES):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        stamp.write_text(str(PACKAGES))
    return folder


def fetch_python(folder, *what):
    scratch = folder / "mamba"
    create = [
        "micromamba",
        "create",
        "--quiet",
        "--yes",
        "--channel",
        "conda-forge",
        "--root-prefix",
        scratch,
    ]
    subprocess.run(
        [*create, "--prefix", folder / "python", *what],
        check=True,
        env=os.environ | {"CONDA_PKGS_DIRS": str(scratch)},
    )


def windows():
    def wine(folder):
        return {
            "WINEPREFIX": str(folder / "wine"),
            "WINEPATH": f"Z:{folder}/python/Library/bin",
            "WINEDEBUG": "-all",
            # The C runtime that comes with this Python reports a held lock as Windows does; wine's does not.
            "WINEDLLOVERRIDES": "ucrtbase=native,builtin;mscoree=;mshtml=;winemenubuilder.exe=",
            "LC_ALL": "C.UTF-8",
        }

    def build(folder):
        fetch_python(folder, "--platform", "win-64", f"python={WINDOWS_PYTHON}")
        shutil.rmtree(folder / "python" / "lib", ignore_errors=True)  # it would hide Lib
        target = ["--platform=win_amd64", f"--python-version={WINDOWS_PYTHON}", "--only-binary=:all:"]
        install = [sys.executable, "-m", "pip", "install", "--quiet", *target, "colorama", *PACKAGES]
        subprocess.run([*install, "--target", folder / "python" / "Lib" / "site-packages"], check=True)
        for step in (["wine", "winecfg", "-v", "win10"], ["wineserver", "--wait"]):
            subprocess.run(step, env=os.environ | wine(folder), check=True)

    folder = once("windows", build)
    return ["wine", str(folder / "python" / "python.exe")], wine(folder)


def apple():
    library = CACHE.with_name("apple.so")
    library.parent.mkdir(exist_ok=True)
    source = Path(__file__).with_name("apple.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-l:libsqlite3.so.0", "-o", library], check=True)
    return [sys.executable], {"LD_PRELOAD": str(library)}


def newest():
    def build(folder):
        fetch_python(folder, "python", "pip")
        subprocess.run(
            [folder / "python/bin/python", "-m", "pip", "install", "--quiet", *PACKAGES], check=True
        )

    return [str(once("newest", build) / "python/bin/python")], {}


def relayed(command, variables):
    """Through a pipe, since a Python under wine cannot start with a file as its output."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=os.environ | variables, cwd=ROOT, **pipes) as process:
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    return process.returncode


def scores(python, variables):
    """The scorers themselves run on Linux, and only our command on the other system."""
    ours = shlex.join(
        ["env", *(f"{name}={value}" for name, value in variables.items()), *python, "-m", "hermes_dedup"]
    )
    stores = [
        store.parent
        for folder in ("corpus", "field", "writers")
        for store in sorted(SHARED.glob(f"{folder}/*/state.db"))
    ]
    runs = (["score.py", f"{ours} repair {{}}", *stores], ["score_archive.py", f"{ours} reclaim {{}}"])
    how = {"cwd": ROOT, "text": True, "stdin": subprocess.DEVNULL, "capture_output": True}
    return "".join(
        subprocess.run([sys.executable, SHARED / "tools" / tool, *rest], **how).stdout for tool, *rest in runs
    )


def main(name, *arguments):
    python, variables = {"windows": windows, "apple": apple, "newest": newest}[name]()
    variables |= {"PYTHONPATH": f"{'Z:' * (name == 'windows')}{ROOT}", "HERMES_DEDUP_PLATFORM": name}
    relayed(
        [*python, "-c", "import sqlite3, sys; print(sys.version, 'SQLite', sqlite3.sqlite_version)"],
        variables,
    )
    if code := relayed([*python, "-m", "pytest", "-q", *(arguments or OFFLINE)], variables):
        sys.exit(code)
    if name != "newest" and not arguments and SHARED.exists():
        there, here = scores(python, variables), scores([sys.executable], {})
        print(there)
        if there != here or not here:
            sys.exit(f"On Linux the scores are:\n{here}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
