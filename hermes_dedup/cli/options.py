"""The options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import hermes_dedup

Command = Callable[..., int]
Decorator = Callable[[Command], Command]

PATH = click.Path(readable=False)  # checked per store, so that one bad path does not stop the rest
_WRITE_OPTIONS = ("backup", "backup_dir", "keep_backups", "wait", "time_limit", "vacuum", "verify")


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  hermes-dedup {line}" for line in lines)


def _seconds(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not value >= 0:  # also rejects NaN
        raise click.BadParameter("give a number of seconds, 0 or more")
    return value


def _folder(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """With the folder left out, `--backup-dir --dry-run` would be a real run."""
    if value and value.startswith("-"):
        raise click.BadParameter(f"give a folder, not the option {value}")
    return value


def _with_outer_profiles(context: click.Context, _: click.Parameter, own: tuple[str, ...]) -> tuple[str, ...]:
    """As in Hermes, -p may stand before or after the command."""
    return (*(context.find_root().params.get("profiles", ()) if context.parent else ()), *own)


def _bundle_write_options(command: Command) -> Command:
    """Hands the command one `options` argument in their place."""

    @wraps(command)
    def bundled(**given: Any) -> int:
        options = hermes_dedup.WriteOptions(**{name: given.pop(name) for name in _WRITE_OPTIONS})
        return command(options=options, **given)

    return bundled


profiles = click.option(
    "-p",
    "--profile",
    "profiles",
    metavar="NAME",
    multiple=True,
    callback=_with_outer_profiles,
    help="Only this profile's store; repeatable.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object on stdout.")
quiet = click.option("-q", "--quiet", is_flag=True, help="Print only changes and errors.")
sessions = click.option(
    "--session",
    "sessions",
    metavar="SESSION",
    multiple=True,
    help="Only this session: its title, or any unique part of its id; repeatable.",
)
stores = together(
    click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH),
    profiles,
    click.option("--missing-ok", is_flag=True, help="Succeed if a store does not exist yet."),
    as_json,
)
_VACUUM = click.option("--vacuum", is_flag=True, help="Afterwards, give freed space back to the disk.")


def writing(vacuum: Decorator = _VACUUM) -> Decorator:
    return together(
        click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing."),
        click.option(
            "--no-backup", "backup", flag_value=False, default=True, help="Do not copy the store first."
        ),
        click.option(
            "--backup-dir",
            metavar="DIR",
            type=PATH,
            callback=_folder,
            help="Put the backup here, not in backups/.",
        ),
        click.option(
            "--keep-backups",
            metavar="N",
            type=click.IntRange(min=1),
            help="Afterwards, keep only the N newest backups that hermes-dedup took of the store.",
        ),
        click.option(
            "--wait", metavar="SECONDS", default=0.0, callback=_seconds, help="Wait for a store in use."
        ),
        click.option(
            "--time-limit",
            metavar="SECONDS",
            type=float,
            callback=_seconds,
            help="Roll back what is not done by then. Covers all stores.",
        ),
        vacuum,
        click.option("--verify", is_flag=True, help="Add the slow, full integrity and search checks."),
        quiet,
        _bundle_write_options,
    )
