"""The commands. Each imports its code when it runs, which keeps `--help` quick."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Unpack

import click

import hermes_dedup
from hermes_dedup.cli import options
from hermes_dedup.cli.options import PATH, Common, examples

if TYPE_CHECKING:
    from hermes_dedup.cli.runner import Runner
    from hermes_dedup.results import Result


def _runner(command: str, **common: Unpack[Common]) -> "Runner":
    from hermes_dedup.cli.runner import Runner

    if common.get("paths") and common.get("profiles"):
        raise click.UsageError("Give either a PATH or -p, not both.")
    return Runner(command, **common)


def _without_progress(verb: Callable[..., "Result"]) -> Callable[..., "Result"]:
    return lambda path, progress: verb(path)


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples("demo", "scan", "repair --reclaim --dry-run", "repair --reclaim", "plugin install")
    + "\n\nExit codes: 0 done, 1 failed, 2 usage, 3 something found by --check, 4 store in use.",
)
@click.version_option(hermes_dedup.__version__)
@options.profiles
def cli(profiles: Sequence[str]) -> None:
    """Find and merge duplicate messages in Hermes Agent's state.db.

    A PATH is a store, or a folder that holds state.db and perhaps profiles.
    With none, the Hermes home and all its profiles are used.
    """


@cli.command(epilog=examples("status", "status --check", "status -p work --json"))
@click.option("--check", is_flag=True, help="Exit 3 if anything needs a person.")
@options.stores
def status(**common: Unpack[Common]) -> int:
    """Show the plugin's state, the last run, and the savings.

    Read-only, and quick on a store of any size.
    """
    return _runner("status", **common).run(_without_progress(hermes_dedup.status))


@cli.command(epilog=examples("scan", "scan --redact", "scan --check --json ~/.hermes/state.db"))
@click.option("--check", is_flag=True, help="Exit 3 if there are duplicates, apart from undone ones.")
@click.option("--redact", is_flag=True, help="For a public issue: no title, session id, profile or path.")
@options.sessions
@options.quiet
@options.stores
def scan(**common: Unpack[Common]) -> int:
    """Find the copies, and show where the space goes.

    Read-only, and safe beside a running Hermes.
    """
    workers = min(os.cpu_count() or 1, 4)  # each needs the memory of one session
    return _runner("scan", **common).run(partial(hermes_dedup.scan, workers=workers))


@cli.command(epilog=examples('show "Trip to Lisbon"', "show 8f3a -p work --archived"))
@click.argument("session")
@click.argument("path", required=False, type=PATH, callback=options.one_path)
@click.option("--archived", is_flag=True, help="Show the archived rows, as `reclaim` sees them.")
@options.profiles
@options.as_json
def show(session: str, path: str | None, archived: bool, **common: Unpack[Common]) -> int:
    """Show which rows of a session stay and go, and why.

    SESSION is a title, or any unique part of an id. Read-only.
    """
    common.update({"paths": [path] if path else [], "sessions": [session]})
    return _runner("show", **common).run(
        lambda store, sessions, progress: hermes_dedup.show(store, *sessions, archived=archived)
    )


@cli.command(
    epilog=examples(
        "repair --reclaim --dry-run",
        "repair --reclaim",
        "repair -p work --row 412",
        "repair --incremental --time-limit 20",
    )
)
@click.option("--reclaim", is_flag=True, help="Also remove archived copies, and shrink the file.")
@click.option(
    "--incremental",
    is_flag=True,
    help="For unattended runs: read only what is new, save step by step, and take no backup.",
)
@options.served
@options.sessions
@click.option(
    "--row",
    "rows",
    metavar="ID",
    type=click.IntRange(0, 2**63 - 1),
    multiple=True,
    help="Also merge this doubtful row; repeatable.",
)
@click.option("--include-doubtful", is_flag=True, help="Also merge all doubtful rows. Needs --session.")
@options.writing(options.compaction)
@options.stores
def repair(
    reclaim: bool,
    incremental: bool,
    served: bool,
    rows: Sequence[int],
    include_doubtful: bool,
    vacuum: bool | None,
    **common: Unpack[Common],
) -> int:
    """Merge duplicates. Stop Hermes first.

    Takes a backup, adds no column to Hermes's tables, and can be reversed with `undo`.
    """
    from hermes_dedup.cli import selection

    runner = _runner("repair", **common)
    if include_doubtful and not runner.sessions:
        raise click.UsageError("--include-doubtful needs --session. Look at that session with `show` first.")
    if incremental and (rows or runner.sessions or vacuum or (runner.options and runner.options.verify)):
        raise click.UsageError("--incremental takes none of --session, --row, --vacuum and --verify.")
    call = partial(
        hermes_dedup.repair,
        reclaim=reclaim,
        incremental=incremental,
        rows=rows,
        include_doubtful=include_doubtful,
        vacuum=vacuum,
    )
    find: selection.Finder = selection.served if served else hermes_dedup.find_stores
    if rows and not runner.sessions:
        find = selection.only_one(find, "Each store numbers its own rows.")
    return runner.run(
        call, find, backlog=partial(selection.backlog, archived=reclaim) if incremental else None
    )


@cli.command(epilog=examples("reclaim --dry-run", "reclaim --backup-dir /mnt/other-disk"))
@options.sessions
@options.writing(options.compaction)
@options.stores
def reclaim(vacuum: bool | None, **common: Unpack[Common]) -> int:
    """Remove only archived copies, and shrink the file.

    Compaction leaves these copies. The model's history does not change. Stop Hermes first. Takes a
    backup, and can be reversed with `undo`.
    """
    return _runner("reclaim", **common).run(partial(hermes_dedup.reclaim, vacuum=vacuum))


@cli.command(epilog=examples("upgrade --dry-run", "upgrade --missing-ok /opt/data"))
@options.served
@options.writing()
@options.stores
def upgrade(served: bool, **common: Unpack[Common]) -> int:
    """Repair, and add the unique constraint.

    The one-shot step for deployments: all or nothing, and cheap to run again.
    """
    from hermes_dedup.cli import selection

    return _runner("upgrade", **common).run(
        hermes_dedup.upgrade, selection.served if served else hermes_dedup.find_stores
    )


@cli.command(epilog=examples("undo --list", "undo --run 2 -p work", "undo --session 8f3a --dry-run"))
@click.option("--list", "only_list", is_flag=True, help="List the runs, and change nothing.")
@click.option(
    "--run", metavar="N", type=click.IntRange(1, 2**63 - 1), help="This run, as --list numbers them."
)
@options.sessions
@click.option("-y", "--yes", is_flag=True, help="Do not ask before undoing in several stores.")
@options.writing()
@options.stores
def undo(only_list: bool, run: int | None, yes: bool, **common: Unpack[Common]) -> int:
    """Put back the rows that a run removed.

    Without --run, it takes the latest run of each store, so name the store that you mean. Only an
    explicit `repair` or `reclaim` removes those rows again.
    """
    from hermes_dedup.cli import selection

    if only_list:
        common["options"] = None
        return _runner("undo", **common).run(
            lambda store, progress, **only: hermes_dedup.list_runs(store, **only)
        )
    runner = _runner("undo", **common)
    find: selection.Finder = hermes_dedup.find_stores
    if run and not runner.sessions:
        find = selection.only_one(partial(selection.with_run, run), "Each store numbers its own runs.")
    if not (yes or runner.dry_run or runner.as_json or runner.quiet):
        runner.confirm = selection.confirm_undo
    return runner.run(partial(hermes_dedup.undo, run=run), find)


@cli.command(epilog=examples("backups", "backups --keep 1 --dry-run", "backups --keep 0"))
@click.option("--keep", metavar="N", type=click.IntRange(min=0), help="Delete all but each store's N newest.")
@click.option("--before-restore", is_flag=True, help="With --keep, also delete those taken before a restore.")
@click.option(
    "--backup-dir", metavar="DIR", type=PATH, callback=options.folder, help="Look only in this folder."
)
@options.dry_run
@options.stores
def backups(keep: int | None, before_restore: bool, backup_dir: str | None, **common: Unpack[Common]) -> int:
    """List the backups, or delete the older ones.

    Safe beside a running Hermes. `undo` does not need them.
    """
    if before_restore and keep is None:
        raise click.UsageError("--before-restore needs --keep.")
    runner = _runner("backups", **common)
    runner.keep, runner.backup_dir = keep, backup_dir
    call = partial(
        hermes_dedup.backups,
        keep=keep,
        before_restore=before_restore,
        backup_dir=backup_dir,
        dry_run=runner.dry_run,
    )
    return runner.run(_without_progress(call))


@cli.command(epilog=examples("restore BACKUP --dry-run", "restore BACKUP -p work"))
@click.argument("source", metavar="BACKUP", type=PATH, callback=options.one_path)
@click.argument("path", required=False, type=PATH, callback=options.one_path)
@options.writing()
@options.profiles
@options.as_json
def restore(source: str, path: str | None, **common: Unpack[Common]) -> int:
    """Put a backup in the place of its store.

    Every message written since goes, so prefer `undo`. The present state is backed up first. Without
    a PATH, the backup's name says which store is meant.
    """
    from hermes_dedup.cli import selection

    if len(common["profiles"]) > 1:
        raise click.UsageError("A backup belongs to one store. Give -p once.")
    common["paths"] = [path] if path else []
    runner = _runner("restore", **common)
    return runner.run(partial(hermes_dedup.restore, source), selection.restored_from(source))


@cli.command(epilog=examples("downgrade --dry-run", "downgrade"))
@options.writing()
@options.stores
def downgrade(**common: Unpack[Common]) -> int:
    """Remove everything that hermes-dedup added to a store.

    Merged rows stay merged. The undo history, and the memory of what was merged, are removed too,
    so a later repair can take an unanswered message for a copy of its resend.
    """
    return _runner("downgrade", **common).run(hermes_dedup.downgrade)


@cli.group(epilog=examples("plugin install", "plugin remove"))
def plugin() -> None:
    """Install or remove the Hermes plugin.

    It runs `repair --incremental` when a gateway starts, and adds `hermes dedup`.
    """


_homes = options.together(
    click.argument("paths", metavar="[HOME]...", nargs=-1, type=PATH, callback=options.many_paths),
    options.profiles,
    options.as_json,
)


@plugin.command()
@click.option("--reclaim", is_flag=True, help="Have it remove archived copies too.")
@_homes
def install(reclaim: bool, **common: Unpack[Common]) -> int:
    """Put the plugin into the home and each profile.

    It prints how to enable the plugin, and does not edit Hermes's config.
    """
    from hermes_dedup.commands import plugin
    from hermes_dedup.store.file.locate import find_homes

    return _runner("plugin", **common).run(
        _without_progress(partial(plugin.install, reclaim=reclaim)), find_homes
    )


@plugin.command()
@_homes
def remove(**common: Unpack[Common]) -> int:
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
        for step in ("scan", "show dinner", "repair --reclaim", "upgrade", "scan --check"):
            out.line()
            out.line(f"$ hermes-dedup {step}", "bold cyan")
            if code := cli.main([*step.split(), str(store)], standalone_mode=False):
                return int(code)
    return 0
