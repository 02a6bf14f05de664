"""What each command line does: which library call, on which stores, rendered how."""

from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hermes_dedup.cli import conversation, reports
from hermes_dedup.cli.runner import Runner
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.commands import demo as demo_store
from hermes_dedup.commands import downgrade as downgrading
from hermes_dedup.commands import repair as repairing
from hermes_dedup.commands import scan as scanning
from hermes_dedup.commands import show as showing
from hermes_dedup.commands import undo as undoing
from hermes_dedup.results import Progress
from hermes_dedup.store.write import WriteOptions


def scan(*, check: bool, sessions: Sequence[str], **common: Any) -> int:
    return Runner("scan", check=check, **common).run(
        lambda path, ids, progress: scanning.scan(path, sessions=ids, progress=progress),
        reports.scan,
        sessions,
    )


def show(*, session: str, path: str | None, as_json: bool) -> int:
    return Runner("show", paths=[path] if path else [], as_json=as_json).run(
        lambda store, ids, _: showing.show(store, ids[0]), conversation.show, [session]
    )


def repair(*, sessions: Sequence[str], include_doubtful: bool, **common: Any) -> int:
    how = _write_arguments(common)

    def call(path: Path, ids: Sequence[str], progress: Progress) -> Any:
        return repairing.repair(
            path, sessions=ids, include_doubtful=include_doubtful, progress=progress, **how
        )

    return Runner("repair", **common).run(call, reports.repair, sessions)


def upgrade(**common: Any) -> int:
    return _write("upgrade", repairing.upgrade, reports.upgrade, common)


def undo(*, list_runs: bool, **common: Any) -> int:
    if not list_runs:
        return _write("undo", undoing.undo, reports.undo, common)
    _write_arguments(common)
    return Runner("undo", **common).run(lambda path, _, __: undoing.list_runs(path), reports.runs)


def downgrade(**common: Any) -> int:
    return _write("downgrade", downgrading.downgrade, reports.downgrade, common)


def demo() -> int:
    out = Terminal()
    out.say(
        "This store has tripled turns, doubled user messages and some real repeats. "
        "It lies in a temporary folder, which is removed afterwards."
    )
    with TemporaryDirectory(prefix="hermes-dedup-") as folder:
        paths = [str(demo_store.build_demo_store(Path(folder)))]
        steps: dict[str, Callable[[], int]] = {
            "scan": lambda: scan(check=False, sessions=[], paths=paths),
            "show group-chat": lambda: show(session="group-chat", path=paths[0], as_json=False),
            "upgrade": lambda: _write("upgrade", repairing.upgrade, reports.upgrade, {"paths": paths}),
            "scan --check": lambda: scan(check=True, sessions=[], paths=paths),
        }
        for command, step in steps.items():
            out.line()
            out.line(f"$ hermes-dedup {command}", "bold cyan")
            if code := step():
                return code
    return 0


def _write(
    name: str, command: Callable[..., Any], render: Callable[..., None], common: dict[str, Any]
) -> int:
    how = _write_arguments(common)
    return Runner(name, **common).run(
        lambda path, _, progress: command(path, progress=progress, **how), render
    )


def _write_arguments(common: dict[str, Any]) -> dict[str, Any]:
    """Takes the options that every writing command has out of `common`."""
    options = {name: common.pop(name) for name in WriteOptions.__annotations__ if name in common}
    return {"dry_run": common.pop("dry_run", False), "options": WriteOptions(**options)}
