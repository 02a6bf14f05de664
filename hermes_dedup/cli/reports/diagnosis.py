"""`scan`: one verdict on all stores, what is wrong, where the space goes, and the one command to run."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hermes_dedup.cli.reports import Context, View, remarks
from hermes_dedup.cli.reports.words import (
    CHATS,
    command,
    copies,
    count,
    damage,
    known_as,
    list_chats,
    listed,
    local,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import Kind, about
from hermes_dedup.planning.plan import added
from hermes_dedup.results import NEWER_SCHEMA, KindReport, ScanResult
from hermes_dedup.store.advice import hermes
from hermes_dedup.store.file.locate import STORE_NAME
from hermes_dedup.store.hermes import space
from hermes_dedup.store.hermes.sessions import PRUNE_DAYS
from hermes_dedup.store.ledger.history import RECENT_DAYS

_SCREEN = 23  # lines, and one for the prompt
_WIDE = 70  # columns, from which there is room for a table and for long bars
_ALL = 1000


class _Detail(NamedTuple):
    stores: int = _ALL
    kinds: int = _ALL
    chats: bool = False
    chart: bool = False
    reasons: bool = True  # why rows are held back


_VERBOSE = _Detail(chats=True, chart=True)
_SINGLE = (_VERBOSE, _Detail(chart=True))
_BRIEF = (
    _Detail(6),
    _Detail(4, 3),
    _Detail(3, 2, reasons=False),
    _Detail(2, 1, reasons=False),
    _Detail(0, 0, reasons=False),
)


def view(*, verbose: bool) -> View[ScanResult]:
    def text(out: Terminal, results: Sequence[ScanResult], context: Context) -> None:
        """With as much detail as fits on one screen."""
        choices = (_VERBOSE,) if verbose else (*_SINGLE, *_BRIEF) if len(results) == 1 else _BRIEF
        drafts = [partial(_report, results=results, context=context, detail=detail) for detail in choices]
        next((draft for draft in drafts[:-1] if out.height(draft) <= _SCREEN), drafts[-1])(out)

    def brief(result: ScanResult) -> str | None:
        words = f"{count(result.duplicates, 'duplicate')}{', some skipped' * bool(result.skipped)}"
        return words if result.duplicates or result.skipped else None

    return View(
        text, brief, skipped=lambda result: bool(result.skipped), found=lambda result: result.duplicates > 0
    )


def _worth_compacting(result: ScanResult) -> bool:
    return space.worth_compacting(result.reclaimable_bytes, result.size_bytes)


def _report(out: Terminal, results: Sequence[ScanResult], context: Context, detail: _Detail) -> None:
    names, home = store_names([result.path for result in results])
    where = {path: f" in {name}" * (len(results) > 1) for path, name in names.items()}
    _verdict(out, results, context.unread)
    if len(results) > 1:
        _stores(out, results, names, home, detail.stores)
    else:
        [only] = results
        schema = "" if only.schema_version is None else f"; schema {only.schema_version}"
        out.line(
            f"{only.path}: {count(only.rows, 'row')} in {count(only.session_count, 'chat')}{schema}", "dim"
        )
    kinds(out, [(k, where[r.path]) for r in results for k in (*r.kinds, *r.merged)], detail.kinds)
    chats = sorted(((s, where[r.path]) for r in results for s in r.sessions), key=lambda c: -c[0].duplicates)
    damaged = [(session, f"{damage(session)}{store}") for session, store in chats if session.duplicates]
    if not damaged:
        _doubles(out, results)
    elif detail.chats:
        out.say("Chats with the most copies, and the tokens that those add to each request:", "bold")
        list_chats(out, damaged)
    if detail.chart:
        _chart(out, results)
    _left(out, results, context, detail)
    if newer := [names[result.path] for result in results if result.newer_schema]:
        out.say(f"{listed(newer, CHATS)}: {NEWER_SCHEMA}", "yellow")
    _next_step(out, results, context, names)


def _verdict(out: Terminal, results: Sequence[ScanResult], unread: int) -> None:
    live, undone = sum(r.duplicates for r in results), sum(r.undone for r in results)
    found = copies(live, sum(result.archive.copies for result in results))
    where = f" in {count(len(results), 'store')}" if len(results) > 1 or unread else ""
    nothing = (
        f"No duplicates{where}, apart from {undone:,} that you put back."
        if undone
        else f"No duplicates to remove{where}."
    )
    sentences = [f"Found {found}{where}." if found else nothing]
    if spare := any(map(_worth_compacting, results)):
        gain, whole = sum(r.reclaimable_bytes for r in results), sum(r.size_bytes for r in results)
        sentences.append(f"About {size(gain)} of {size(whole)} can be given back.")
    if unread:
        sentences.append(f"{count(unread, 'other store')} could not be read.")
    out.say(" ".join(sentences), "bold yellow" if live or spare or unread else "bold green")


def _stores(
    out: Terminal, results: Sequence[ScanResult], names: Mapping[Path, str], home: Path | None, limit: int
) -> None:
    """Worst first."""
    ill = [
        r
        for r in results
        if r.duplicates or r.undone or r.held or r.deferred or r.archive.copies or _worth_compacting(r)
    ]
    ill.sort(key=lambda r: (-r.duplicates, -r.reclaimable_bytes))
    if home:
        out.line(str(home), "dim")
    rows = [
        (
            names[r.path],
            size(r.size_bytes),
            f"{r.duplicates:,}{f' (+{r.undone:,} undone)' * bool(r.undone)}",
            f"{r.archive.copies:,}",
            size(r.reclaimable_bytes),
        )
        for r in ill[:limit]
    ]
    if rows and out.width >= _WIDE:
        header = ("Profile" if home else "Store", "Size", "Duplicates", "Archived copies", "To gain")
        out.table(header, rows, numbers=(1, 2, 3, 4))
    for row in rows if out.width < _WIDE else ():
        out.say("{}: {}, {} duplicates, {} archived copies, {} to gain".format(*row), indent=2, hang=2)
    groups = (
        ("Also affected" if rows else "Affected", ill[limit:]),
        ("Clean", [r for r in results if r not in ill]),
    )
    if others := [
        f"{title}: {listed([names[r.path] for r in group], max(limit, 3))}."
        for title, group in groups
        if group
    ]:
        out.say(" ".join(others), indent=2)


def kinds(out: Terminal, found: Sequence[tuple[KindReport, str]], limit: int = _ALL) -> None:
    """Of copies that are there and of those that were merged, each with the words that name its store."""
    if not (found := [(kind, where) for kind, where in found if kind.kind != Kind.DOUBTFUL]):
        return
    lately = (datetime.now(UTC) - timedelta(days=RECENT_DAYS)).isoformat()
    answer = f"Not in the last {RECENT_DAYS} days."
    if recent := {kind.kind: kind.fixed_in for kind, _ in found if (kind.newest or "") > lately}:
        remedy = "Update Hermes." if any(recent.values()) else "Only the plugin can remove new copies."
        answer = f"Yes, within the last {RECENT_DAYS} days. {remedy}"
    out.say(f"Is it still happening? {answer}", "bold")
    present = added({kind.kind: kind.rows} for kind, _ in found if not kind.merged_at)
    merged = added({kind.kind: kind.rows} for kind, _ in found if kind.merged_at)
    order = sorted(present | merged, key=lambda name: (name not in recent, -present[name], -merged[name]))
    for name in order[:limit]:
        bug, own = about(name), [(kind, where) for kind, where in found if kind.kind == name]
        newest, where = max((kind.newest or "", where) for kind, where in own)
        merged_at = max(kind.merged_at or "" for kind, _ in own)
        sentences = (
            newest and f"Last on {local(newest, '%Y-%m-%d')}{where}.",
            merged_at and f"{merged[name]:,} merged, last on {local(merged_at, '%Y-%m-%d')}.",
            f"Fixed in Hermes {bug.fixed_in}." if bug.fixed_in else "No fix is known.",
        )
        report = f" ({bug.report})" if bug.report else ""
        out.say(
            f"{f'{present[name]:,} ' * bool(present[name])}{name}: {bug.summary}{report}", indent=2, hang=2
        )
        out.say(" ".join(filter(None, sentences)), "dim", indent=4)
    if order[limit:]:
        out.say(f"{'Also' if limit else 'Kinds'}: {', '.join(order[limit:])}. -v says more.", "dim", indent=2)


def _doubles(out: Terminal, results: Sequence[ScanResult]) -> None:
    """Where doubles on the user's screen come from, if no copies explain them."""
    repeats, displayed = sum(r.repeats for r in results), sum(r.archive.displayed for r in results)
    if repeats:
        out.say(f"Doubles on your screen can be real repeats: the chats hold {repeats:,}.")
    if displayed:
        out.say(f"Hermes after 0.19 shows {count(displayed, 'archived message')} more than once.")
    if not (repeats or displayed or any(r.sessions or r.deferred or r.skipped or r.held for r in results)):
        out.say("No chat shows a message twice, so doubles on your screen come from the app.")


