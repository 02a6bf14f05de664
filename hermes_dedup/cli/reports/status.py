"""`status` and the plugin: a few short lines for each store, and what a person must do."""

from collections.abc import Iterator, Sequence

import hermes_dedup
from hermes_dedup.cli.reports import Context, View
from hermes_dedup.cli.reports.remarks import AT_RISK, unchecked
from hermes_dedup.cli.reports.words import (
    CHATS,
    ago,
    by_remark,
    command,
    count,
    listed,
    named,
    rounded,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.errors import ErrorCode
from hermes_dedup.plugin import NAME
from hermes_dedup.results import (
    NEWER_SCHEMA,
    Attempt,
    Holder,
    PluginResult,
    PluginState,
    Postponement,
    Problem,
    Starter,
    Status,
    StatusResult,
)
from hermes_dedup.store import advice

_PLUGIN = {
    PluginState.NOT_INSTALLED: "not installed",
    PluginState.NOT_ENABLED: "installed, but not enabled",
    PluginState.OUTDATED: "outdated",
    PluginState.BROKEN: "is damaged, or its executable is gone",
    PluginState.READY: "enabled",
}
_ENDINGS: dict[str | None, str] = {
    Status.IN_USE: "refused",
    Status.UNFINISHED: "killed",
    ErrorCode.TIME_LIMIT: "timed out",
    ErrorCode.INTERRUPTED: "interrupted",
}
_WHILE_STOPPED = "while Hermes is stopped, and then start Hermes again"


def _report(out: Terminal, results: Sequence[StatusResult], context: Context) -> None:
    names, home = store_names([result.path for result in results])
    for sentence in by_remark((names[r.path], advice.restart(r.path)) for r in results if r.restart):
        out.say(sentence, "bold red")
    troubled = [names[result.path] for result in results if result.problems]
    waiting = sum(result.waiting or 0 for result in results)
    verdict = (
        f"{count(waiting, 'chat is', 'chats are')} waiting to be judged."
        if waiting
        else "Nothing needs attention."
    )
    verdict = f"Needs attention: {', '.join(troubled)}." if troubled else verdict
    out.say(f"hermes-dedup {hermes_dedup.__version__}. {verdict}", "bold yellow" if troubled else "bold")
    if home:
        out.line(str(home), "dim")
    for result in results:
        out.say(f"{names[result.path]}: {'; '.join(_facts(result))}.", hang=2)
        if history := list(_history(out, result)):
            out.say(" ".join(history), indent=2)
    for sentence in by_remark((names[r.path], words) for r in results for words in _advice(r, context)):
        out.say(sentence, "yellow")
    if waiting:
        out.line(f"To see whether they hold copies: {command('scan', *context.selection)}", "bold")


def _facts(result: StatusResult) -> Iterator[str]:
    yield size(result.size_bytes)
    if result.schema_version:
        yield f"schema {result.schema_version}{' with the constraint' if result.constraint else ''}"
    if result.holders:
        yield f"held by {_holder(result.holders[0])}"
    yield f"plugin {_PLUGIN[result.plugin]}{', with --reclaim' * result.plugin_reclaims}"


def _holder(holder: Holder) -> str:
    return f"pid {holder.pid}" if holder.pid else "a gateway" if holder.lock else "a program"


def _history(out: Terminal, result: StatusResult) -> Iterator[str]:
    if run := result.last_run:
        ending = (
            "still at work"
            if result.at_work
            else _ENDINGS.get(run.error) or _ENDINGS.get(run.status, run.status)
        )
        how = run.command + " by the plugin" * (run.started_by == Starter.PLUGIN)
        yield f"Last run: {how}, {ending}, {ago(run.ended_at)}."
        if run.restart and not result.restart:
            yield "A Hermes that it kept waiting had to be restarted."
    if result.failures > 1:
        yield f"{result.failures:,} failures in a row."
    if result.waiting:
        yield f"{count(result.waiting, 'chat')} waiting to be judged."
    if (saved := result.savings) and saved.rows:
        freed = f", about {size(saved.bytes)}" if saved.bytes else ""
        yield f"Removed so far: {count(saved.rows, 'row')}{freed}."
    if chat := result.most_saved:
        tokens = count(rounded(chat.tokens_saved), "token")
        yield f"That saves about {tokens} a request in {named(out, chat)}."
    if result.put_back:
        yield f"Put back: {count(result.put_back, 'row')} that an earlier release merged without proof."
    if result.unchecked:
        yield unchecked(result.unchecked, result.unchecked_backup)
    if result.undone:
        yield f"Undone: {count(result.undone, 'row')}."
    if result.backups:
        yield f"{count(len(result.backups), 'backup')}, {size(sum(b.size_bytes for b in result.backups))}."


def _advice(result: StatusResult, context: Context) -> Iterator[str]:
    store = context.naming(result.path)
    if result.newer_schema:
        yield NEWER_SCHEMA
    if Problem.PLUGIN in result.problems and result.plugin == PluginState.NOT_ENABLED:
        yield f"Run `{advice.hermes(result.path.parent, 'plugins', 'enable', NAME)}`."
    elif Problem.PLUGIN in result.problems:
        yield f"Run `{command('plugin', 'install', *context.selection)}`."
    if Problem.LAST_RUN in result.problems and result.last_run and not result.at_work:
        yield _after_failure(
            result.last_run, command("repair", *["--reclaim"] * result.plugin_reclaims, *store)
        )
    by_hand = command("repair", "--reclaim", *store)
    if Problem.STALLED in result.problems:
        yield f"The last run was out of time before it finished a chat. Run `{by_hand}` {_WHILE_STOPPED}."
    for reason, words in (
        (Postponement.TIME, f"They did not fit in the time. Run `{by_hand}` {_WHILE_STOPPED}."),
        (Postponement.ROOM, "The disk has too little free space for them."),
        (Postponement.FAILED, f"Repairing them failed. `{by_hand} --session ID` says why."),
        (Postponement.AT_RISK, f"No row goes or comes back there. {AT_RISK}"),
    ):
        if ids := [session.session_id for session in result.passed_over if session.reason == reason]:
            yield f"Passed over: {listed([*dict.fromkeys(ids)], CHATS)}. {words}"


def _after_failure(run: Attempt, by_hand: str) -> str:
    """Running `undo` again would reverse an older run too, so that is advised only if nothing was saved."""
    cause = f"{run.outcome} Free some space." if run.error == ErrorCode.DISK_FULL else run.outcome
    if run.saved is None:
        return f"{cause} `hermes-dedup undo --list` shows whether its change was saved.".strip()
    state = "What it had changed is saved." if run.saved else "Nothing was changed."
    if run.started_by in (Starter.PLUGIN, Starter.INCREMENTAL):
        step = f" The next start goes on. Or run `{by_hand}` {_WHILE_STOPPED}."
    else:
        limit = " without a time limit" if run.error == ErrorCode.TIME_LIMIT else ""
        step = "" if run.saved else f" Run your {run.command} command again{limit}, {_WHILE_STOPPED}."
    return f"{cause} {state}{step}".strip()


def _plugin(out: Terminal, results: Sequence[PluginResult], context: Context) -> None:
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
        out.line(f"  {advice.hermes(result.path.parents[1], 'plugins', 'enable', NAME)}")
    archived = "and archived copies" if changed[0].reclaim else "(with --reclaim, archived copies too)"
    out.say(
        "Answer no if Hermes asks about built-in tools. Then restart the gateway. Each start spends up to 6 "
        f"seconds on removing duplicates {archived}. It takes no backup; `undo --list` shows what it has "
        "removed and can put back, and `status` how far it has come."
    )


STATUS = View(_report, found=lambda result: bool(result.problems))
PLUGIN = View(_plugin)
