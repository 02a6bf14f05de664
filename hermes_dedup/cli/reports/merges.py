"""Live duplicates: the reports of `scan`, `repair` and `upgrade`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from hermes_dedup.cli.reports import archive, closing
from hermes_dedup.cli.reports.words import command, count, inflation, list_chats
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import ABOUT, Kind
from hermes_dedup.results import Change, RepairResult, ScanResult, SessionReport

_WORST = 10  # sessions in a scan's list
_AFFECTED = 25  # sessions in a repair's list


def scan(out: Terminal, result: ScanResult) -> None:
    schema = "" if result.schema_version is None else f"; schema {result.schema_version}"
    constraint = "installed" if result.constraint else "not installed"
    size = f"{count(result.rows, 'row')} in {count(result.session_count, 'session')}"
    if not out.brief:
        out.say(f"{size}{schema}; constraint {constraint}.")
    if result.duplicates:
        _found(out, f"{count(result.duplicates, 'duplicate row')} found", result.by_kind, "bold yellow")
        _sessions(out, result.sessions, _WORST, "Sessions with the most copies")
    elif result.undone:
        out.say("No duplicates found, apart from merges that were undone.", "bold")
    elif result.archive.copies or result.doubtful:
        out.say("No duplicates proved in what the model sees.", "bold")
    else:
        out.say("No duplicates found.", "bold green")
    _left_alone(out, result.sessions)
    archive.found(out, result)
    closing.held(out, result.held)
    _at_risk(out, result.sessions, "Once repaired, these sessions are at risk")
    closing.skipped(out, result.skipped)
    out.gap()
    closing.running(out, result.in_use_by)
    _next_steps(out, result)


def _next_steps(out: Terminal, result: ScanResult) -> None:
    if result.is_backup:
        out.line(f"This is a backup. To go back to it: {command('restore', result.path)}")
        return
    only = (
        ("--session", result.sessions[0].session_id) if result.session_count == 1 and result.sessions else ()
    )
    steps = [command("repair", "--dry-run", *only, result.path)] if result.duplicates else []
    steps += [command("reclaim", "--dry-run", result.path)] if archive.worth_it(result) else []
    for label, step in zip(("Next", "Then"), steps, strict=False):
        out.line(f"{label}: {step}", "bold")
    if not steps:
        out.line("Nothing to do.")


def repair(out: Terminal, result: RepairResult) -> None:
    _merges(out, result)
    _at_risk(out, result.sessions, f"These sessions {'would be' if result.dry_run else 'are now'} at risk")
    closing.skipped(out, result.skipped)
    closing.close(out, result, reversible=bool(result.removed))


def upgrade(out: Terminal, result: RepairResult) -> None:
    _merges(out, result)
    waiting = count(sum(session.duplicates for session in result.deferred), "duplicate row")
    _at_risk(out, result.deferred, f"Deferred: {waiting}, since merging would put these sessions at risk")
    if result.deferred:
        out.say("The next upgrade after that merges them.")
    if not out.brief:
        out.gap()
        if result.migrations:
            verb = "Would apply" if result.dry_run else "Applied"
            out.say(f"{verb} the migrations {', '.join(result.migrations)}.")
        keys = "The keys are up to date."
        if result.keyed_sessions:
            keys = f"{'Would key' if result.dry_run else 'Keyed'} {count(result.keyed_sessions, 'session')}."
        out.say(
            f"{keys} The constraint {'would be' if result.dry_run and result.migrations else 'is'} installed."
        )
    closing.skipped(out, result.skipped)
    closing.close(out, result, reversible=bool(result.removed))


def _merges(out: Terminal, result: RepairResult) -> None:
    if not result.removed:
        out.say(
            f"Nothing {'to remove' if result.dry_run else 'removed'}; {count(result.rows.after, 'row')}.",
            "bold",
        )
    else:
        removed = (
            f"{'Would remove' if result.dry_run else 'Removed'} {count(result.removed, 'duplicate row')}"
        )
        _stay_and_go(out, result.sessions)
        _found(out, removed, result.by_kind, "bold green")
        _before_and_after(out, result)
        _sessions(out, result.sessions, _AFFECTED, "Sessions")
    _left_alone(out, result.sessions)


def _before_and_after(out: Terminal, result: RepairResult) -> None:
    if out.brief:
        return
    changes: dict[str, Change] = {f"live {role}": change for role, change in result.by_role.items()}
    rows = [
        (name, f"{change.before:,}", f"{change.after:,}", f"{change.before - change.after:,}")
        for name, change in (changes | {"all rows": result.rows}).items()
    ]
    out.gap()
    out.table(("Rows", "Before", "After", "Removed"), rows, numbers=(1, 2, 3))


def _stay_and_go(out: Terminal, sessions: Sequence[SessionReport]) -> None:
    listed = [] if out.brief else [session for session in sessions if session.merges]
    for session in listed:
        copies = defaultdict(list)
        for merge in session.merges:
            copies[merge.keep].append(str(merge.remove))
        out.line(f"Session {session.session_id}, by row id (stays<-go):", "dim")
        out.say("  ".join(f"{keep}<-{','.join(copies[keep])}" for keep in sorted(copies)), indent=2)
    if listed:
        out.gap()


def _found(out: Terminal, sentence: str, by_kind: Mapping[str, int], style: str) -> None:
    if out.brief:
        out.say(f"{sentence}: {', '.join(f'{rows:,} {kind}' for kind, rows in by_kind.items())}.", style)
        return
    out.say(f"{sentence}.", style)
    out.gap()
    name_width, number_width = max(map(len, by_kind)), len(f"{max(by_kind.values()):,}")
    for kind, rows in by_kind.items():
        about = ABOUT[Kind(kind)]
        left = f"  {rows:>{number_width},}  {kind:<{name_width}}  "
        out.line(left + about.summary)
        if about.report:
            fixed = f", fixed in {about.fixed_in}" if about.fixed_in else ""
            out.line(" " * len(left) + about.report + fixed, "dim")


def _sessions(out: Terminal, sessions: Sequence[SessionReport], limit: int, title: str) -> None:
    def damage(session: SessionReport) -> str:
        transcript = "" if session.transcript_messages is None else f"; JSONL {session.transcript_messages:,}"
        return f"{inflation(session)}; {session.tokens_saved:,} tokens{transcript}"

    affected = [session for session in sessions if session.duplicates]
    tokens = sum(session.tokens_saved for session in affected)
    if out.brief:
        worst = affected[0].session_id
        out.say(
            f"About {tokens:,} tokens in {count(len(affected), 'session')}; the most copies are in {worst}."
        )
        return
    out.gap()
    out.say(f"{title}:")
    list_chats(out, [(session, damage(session)) for session in affected], limit)
    legend = f"Tokens: an estimate of the context saved per request ({tokens:,} in all)."
    if any(session.transcript_messages is not None for session in affected[:limit]):
        legend += " JSONL: messages in the transcript file, which can have gaps or copies of its own."
    out.say(legend, "dim", indent=2)


def _left_alone(out: Terminal, sessions: Sequence[SessionReport]) -> None:
    if out.brief:
        return
    if doubtful := sorted((s for s in sessions if s.doubtful), key=lambda s: -s.doubtful):
        out.gap()
        out.say(
            f"Doubtful, and left alone: {count(sum(s.doubtful for s in doubtful), 'row')} in "
            f"{count(len(doubtful), 'session')}. The file shows neither a copy nor a real repeat. "
            "Look with `hermes-dedup show SESSION`:"
        )
        list_chats(out, [(session, count(session.doubtful, "row")) for session in doubtful], _WORST)
    if undone := sum(session.undone for session in sessions):
        out.gap()
        out.say(f"Not counted: {count(undone, 'row')} that `undo` put back. Only `repair` merges them again.")


def _at_risk(out: Terminal, sessions: Sequence[SessionReport], title: str) -> None:
    if risky := [(session, "") for session in sessions if session.at_risk]:
        out.gap()
        out.say(f"{title}:", "bold yellow")
        list_chats(out, risky, len(risky))
        out.say(
            "After a merge, Hermes 0.13 to 0.16 can lose their later messages. Upgrade Hermes to 0.17 "
            "or newer, or send /new in those chats."
        )