def _chart(out: Terminal, results: Sequence[ScanResult]) -> None:
    parts, width = added(result.space for result in results), 30 if out.width >= _WIDE else 10
    out.say(f"Where the {size(parts.total())} go:", "bold")
    for name, part in parts.items():
        out.line(f"  {label(name):17} {size(part):>9} {'#' * round(part / parts.total() * width)}".rstrip())
    if largest := max(
        (chat for r in results for chat in r.largest), key=lambda c: c.size_bytes, default=None
    ):
        sources = added(result.by_source for result in results).most_common(CHATS)
        shares = ", ".join(f"{out.fit(name, 20).rstrip()} {size(n)}" for name, n in sources)
        chat = f"{largest.session_id}, {size(largest.size_bytes)} ({known_as(out, largest)})"
        out.say(f"By source: {shares}.", indent=2, hang=2)
        out.say(f"Largest chat: {chat}.", indent=2, hang=2)


def label(part: str) -> str:
    return "the rest" if part == "other" else part.replace("_", " ")


def _left(out: Terminal, results: Sequence[ScanResult], context: Context, detail: _Detail) -> None:
    if unproved := sum(result.unproved for result in results):
        out.say(f"The next run puts back {count(unproved, 'row')} that an earlier release wrongly merged.")
    remarks.left_alone(
        out, {result.path: (*result.sessions, *result.deferred) for result in results}, context
    )
    held = [entry for result in results for entry in result.held]
    if detail.reasons:
        remarks.held(out, held)
    elif held:
        out.say(f"Held back: {count(sum(entry.rows for entry in held), 'row')}. -v says why.", "yellow")
    remarks.skipped(out, [session for result in results for session in result.skipped])


