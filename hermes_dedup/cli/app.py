"""The commands and their options. Each imports its code when it runs, which keeps `--help` quick."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import click

import hermes_dedup

Decorator = Callable[[Callable[..., int]], Callable[..., int]]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  hermes-dedup {line}" for line in lines)


def _seconds(context: click.Context, parameter: click.Parameter, value: float) -> float:
    if not value >= 0:  # also rejects NaN
        raise click.BadParameter("give a number of seconds, 0 or more")
    return value


def _bundle_write_options(command: Callable[..., int]) -> Callable[..., int]:
    """Hands the command one `options` argument in place of five."""

    @wraps(command)
    def bundled(
        backup: bool, backup_dir: str | None, wait: float, vacuum: bool, verify: bool, **rest: Any
    ) -> int:
        options = hermes_dedup.WriteOptions(
            backup=backup, backup_dir=backup_dir, wait=wait, vacuum=vacuum, verify=verify
        )
        return command(options=options, **rest)

    return bundled


_PATH = click.Path(readable=False)  # checked per store, so that one bad path does not stop the rest
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
_sessions = click.option(
    "--session",
    "sessions",
    metavar="ID",
    multiple=True,
    help="Only this session (id or unique prefix); repeatable.",
)
_stores = _together(
    click.argument("paths", metavar="[PATH]...", nargs=-1, type=_PATH),
    click.option("--missing-ok", is_flag=True, help="Succeed if a store does not exist yet."),
    _json,
)
_writing = _together(
    click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing."),
    click.option(
        "--no-backup", "backup", flag_value=False, default=True, help="Do not copy the store first."
    ),
    click.option("--backup-dir", metavar="DIR", type=_PATH, help="Put the backup here, not in backups/."),
    click.option(
        "--wait", metavar="SECONDS", default=0.0, callback=_seconds, help="Wait for a store in use."
    ),
    click.option("--vacuum", is_flag=True, help="Afterwards, give freed space back to the disk."),
    click.option("--verify", is_flag=True, help="Add the slow, full integrity and search checks."),
    _bundle_write_options,
)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=_examples("demo", "scan", "repair --dry-run", "repair")
    + "\n\nExit codes: 0 done, 1 failed, 2 usage, 3 duplicates found by --check, 4 store in use.",
)
@click.version_option(hermes_dedup.__version__)
def cli() -> None:
    """Find and merge duplicate messages in Hermes Agent's state.db.

    A PATH is a store, or a folder that holds state.db and perhaps profiles.
    With none, the Hermes home and all its profiles are used.
    """


@cli.command(epilog=_examples("scan", "scan --check --json ~/.hermes/state.db"))
@click.option("--check", is_flag=True, help="Exit 3 if there are duplicates to remove.")
@_sessions
@_stores
def scan(sessions: Sequence[str], **common: Any) -> int:
    """Count duplicates. Read-only, and safe beside a running Hermes."""
    from hermes_dedup.cli import reports, runner

    return runner.Runner("scan", **common).run(hermes_dedup.scan, reports.scan, sessions)


@cli.command(epilog=_examples("show 20260608_1412", "show 20260608_1412 ~/.hermes/profiles/work --json"))
@click.argument("session")
@click.argument("path", required=False, type=_PATH)
@_json
def show(session: str, path: str | None, as_json: bool) -> int:
    """Show which rows of a session stay and go, and why.

    SESSION is an id, or a unique prefix of one. Read-only.
    """
    from hermes_dedup.cli import conversation, runner
    from hermes_dedup.commands.show import show

    return runner.Runner("show", [path] if path else [], as_json).run(
        lambda store, sessions, progress: show(store, *sessions), conversation.show, [session]
    )


@cli.command(
    epilog=_examples("repair --dry-run", "repair --vacuum", "repair --session 20260608 --include-doubtful")
)
@_sessions
@click.option("--include-doubtful", is_flag=True, help="Also merge doubtful rows. Needs --session.")
@_writing
@_stores
def repair(
    sessions: Sequence[str],
    include_doubtful: bool,
    dry_run: bool,
    options: "hermes_dedup.WriteOptions",
    **common: Any,
) -> int:
    """Merge duplicates. Stop Hermes first.

    Takes a backup, adds no column to Hermes's tables, and can be reversed with `undo`.
    """
    from hermes_dedup.cli import reports, runner

    if include_doubtful and not sessions:
        raise click.UsageError("--include-doubtful needs --session. Look at that session with `show` first.")
    call = partial(hermes_dedup.repair, include_doubtful=include_doubtful, dry_run=dry_run, options=options)
    return runner.Runner("repair", **common).run(call, reports.repair, sessions)


@cli.command(epilog=_examples("upgrade --dry-run", "upgrade --missing-ok --wait 30 /opt/data/state.db"))
@_writing
@_stores
def upgrade(dry_run: bool, options: "hermes_dedup.WriteOptions", **common: Any) -> int:
    """Repair, add the unique constraint, and key every message.

    The one-shot step for deployments: one transaction, and cheap to run at every start.
    """
    from hermes_dedup.cli import reports, runner

    call = partial(hermes_dedup.upgrade, dry_run=dry_run, options=options)
    return runner.Runner("upgrade", **common).run(call, reports.upgrade)


@cli.command(epilog=_examples("undo --list", "undo --dry-run", "undo"))
@click.option("--list", "only_list", is_flag=True, help="List the runs, and change nothing.")
@_writing
@_stores
def undo(only_list: bool, dry_run: bool, options: "hermes_dedup.WriteOptions", **common: Any) -> int:
    """Put back the rows that the latest run merged, in each store.

    Repeat it to walk further back. Only an explicit `repair` merges those rows again.
    """
    from hermes_dedup.cli import reports, runner
    from hermes_dedup.commands.undo import list_runs, undo

    if only_list:
        return runner.Runner("undo", **common).run(lambda store, progress: list_runs(store), reports.runs)
    return runner.Runner("undo", **common).run(partial(undo, dry_run=dry_run, options=options), reports.undo)


@cli.command(epilog=_examples("downgrade --dry-run", "downgrade"))
@_writing
@_stores
def downgrade(dry_run: bool, options: "hermes_dedup.WriteOptions", **common: Any) -> int:
    """Remove everything that hermes-dedup added.

    Merged rows stay merged. The undo history, and the memory of what was merged, are removed too,
    so a later repair can take an unanswered message for a copy of its resend.
    """
    from hermes_dedup.cli import reports, runner
    from hermes_dedup.commands.downgrade import downgrade

    call = partial(downgrade, dry_run=dry_run, options=options)
    return runner.Runner("downgrade", **common).run(call, reports.downgrade)


@cli.command(epilog=_examples("demo"))
def demo() -> int:
    """Scan and upgrade a small damaged store in a temporary folder."""
    from hermes_dedup.cli.terminal import Terminal
    from hermes_dedup.commands.demo import demo_store

    out = Terminal()
    out.say("A temporary store, with tripled turns, doubled user messages and some real repeats.")
    with demo_store() as store:
        for step in ("scan", "show group-chat", "upgrade", "scan --check"):
            out.line()
            out.line(f"$ hermes-dedup {step}", "bold cyan")
            if code := cli.main([*step.split(), str(store)], standalone_mode=False):
                return int(code)
    return 0
