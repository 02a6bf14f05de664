"""The options that several commands share."""

import glob
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, TypedDict

import click

import hermes_dedup

if TYPE_CHECKING:
    from hermes_dedup.run.job import WriteOptions


class Common(TypedDict, total=False):
    """What the shared options give a command, which hands them on to the `Runner`."""

    paths: Sequence[str]
    profiles: Sequence[str]
    sessions: Sequence[str]
    options: "WriteOptions | None"
    dry_run: bool
    as_json: bool
    quiet: bool
    redact: bool
    missing_ok: bool
    check: bool


Command = Callable[..., int]
Decorator = Callable[[Command], Command]

PATH = click.Path(readable=False)  # checked per store, so that one bad path does not stop the rest
_WRITE_OPTIONS = ("backup", "backup_dir", "keep_backups", "wait", "time_limit", "verify")


class StrictCommand(click.Command):
    """click lets the last value of an option win, and would drop the others without a word."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_switch = isinstance(option, click.Option) and option.is_flag and not option.secondary_opts
            if times > 1 and not (option.multiple or is_switch):
                raise click.UsageError(
                    f"Give {' or '.join((*option.opts, *option.secondary_opts))} only once.", ctx
                )
        return super().parse_args(ctx, args)


class StrictGroup(click.Group):
    command_class, group_class = StrictCommand, type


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


def matches(word: str) -> list[str]:
    """On Windows, no shell has expanded a path's variables and wildcards."""
    if sys.platform != "win32" or os.path.lexists(word):
        return [word]
    word = os.path.expandvars(os.path.expanduser(word))
    return sorted(glob.glob(word)) or [word]


def many_paths(context: click.Context, parameter: click.Parameter, value: Sequence[str]) -> list[str]:
    return [path for word in value for path in matches(word)]


def one_path(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    if len(found := matches(value) if value else []) > 1:
        raise click.BadParameter(f"{len(found)} files match; name one")
    return next(iter(found), value)


def folder(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
    """With the folder left out, `--backup-dir --dry-run` would be a real run."""
    if value and value.startswith("-"):
        raise click.BadParameter(f"give a folder, not the option {value}")
    return one_path(context, parameter, value)


def _with_outer_profiles(context: click.Context, _: click.Parameter, own: tuple[str, ...]) -> tuple[str, ...]:
    """As in Hermes, -p may stand before or after the command."""
    return (*(context.find_root().params.get("profiles", ()) if context.parent else ()), *own)


def _bundle_write_options(command: Command) -> Command:
    """Hands the command one `options` argument in their place."""

    @wraps(command)
    def bundled(**given: Any) -> int:
        settings = {name: given.pop(name) for name in _WRITE_OPTIONS}
        options = hermes_dedup.WriteOptions(**settings, vacuum=given.pop("always_vacuum", False))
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
    click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH, callback=many_paths),
    profiles,
    click.option("--missing-ok", is_flag=True, help="Succeed if a store does not exist yet."),
    as_json,
)
dry_run = click.option("--dry-run", is_flag=True, help="Report what would change, and write nothing.")
served = click.option("--served", is_flag=True, help="Only the stores that the gateway of this home serves.")
compaction = click.option(
    "--vacuum/--no-vacuum",
    default=None,
    help="Compact the file afterwards, or do not. Reclaiming does, unless Litestream replicates the file.",
)
_VACUUM = click.option(
    "--vacuum", "always_vacuum", is_flag=True, help="Afterwards, give freed space back to the disk."
)


def run(meaning: str) -> Decorator:
    return click.option("--run", metavar="N", type=click.IntRange(1, 2**63 - 1), help=meaning)


def rows(meaning: str) -> Decorator:
    row_id = click.IntRange(0, 2**63 - 1)
    return click.option("--row", "rows", metavar="ID", type=row_id, multiple=True, help=meaning)


def writing(vacuum: Decorator = _VACUUM) -> Decorator:
    return together(
        dry_run,
        click.option(
            "--no-backup", "backup", flag_value=False, default=True, help="Do not copy the store first."
        ),
        click.option(
            "--backup-dir",
            metavar="DIR",
            type=PATH,
            callback=folder,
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
            help="Stop by then, and roll back what is unfinished. Covers all stores.",
        ),
        vacuum,
        click.option("--verify", is_flag=True, help="Add the slow, full integrity and search checks."),
        quiet,
        _bundle_write_options,
    )
