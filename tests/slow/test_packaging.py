"""Installed outside the checkout, where the migrations must come from the package."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import hermes, stores

PIP = [sys.executable, "-m", "pip", "--quiet"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_and_upgrade_work(tmp_path, damaged, source):
    project = tmp_path / "project"
    shutil.copytree(hermes.ROOT, project, ignore=shutil.ignore_patterns(".*", "__pycache__", "venv", "tests"))
    if source == "wheel":
        subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, project], check=True)
        [requirement] = tmp_path.glob("*.whl")
    else:
        git = [
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        for step in ("init -q", "add .", "commit -qm test"):
            subprocess.run([*git, *step.split()], cwd=project, check=True)
        requirement = f"git+{project.as_uri()}"
    site = tmp_path / "100% elsewhere"
    subprocess.run([*PIP, "install", "--target", site, requirement], check=True)
    shutil.rmtree(project, ignore_errors=True)

    def run(*arguments):
        command = [sys.executable, "-S", next(site.glob("bin/hermes-dedup*")), *arguments]
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, text=True
        )

    assert "Removed 27 duplicate rows" in run("demo")
    assert "Removed 9 duplicate rows" in run("upgrade", damaged)
    stores.assert_keyed(damaged)
