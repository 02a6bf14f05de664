"""A run's outcomes as text: one store's report, a summary of many, or only what cron should mail."""

from collections.abc import Sequence

from hermes_dedup.cli import reports
from hermes_dedup.cli.outcome import Outcome, what_is_saved
from hermes_dedup.cli.reports import plugin, status
from hermes_dedup.cli.reports.words import by_remark, count, store_names
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.results import PluginResult, Status
from hermes_dedup.store.access.write import RESTART


def print_text(
    command: str, outcomes: Sequence[Outcome], error: DedupError | None, *, quiet: bool, writes: bool
) -> None:
    out = Terminal()
    if waiting := [str(outcome.path) for outcome in outcomes if outcome.restart]:
        Terminal(stderr=quiet).say(f"{RESTART} ({', '.join(waiting)})", "bold red")
    if quiet:
        _changes(out, outcomes)
    elif command == "plugin":
        plugin.report(out, [o.result for o in outcomes if isinstance(o.result, PluginResult)])
    elif command == "status":
        status.report(out, outcomes)
    elif len(outcomes) > 1 and command != "show":
        _many(out, command, outcomes)
    else:
        for outcome in outcomes:
            _one(out, command, outcome)
    errors = [o.error for o in outcomes if o.error and o.error.code != ErrorCode.INTERRUPTED]
    _complain([*errors, *filter(None, [error])])
    if writes and errors and not error:
        some_saved = any(outcome.saved is not False for outcome in outcomes)
        stores = [outcome.path for outcome in outcomes]
        Terminal(stderr=True).say(what_is_saved(outcomes, stores) if some_saved else "Nothing was changed.")


def _one(out: Terminal, command: str, outcome: Outcome) -> None:
    if not outcome.error:
        out.line(str(outcome.path), "bold")
        if outcome.result is None:
            out.say("There is no store here yet; nothing to do.")
        else:
            reports.report(out, command, outcome.result)


def _many(out: Terminal, command: str, outcomes: Sequence[Outcome]) -> None:
    names, where = store_names([outcome.path for outcome in outcomes])
    out.line(f"Summary of {count(len(outcomes), 'store')}{f' in {where}' if where else ''}", "bold")
    rows = [(names[o.path], o.status.replace("_", " "), _in_short(o)) for o in outcomes]
    out.table(("Profile" if where else "Store", "Status", "Outcome"), rows)
    notable = [outcome for outcome in outcomes if reports.is_notable(outcome.result)]
    out.brief = len(notable) > 1
    for outcome in notable:
        out.line()
        _one(out, command, outcome)
    if out.brief:
        out.line()
        notes = [(names[o.path], note) for o in notable for note in getattr(o.result, "notes", ())]
        for sentence in by_remark(notes):
            out.say(sentence)
        out.say("For a store's full report, name it with -p or by its path, or add --json.", "dim")


def _in_short(outcome: Outcome) -> str:
    if outcome.status == Status.IN_USE:
        return "left as it was"
    return outcome.error.code.replace("_", " ") if outcome.error else reports.headline(outcome.result)


def _changes(out: Terminal, outcomes: Sequence[Outcome]) -> None:
    for outcome in outcomes:
        if outcome.status == Status.PARTIAL or reports.is_change(outcome.result):
            backup = getattr(outcome.result, "backup", None)
            out.line(
                f"{outcome.path}: {reports.headline(outcome.result)}{f'; backup: {backup}' if backup else ''}"
            )
        for warning in getattr(outcome.result, "warnings", ())[bool(outcome.restart) :]:
            Terminal(stderr=True).line(f"Warning: {outcome.path}: {warning}", "yellow")


def _complain(errors: Sequence[DedupError]) -> None:
    """Advice that several stores share is given once."""
    err = Terminal(stderr=True)
    for hint in dict.fromkeys(error.hint for error in errors):
        for error in (error for error in errors if error.hint == hint):
            err.line(f"Error: {error.path or error.cause}", "bold red")
            if error.path:
                err.say(error.cause.removeprefix(f"{RESTART} "))
        err.say(hint)
