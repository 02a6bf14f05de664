"""The commands. Each imports its code when it runs, which keeps `--help` quick."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

import hermes_dedup
from hermes_dedup.cli import options
from hermes_dedup.cli.options import PATH, examples

if TYPE_CHECKING:
    from hermes_dedup.cli.runner import Runner
    from hermes_dedup.results import Result


def _runner(command: str, **common: Any) -> "Runner":
    from hermes_dedup.cli.runner import Runner

    if common["paths"] and common["profiles"]:
        raise click.UsageError("Give either a PATH or -p, not both.")
    return Runner(command, **common)


def _without_progress(verb: Callable[..., "Result"]) -> Callable[..., "Result"]:
    return lambda path, progress: verb(path)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples("demo", "scan", "repair --dry-run", "repair", "reclaim", "plugin install")
    + "\n\nExit codes: 0 done, 1 failed, 2 usage, 3 duplicates found by --check, 4 store in use.",
)
@click.version_option(hermes_dedup.__version__)
@options.profiles
def cli(profiles: Sequence[str]) -> None:
    """Find and merge duplicate messages in Hermes Agent's state.db.

    A PATH is a store, or a folder that holds state.db and perhaps profiles.
    With none, the Hermes home and all its profiles are used.
    """


@cli.command(epilog=examples("status", "status -p work --json"))
@options.stores
def status(**common: Any) -> int:
    """Show each store's size, last run and backups, and who holds it.

    Read-only, and quick on a store of any size.
    """
    return _runner("status", **common).run(_without_progress(hermes_dedup.status))


@cli.command(epilog=examples("scan", "scan --check --json ~/.hermes/state.db"))
@click.option("--check", is_flag=True, help="Exit 3 if there are duplicates for `repair` to remove.")
@options.sessions
@options.quiet
@options.stores
def scan(**common: Any) -> int:
    """Count duplicates and archived copies.

    Read-only, and safe beside a running Hermes.
    """
    return _runner("scan", **common).run(hermes_dedup.scan)


@cli.command(epilog=examples('show "Trip to Lisbon"', "show 8f3a -p work --archived"))
@click.argument("session")
@click.argument("path", required=False, type=PATH)
@click.option("--archived", is_flag=True, help="Show the archived rows, as `reclaim` sees them.")
@options.profiles
@options.as_json
def show(session: str, path: str | None, archived: bool, **common: Any) -> int:
    """Show which rows of a session stay and go, and why.

    SESSION is a title, or any unique part of an id. Read-only.
    """
    return _runner("show", paths=[path] if path else [], sessions=[session], **common).run(
        lambda store, sessions, progress: hermes_dedup.show(store, *sessions, archived=archived)
    )


@cli.command(
    epilog=examples("repair --dry-run", "repair -p work", "repair --session 8f3a --include-doubtful")
)
@options.sessions
@click.option("--include-doubtful", is_flag=True, help="Also merge doubtful rows. Needs --session.")
@options.writing()
@options.stores
def repair(include_doubtful: bool, **common: Any) -> int:
    """Merge duplicates. Stop Hermes first.

    Takes a backup, adds no column to Hermes's tables, and can be reversed with `undo`.
    """
    if include_doubtful and not common["sessions"]:
        raise click.UsageError("--include-doubtful needs --session. Look at that session with `show` first.")
    return _runner("repair", **common).run(partial(hermes_dedup.repair, include_doubtful=include_doubtful))


@cli.command(epilog=examples("reclaim --dry-run", "reclaim --backup-dir /mnt/other-disk"))
@options.sessions
@options.writing(
    click.option(
        "--vacuum/--no-vacuum",
        default=None,
        help="Compact the file afterwards. By default it does, unless Litestream replicates it.",
    )
)
@options.stores
def reclaim(**common: Any) -> int:
    """Remove archived copies, and shrink the file.

    Compaction leaves these copies. The model's history does not change. Stop Hermes first. Takes a
    backup, and can be reversed with `undo`.
    """
    return _runner("reclaim", **common).run(partial(hermes_dedup.reclaim, vacuum=common["options"].vacuum))


@cli.command(epilog=examples("upgrade --dry-run", "upgrade --missing-ok --time-limit 20 /opt/data"))
@click.option("--served", is_flag=True, help="Only the stores that the gateway of this home serves.")
@options.writing()
@options.stores
def upgrade(served: bool, **common: Any) -> int:
    """Repair, and add the unique constraint.

    The one-shot step for deployments: one transaction, and cheap to run at every start.
    """
    from hermes_dedup.cli import selection

    return _runner("upgrade", **common).run(
        hermes_dedup.upgrade, selection.served if served else hermes_dedup.find_stores
    )


@cli.command(epilog=examples("undo --list", "undo -p work", "undo --session 8f3a --dry-run"))
@click.option("--list", "only_list", is_flag=True, help="List the runs, and change nothing.")
@options.sessions
@options.writing()
@options.stores
def undo(only_list: bool, **common: Any) -> int:
    """Put back the rows that the latest run removed.

    It does so in each store, so name the one that you mean. Repeat it to walk further back. Only an
    explicit `repair` merges those rows again.
    """
    if only_list:
        listing = _runner("undo", **common | {"options": None})
        return listing.run(lambda store, progress, **only: hermes_dedup.list_runs(store, **only))
    return _runner("undo", **common).run(hermes_dedup.undo)


@cli.command(epilog=examples("restore BACKUP --dry-run", "restore BACKUP -p work"))
@click.argument("source", metavar="BACKUP", type=PATH)
@click.argument("path", required=False, type=PATH)
@options.writing()
@options.profiles
@options.as_json
def restore(source: str, path: str | None, **common: Any) -> int:
    """Put a backup in the place of its store.

    Every message written since goes, so prefer `undo`. The present state is backed up first. Without
    a PATH, the backup's name says which store is meant.
    """
    from hermes_dedup.cli import selection

    if len(common["profiles"]) > 1:
        raise click.UsageError("A backup belongs to one store. Give -p once.")
    runner = _runner("restore", paths=[path] if path else [], **common)
    return runner.run(partial(hermes_dedup.restore, source), selection.restored_from(source))


@cli.command(epilog=examples("downgrade --dry-run", "downgrade"))
@options.writing()
@options.stores
def downgrade(**common: Any) -> int:
    """Remove everything that hermes-dedup added to a store.

    Merged rows stay merged. The undo history, and the memory of what was merged, are removed too,
    so a later repair can take an unanswered message for a copy of its resend.
    """
    return _runner("downgrade", **common).run(hermes_dedup.downgrade)


@cli.group(epilog=examples("plugin install", "plugin remove"))
def plugin() -> None:
    """Install or remove the Hermes plugin.

    It runs `upgrade` whenever a gateway starts, and adds `hermes dedup`.
    """


_homes = options.together(
    click.argument("paths", metavar="[HOME]...", nargs=-1, type=PATH), options.profiles, options.as_json
)


@plugin.command()
@_homes
def install(**common: Any) -> int:
    """Put the plugin into the home and each profile.

    It prints how to enable the plugin, and does not edit Hermes's config.
    """
    from hermes_dedup.commands import plugin
    from hermes_dedup.store.file.locate import find_homes

    return _runner("plugin", **common).run(_without_progress(plugin.install), find_homes)


@plugin.command()
@_homes
def remove(**common: Any) -> int:
    """Take the plugin out of the home and each profile."""
    from hermes_dedup.commands import plugin
    from hermes_dedup.store.file.locate import find_homes

    return _runner("plugin", **common).run(_without_progress(plugin.remove), find_homes)


@cli.command(epilog=examples("demo"))
def demo() -> int:
    """Try it all on a small damaged store in a temporary folder."""
    from hermes_dedup.cli.demo import demo_store
    from hermes_dedup.cli.terminal import Terminal

    out = Terminal()
    out.say("A temporary store, with tripled turns, doubled messages, archived copies and some real repeats.")
    with demo_store() as store:
        for step in ("scan", "show dinner", "upgrade", "reclaim", "scan --check"):
            out.line()
            out.line(f"$ hermes-dedup {step}", "bold cyan")
            if code := cli.main([*step.split(), str(store)], standalone_mode=False):
                return int(code)
    return 0