def _next_step(
    out: Terminal, results: Sequence[ScanResult], context: Context, names: Mapping[Path, str]
) -> None:
    stores = [result for result in results if not result.is_backup]
    spare, repair = list(filter(_worth_compacting, stores)), any(r.duplicates or r.unproved for r in stores)
    if not stores:
        out.line(f"This is a backup. To go back to it: {command('restore', results[0].path)}", "bold")
    elif spare and not repair and all(result.replicated and not result.archive.copies for result in spare):
        out.say(
            "Hermes will use that space again. `reclaim --vacuum` frees it, but breaks Litestream's replica."
        )
    elif repair or spare:
        both = spare or any(result.archive.copies for result in stores)
        verb = ["reclaim"] if not repair else ["repair", "--reclaim"] if both else ["repair"]
        named = context.selection if len(stores) == len(results) else [result.path for result in stores]
        running = remarks.running({result.path: result.holders for result in stores})
        out.say(
            running or "Run the next command while Hermes is stopped, or add --dry-run for a preview.", "dim"
        )
        out.line(f"Next: {command(*verb, *named, *context.sessions)}", "bold")
    elif not (context.sessions or context.unread) and (step := _shrinking(out, stores, names)):
        out.line(step, "bold")
    elif not context.unread:
        left = any(result.undone or result.held or result.deferred for result in stores)
        out.line("Nothing else to do." if left else "Nothing to do.", "bold")


def _shrinking(out: Terminal, stores: Sequence[ScanResult], names: Mapping[Path, str]) -> str | None:
    """With no copies, only Hermes can free more. Its commands are named if they free a tenth of a file."""

    def gains(result: ScanResult, freed: int) -> bool:
        return result.path.name == STORE_NAME and freed >= space.WORTH_SHARE * result.size_bytes

    useful = [r for r in stores if gains(r, max(r.optimizable_bytes, r.prunable_bytes))]
    store = max(useful or stores, key=lambda result: result.size_bytes)
    where = f"In {names[store.path]}, tool" if len(stores) > 1 else "Tool"
    pruning = (
        f"would free about {size(store.prunable_bytes)}" if store.prunable_bytes else "would free nothing"
    )
    share = f"{size(store.tool_bytes)} of {size(store.size_bytes)}"
    out.say(
        f"{where} output takes about {share}, with its search entries. "
        f"Deleting the ended chats that are over {PRUNE_DAYS} days old {pruning}."
    )
    if gains(store, store.optimizable_bytes):
        out.say(
            f"Hermes can free about {size(store.optimizable_bytes)} of its search indexes, and lose nothing."
        )
        return f"Next: {hermes(store.path.parent, 'sessions', 'optimize-storage')}"
    if gains(store, store.prunable_bytes):
        return f"To delete those for good: {hermes(store.path.parent, 'sessions', 'prune')}"
    return None
