"""`status` and the plugin: a few short lines for each store, and what a person must do."""

from collections.abc import Iterator, Sequence

import hermes_dedup
from hermes_dedup.cli.reports.remarks import AT_RISK
from hermes_dedup.cli.reports.words import (
    CHATS,
    ago,
    by_remark,
    command,
    count,
    hermes,
    listed,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.commands.plugin import NAME
from hermes_dedup.errors import ErrorCode
from hermes_dedup.results import (
    Attempt,
    Holder,
    PluginResult,
    PluginState,
    Postponement,
    Problem,
    Status,
    StatusResult,
)
from hermes_dedup.store.access.write import RESTART
from hermes_dedup.store.file.locate import profile_name

_PLUGIN = {
    PluginState.NOT_INSTALLED: "not installed",
    PluginState.NOT_ENABLED: "installed, but not enabled",
    PluginState.OUTDATED: "outdated",
    PluginState.BROKEN: "points at an executable that is gone",
    PluginState.READY: "enabled",
}
_ENDINGS: dict[str | None, str] = {
    Status.IN_USE: "refused",
    Status.UNFINISHED: "killed",
    ErrorCode.TIME_LIMIT: "timed out",
    ErrorCode.INTERRUPTED: "interrupted",
}
_WHILE_STOPPED = "while Hermes is stopped, and then start Hermes again"


def report(out: Terminal, results: Sequence[StatusResult], selection: Sequence[str]) -> None:
    names, home = store_names([result.path for result in results])
    if waiting := [names[result.path] for result in results if result.restart]:
        out.say(f"{RESTART} ({', '.join(waiting)})", "bold red")
    troubled = [names[result.path] for result in results if result.problems]
    verdict = f"Needs attention: {', '.join(troubled)}." if troubled else "Nothing needs attention."
    out.say(f"hermes-dedup {hermes_dedup.__version__}. {verdict}", "bold yellow" if troubled else "bold")
    if home:
        out.line(str(home), "dim")
    for result in results:
        out.say(f"{names[result.path]}: {'; '.join(_facts(result))}.", hang=2)
        if history := list(_history(result)):
            out.say(" ".join(history), indent=2)
    for sentence in by_remark((names[r.path], advice) for r in results for advice in _advice(r)):
        out.say(sentence, "yellow")
    if not troubled and not any(result.last_run for result in results):
        out.line(f"Next: {command('scan', *selection)}", "bold")


def _facts(result: StatusResult) -> Iterator[str]:
    yield size(result.size_bytes)
    if result.schema_version:
        yield f"schema {result.schema_version}{' with the constraint' if result.constraint else ''}"
    if result.holders:
        yield f"held by {_holder(result.holders[0])}"
    yield f"plugin {_PLUGIN[result.plugin]}"


def _holder(holder: Holder) -> str:
    return f"pid {holder.pid}" if holder.pid else "a gateway" if holder.lock else "a program"


def _history(result: StatusResult) -> Iterator[str]:
    if run := result.last_run:
        ending = (
            "still at work"
            if result.at_work
            else _ENDINGS.get(run.error) or _ENDINGS.get(run.status, run.status)
        )
        yield f"Last run: {run.command}, {ending}, {ago(run.ended_at)}."
        if run.restart and not result.restart:
            yield "A Hermes that it kept waiting had to be restarted."
    if result.failures > 1:
        yield f"{result.failures:,} failures in a row."
    if result.waiting and ((run and run.remaining) or result.plugin != PluginState.NOT_INSTALLED):
        yield f"{count(result.waiting, 'session')} waiting for the next run."
    if (saved := result.savings) and saved.rows:
        about = f"about {f'{saved.tokens:,} tokens and ' * bool(saved.tokens)}{size(saved.bytes)}"
        yield f"Saved so far: {count(saved.rows, 'row')}, {about}."
    if result.undone:
        yield f"Undone: {count(result.undone, 'row')}."
    if result.backups:
        yield f"{count(len(result.backups), 'backup')}, {size(sum(b.size_bytes for b in result.backups))}."


def _advice(result: StatusResult) -> Iterator[str]:
    if Problem.PLUGIN in result.problems and result.plugin == PluginState.NOT_ENABLED:
        yield f"Run `{hermes(result.profile, f'plugins enable {NAME}')}`."
    elif Problem.PLUGIN in result.problems:
        yield "Run `hermes-dedup plugin install` again."
    if Problem.LAST_RUN in result.problems and result.last_run and not result.at_work:
        yield _after_failure(result.last_run)
    for reason, advice in (
        (
            Postponement.TIME,
            f"They did not fit in the time. Run `hermes-dedup repair --reclaim` {_WHILE_STOPPED}.",
        ),
        (
            Postponement.FAILED,
            "Repairing them failed. `hermes-dedup repair --reclaim --session ID` says why.",
        ),
        (Postponement.AT_RISK, AT_RISK),
    ):
        if ids := [session.session_id for session in result.passed_over if session.reason == reason]:
            yield f"Passed over: {listed([*dict.fromkeys(ids)], CHATS)}. {advice}"


def _after_failure(run: Attempt) -> str:
    """Running `undo` again would reverse an older run too, so that is advised only if nothing was saved."""
    cause = run.outcome.removeprefix(RESTART).strip()
    if run.saved is None:
        return f"{cause} `hermes-dedup undo --list` shows whether its change was saved.".strip()
    if run.saved:
        return f"{cause} What it had changed is saved.".strip()
    limit = " without a time limit" if run.error == ErrorCode.TIME_LIMIT else ""
    return (
        f"{cause} Nothing was changed. Run your {run.command} command again{limit}, {_WHILE_STOPPED}.".strip()
    )


def plugin(out: Terminal, results: Sequence[PluginResult]) -> None:
    if not (changed := [result for result in results if result.changed]):
        out.say("The plugin is not installed.")
        return
    out.say("Installed the plugin in:" if changed[0].installed else "Removed the plugin from:", "bold")
    for result in changed:
        out.line(f"  {result.path}")
    if not changed[0].installed:
        out.say(f"Hermes's config was not changed. Take {NAME} out of `plugins.enabled` in each config.yaml.")
        return
    out.say("Hermes's config was not changed. Enable the plugin in each profile that starts a gateway:")
    for result in changed:
        out.line(f"  {hermes(profile_name(result.path.parents[1]), f'plugins enable {NAME}')}")
    archived = "and archived copies" if changed[0].reclaim else "(with --reclaim, archived copies too)"
    out.say(
        "Or add it to `plugins.enabled` in config.yaml. From `hermes gateway restart` on, each start "
        f"spends up to 6 seconds on removing duplicates {archived}. It takes no backup, and `undo` reverses "
        "it. `hermes-dedup status` shows how far it has come."
    )
