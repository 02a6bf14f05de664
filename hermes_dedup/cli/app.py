"""The commands. Each imports its code when it runs, which keeps `--help` quick."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import click

import hermes_dedup
from hermes_dedup.cli import options
from hermes_dedup.cli.options import PATH, Common, examples

if TYPE_CHECKING:
    from hermes_dedup.cli.reports import View
    from hermes_dedup.cli.runner import Runner
    from hermes_dedup.cli.selection import Finder


def _runner(command: str, view: "View[Any]", **common: Unpack[Common]) -> "Runner":
    from hermes_dedup.cli.runner import Runner

    if common.get("paths") and common.get("profiles"):
        raise click.UsageError("Give either a PATH or -p, not both.")
    return Runner(command, view, **common)


def _without_progress(verb: Callable[..., object]) -> Callable[..., object]:
    return lambda path, progress, **sessions: verb(path, **sessions)


def _remove(runner: "Runner", find: "Finder", **asked: Any) -> int:
    """For the commands that remove copies. What is `asked` are the fields of their request."""
    from hermes_dedup.cli import selection
    from hermes_dedup.commands.repair import remove
    from hermes_dedup.planning.request import Request

    request = Request(command=runner.command, sessions=runner.sessions or None, **asked)
    runner.started_by = request.started_by

    def call(path: Path, sessions: Sequence[str] | None = None, **write: Any) -> object:
        return remove(path, replace(request, sessions=sessions), **write)

    backlog = partial(selection.backlog, archived=request.archived) if request.incremental else None
    return runner.run(call, find, backlog)


@click.group(
    cls=options.StrictGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples(
        "demo", "scan", "repair --reclaim --dry-run", "repair --reclaim", "review", "plugin install"
    )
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
    from hermes_dedup.cli.reports.status import STATUS

    return _runner("status", STATUS, **common).run(_without_progress(hermes_dedup.status))


@cli.command(epilog=examples("scan", "scan --redact", "scan --check --json ~/.hermes/state.db"))
@click.option(
    "--check", is_flag=True, help="Exit 3 if there are duplicates to remove, or likely copies to review."
)
@click.option("--redact", is_flag=True, help="For a public issue: no title, session id, profile or path.")
@click.option(
    "-v", "--verbose", is_flag=True, help="Add the chats, the kinds of copy and the chart of space."
)
@options.sessions
@options.quiet
@options.stores
def scan(verbose: bool, **common: Unpack[Common]) -> int:
    """Find the copies, and show where the space goes.

    Read-only, and safe beside a running Hermes.
    """
    from hermes_dedup.cli.reports import diagnosis

    return _runner("scan", diagnosis.view(verbose=verbose), **common).run(hermes_dedup.scan)


@cli.command(epilog=examples('show "Trip to Lisbon"', "show 8f3a --archived", "show --run 2 --session 8f3a"))
@click.argument("session", required=False)
@click.argument("path", required=False, type=PATH, callback=options.one_path)
@click.option("--archived", is_flag=True, help="Show the archived rows, as `reclaim` sees them.")
@options.run("Show what this run removed, and no SESSION.")
@click.option("--full", is_flag=True, help="Show every row, with its whole text.")
@options.sessions
@options.profiles
@options.as_json
def show(
    session: str | None,
    path: str | None,
    archived: bool,
    run: int | None,
    full: bool,
    **common: Unpack[Common],
) -> int:
    """Show which rows of a session stay and go, and why.

    SESSION is a title, or any unique part of an id. With --run, it shows what a run removed. Read-only.
    """
    from hermes_dedup.cli import selection
    from hermes_dedup.cli.reports import conversation

    if run:
        if archived or path:
            raise click.UsageError("--run takes neither a SESSION nor --archived.")
        common["paths"] = options.matches(session) if session else []
        runner = _runner("show", conversation.run_view(full=full), **common)
        call = _without_progress(partial(hermes_dedup.show_run, run=run, full=full))
        return runner.run(call, hermes_dedup.find_stores if runner.sessions else selection.with_run(run))
    if session is None or common["sessions"]:
        raise click.UsageError("Name one SESSION, or a run with --run. --session goes with --run.")
    common.update({"paths": [path] if path else [], "sessions": [session]})
    return _runner("show", conversation.session_view(full=full), **common).run(
        lambda store, sessions, progress: hermes_dedup.show(store, *sessions, archived=archived, full=full)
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
@options.rows("Also merge this doubtful or put-back row; repeatable.")
@click.option("--include-likely", is_flag=True, help="Also merge the doubtful rows that are likely copies.")
@click.option("--include-doubtful", is_flag=True, help="Also merge all doubtful rows. Needs --session.")
@options.writing(options.compaction)
@options.stores
def repair(
    reclaim: bool,
    incremental: bool,
    served: bool,
    rows: Sequence[int],
    include_likely: bool,
    include_doubtful: bool,
    vacuum: bool | None,
    **common: Unpack[Common],
) -> int:
    """Merge duplicates. Stop Hermes first.

    Takes a backup, adds no column to Hermes's tables, and can be reversed with `undo`.
    """
    from hermes_dedup.cli import selection
    from hermes_dedup.cli.reports.changes import REPAIR

    runner = _runner("repair", REPAIR, **common)
    if include_doubtful and not runner.sessions:
        raise click.UsageError("--include-doubtful needs --session. Look at that session with `show` first.")
    if incremental and (
        rows or include_likely or runner.sessions or vacuum or (runner.options and runner.options.verify)
    ):
        raise click.UsageError(
            "--incremental takes none of --session, --row, --include-likely, --vacuum and --verify."
        )
    find: Finder = runner.find_served if served else hermes_dedup.find_stores
    if rows and not runner.sessions:
        find = selection.only_one(find, "Each store numbers its own rows.")
    return _remove(
        runner,
        find,
        archived=reclaim,
        incremental=incremental,
        rows=rows,
        likely=include_likely,
        doubtful=include_doubtful,
        vacuum=vacuum,
    )


@cli.command(epilog=examples("review", "review --json", "review --merge 3f9c2a7b1e04 --real 77d0c41b9a35"))
@click.option(
    "--merge", metavar="ID", multiple=True, help="Do not ask, but merge this question's rows; repeatable."
)
@click.option("--real", metavar="ID", multiple=True, help="Likewise, but keep them as real; repeatable.")
@options.sessions
@options.writing()
@options.stores
def review(merge: Sequence[str], real: Sequence[str], **common: Unpack[Common]) -> int:
    """Decide about the doubtful rows, chat by chat.

    It asks safely beside a running Hermes, and then applies the answers as one run, for which Hermes
    must be stopped. Without a terminal it only lists the questions.
    """
    from hermes_dedup.cli.reports.changes import REPAIR
    from hermes_dedup.cli.reports.questions import QUESTIONS
    from hermes_dedup.cli.review import Sitting
    from hermes_dedup.cli.terminal import can_ask

    if set(merge) & set(real):
        raise click.UsageError("A question takes either --merge or --real.")
    if not (merge or real) and (common["as_json"] or not can_ask()):
        common["options"] = None
        return _runner("review", QUESTIONS, **common).run(hermes_dedup.questions)
    runner = _runner("review", REPAIR, **common)
    sitting = Sitting(dry_run=runner.dry_run)
    runner.narrow = partial(sitting.take, merge=merge, real=real) if merge or real else sitting.ask
    return runner.run(sitting.apply)


@cli.command(epilog=examples("reclaim --dry-run", "reclaim --backup-dir /mnt/other-disk"))
@options.sessions
@options.writing(options.compaction)
@options.stores
def reclaim(vacuum: bool | None, **common: Unpack[Common]) -> int:
    """Remove only archived copies, and shrink the file.

    Compaction leaves these copies. The model's history does not change. Stop Hermes first. Takes a
    backup, and can be reversed with `undo`.
    """
    from hermes_dedup.cli.reports.changes import RECLAIM

    runner = _runner("reclaim", RECLAIM, **common)
    return _remove(runner, hermes_dedup.find_stores, live=False, archived=True, vacuum=vacuum)


@cli.command(epilog=examples("upgrade --dry-run", "upgrade --missing-ok /opt/data"))
@options.served
@options.writing()
@options.stores
def upgrade(served: bool, **common: Unpack[Common]) -> int:
    """Repair, and add the unique constraint.

    The one-shot step for deployments: all or nothing, and cheap to run again.
    """
    from hermes_dedup.cli.reports.changes import REPAIR

    runner = _runner("upgrade", REPAIR, **common)
    return _remove(runner, runner.find_served if served else hermes_dedup.find_stores, keys=True)


@cli.command(epilog=examples("undo --list", "undo --run 2 -p work", "undo --row 412 -p work"))
@click.option("--list", "only_list", is_flag=True, help="List the runs, and change nothing.")
@options.run("This run, as --list numbers them.")
@options.rows("This row and its turn, for good; repeatable.")
@options.sessions
@click.option("-y", "--yes", is_flag=True, help="Do not ask before undoing in several stores.")
@options.writing()
@options.stores
def undo(only_list: bool, run: int | None, rows: Sequence[int], yes: bool, **common: Unpack[Common]) -> int:
    """Put back the rows that a run removed.

    By default it reverses the last command, in each store that it changed. Only an explicit `repair` or
    `reclaim` removes those rows again.
    """
    from hermes_dedup.cli import selection
    from hermes_dedup.cli.reports import history

    if only_list:
        common["options"] = None
        return _runner("undo", history.RUNS, **common).run(_without_progress(hermes_dedup.list_runs))
    runner = _runner("undo", history.UNDO, **common)
    find: Finder = hermes_dedup.find_stores
    if rows:
        if run or runner.sessions:
            raise click.UsageError("--row takes neither --run nor --session.")
        find = selection.with_removed(rows)
    elif not run:
        runner.narrow = partial(
            selection.of_last_command, ask=not (yes or runner.dry_run or runner.as_json or runner.quiet)
        )
    elif not runner.sessions:
        find = selection.with_run(run)
    return runner.run(partial(hermes_dedup.undo, run=run, row=rows or None), find)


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
    from hermes_dedup.cli.reports.history import backups_view

    if before_restore and keep is None:
        raise click.UsageError("--before-restore needs --keep.")
    runner = _runner("backups", backups_view(keep, backup_dir), **common)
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
    from hermes_dedup.cli.reports.history import RESTORE

    if len(common["profiles"]) > 1:
        raise click.UsageError("A backup belongs to one store. Give -p once.")
    common["paths"] = [path] if path else []
    runner = _runner("restore", RESTORE, **common)
    return runner.run(partial(hermes_dedup.restore, source), selection.restored_from(source))


@cli.command(epilog=examples("downgrade --dry-run", "downgrade"))
@options.writing()
@options.stores
def downgrade(**common: Unpack[Common]) -> int:
    """Remove everything that hermes-dedup added to a store.

    Copies stay merged, and rows that an earlier release merged without proof come back. The undo
    history and your answers go, so a later repair can take an unanswered message for a copy of its resend.
    """
    from hermes_dedup.cli.reports.history import DOWNGRADE

    return _runner("downgrade", DOWNGRADE, **common).run(hermes_dedup.downgrade)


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
@click.option(
    "--reclaim/--no-reclaim",
    default=None,
    help="Have it remove archived copies too, or not. By default, as before.",
)
@_homes
def install(reclaim: bool | None, **common: Unpack[Common]) -> int:
    """Put the plugin into the home and each profile.

    It prints how to enable the plugin, and does not edit Hermes's config.
    """
    from hermes_dedup.cli.reports.status import PLUGIN
    from hermes_dedup.commands import plugin
    from hermes_dedup.store.file.locate import find_homes, is_leftover

    call = _without_progress(partial(plugin.install, reclaim=reclaim))
    runner = _runner("plugin", PLUGIN, **common)
    return runner.run(call, lambda named: [home for home in find_homes(named) if not is_leftover(home)])


@plugin.command()
@_homes
def remove(**common: Unpack[Common]) -> int:
    """Take the plugin out of the home and each profile."""
    from hermes_dedup.cli.reports.status import PLUGIN
    from hermes_dedup.commands import plugin
    from hermes_dedup.store.file.locate import find_homes

    return _runner("plugin", PLUGIN, **common).run(_without_progress(plugin.remove), find_homes)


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
