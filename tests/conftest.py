import shutil
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import script, stores  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_works():
    """A shell's background job ignores it, and so would the processes that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _never_the_real_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "home"))
    for name in ("FORCE_COLOR", "NO_COLOR", "COLUMNS", "HERMES_FTS5_CJK_SO"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_hermes_and_no_waiting_in_quick_tests(request, monkeypatch):
    if not _is_slow(request):
        monkeypatch.setattr("hermes_dedup.run.lock._GRACE", 0)
        monkeypatch.setattr(
            "tests.support.hermes.install", lambda *_, **__: pytest.fail("belongs in tests/slow")
        )


def _is_slow(request):
    return request.path.parent.name == "slow"


@pytest.fixture
def damaged(request, tmp_path):
    """A store whose session `s` has 16 rows, 9 of them copies. For the slow tests, Hermes 0.19 creates it."""
    return stores.create(tmp_path / "home", "0.19.0" if _is_slow(request) else "schema22", s=script.DAMAGE)


@pytest.fixture
def small_disk(tmp_path):
    """A real file system of 24 MB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.fixture(params=["triggers", "refill"])
def way(request, monkeypatch):
    """Each way in which removed rows leave the search indexes."""
    monkeypatch.setattr(
        "hermes_dedup.store.hermes.reindex.REFILL_SHARE", 0 if request.param == "refill" else 2
    )
    return request.param


@pytest.fixture
def crowded(tmp_path):
    for folder in (
        tmp_path / "home",
        *(tmp_path / "home" / "profiles" / name for name in ("work", "family")),
    ):
        stores.create(folder, **{f"chat{n}": script.DAMAGE + "30: U hm\n6: U hm" for n in range(12)})
    return tmp_path / "home"
