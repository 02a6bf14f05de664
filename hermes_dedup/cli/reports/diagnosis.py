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
    list_chats,
    listed,
    local,
    named,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import Kind, about
from hermes_dedup.planning.plan import added
from hermes_dedup.results import NEWER_SCHEMA, ScanResult
from hermes_dedup.store.advice import hermes
from hermes_dedup.store.file.locate import STORE_NAME
from hermes_dedup.store.hermes import space
from hermes_dedup.store.ledger.history import RECENT_DAYS

_SCREEN = 23  # lines, and one for the prompt
_WIDE = 70  # columns, from which there is room for a table and for long bars
_ALL = 1000
_LARGE = 100_000_000  # bytes, from which a store's size is worth explaining


class _Detail(NamedTuple):
    stores: int = _ALL
    kinds: int = _ALL
    chats: bool = False
    chart: bool = False
    reasons: bool = True  # why rows are held back
    verbose: bool = False  # also what needs no attention


# From the longest to the shortest.
_DETAILS = (
    _Detail(6, chats=True, chart=True),
    _Detail(6, chart=True),
    _Detail(6),
    _Detail(4, 3),
    _Detail(3, 2, reasons=False),
    _Detail(2, 1, reasons=False),
    _Detail(0, 0, reasons=False),
)


def view(*, verbose: bool) -> View[ScanResult]:
    def text(out: Terminal, results: Sequence[ScanResult], context: Context) -> None:
        """With as much detail as fits on one screen."""
        choices = (_Detail(chats=True, chart=True, verbose=True),) if verbose else _DETAILS
        drafts = [partial(_report, results=results, context=context, detail=detail) for detail in choices]
        next((draft for draft in drafts[:-1] if out.height(draft) <= _SCREEN), drafts[-1])(out)

    def brief(result: ScanResult) -> str | None:
        parts = (
            (result.duplicates or (result.skipped and not result.likely))
            and count(result.duplicates, "duplicate"),
            copies(0, 0, result.likely),
            result.skipped and "some skipped",
        )
        return ", ".join(str(part) for part in parts if part) or None

    return View(
        text, brief, skipped=lambda r: bool(r.skipped), found=lambda r: bool(r.duplicates or r.likely)
    )


def _worth_compacting(result: ScanResult) -> bool:
    return space.worth_compacting(result.reclaimable_bytes, result.size_bytes)


def _waits(result: ScanResult) -> bool:
    """Some rows have yet to come back, or cannot go as things are."""
    deferred = result.deferred or any(session.likely_deferred for session in result.sessions)
    return bool(result.unproved or result.held or deferred)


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
    if detail.verbose or any(result.kinds or _lately(result) for result in results):
        kinds(out, results, where, detail.kinds)
    chats = sorted(((s, where[r.path]) for r in results for s in r.sessions), key=lambda c: -c[0].duplicates)
    damaged = [(session, f"{damage(session)}{store}") for session, store in chats if session.duplicates]
    if damaged and detail.chats:
        out.say("Chats with the most copies, and the tokens that those add to each request:", "bold")
        list_chats(out, damaged)
    if detail.verbose or (
        detail.chart and any(r.size_bytes >= _LARGE or _worth_compacting(r) for r in results)
    ):
        _chart(out, results)
    _left(out, results, detail)
    if newer := [names[result.path] for result in results if result.newer_schema]:
        out.say(f"{listed(newer, CHATS)}: {NEWER_SCHEMA}", "yellow")
    _next_step(out, results, context)


def _verdict(out: Terminal, results: Sequence[ScanResult], unread: int) -> None:
    live, likely = sum(r.duplicates for r in results), sum(r.likely for r in results)
    found = copies(live, sum(result.archive.copies for result in results), likely)
    where = f" in {count(len(results), 'store')}" if len(results) > 1 or unread else ""
    some_stay = any(result.undone or _waits(result) for result in results)
    sentences = [f"Found {found or ('nothing to remove' if some_stay else 'no copies')}{where}."]
    if spare := any(map(_worth_compacting, results)):
        gain, whole = sum(r.reclaimable_bytes for r in results), sum(r.size_bytes for r in results)
        sentences.append(f"About {size(gain)} of {size(whole)} can be given back.")
    if unread:
        sentences.append(f"{count(unread, 'other store')} could not be read.")
    out.say(" ".join(sentences), "bold yellow" if found or spare or unread else "bold green")
    if likely:
        cost = remarks.likely_cost([session for r in results for session in (*r.sessions, *r.deferred)])
        out.say(f"Likely copies bear no proof, so you decide. {cost}", "bold yellow")


def _stores(
    out: Terminal, results: Sequence[ScanResult], names: Mapping[Path, str], home: Path | None, limit: int
) -> None:
    """Worst first."""
    ill = [
        r
        for r in results
        if r.duplicates or r.likely or r.archive.copies or _worth_compacting(r) or _waits(r)
    ]
    ill.sort(key=lambda r: (-r.duplicates - r.likely, -r.reclaimable_bytes))
    if home:
        out.line(str(home), "dim")
    rows = [
        (
            names[r.path],
            size(r.size_bytes),
            f"{r.duplicates:,}",
            f"{r.likely:,}",
            f"{r.archive.copies:,}",
            size(r.reclaimable_bytes),
        )
        for r in ill[:limit]
    ]
    if rows and out.width >= _WIDE:
        header = (
            "Profile" if home else "Store",
            "Size",
            "Duplicates",
            "Likely",
            "Archived copies",
            "To gain",
        )
        out.table(header, rows, numbers=range(1, 6))
    for row in rows if out.width < _WIDE else ():
        out.say(
            "{}: {}, {} duplicates, {} likely, {} archived copies, {} to gain".format(*row), indent=2, hang=2
        )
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


def _lately(result: ScanResult) -> list[str]:
    """The kinds of which a copy was written lately, by a Hermes that may still be the store's."""
    since = (datetime.now(UTC) - timedelta(days=RECENT_DAYS)).isoformat()
    recent = (
        k.kind
        for k in (*result.kinds, *result.merged)
        if (k.newest or "") > since and k.kind != Kind.DOUBTFUL
    )
    return [kind for kind in recent if not _has_the_fix(result, kind)]


def _has_the_fix(result: ScanResult, kind: str) -> bool:
    return 0 < about(kind).fixed_schema <= (result.schema_version or 0)


def kinds(
    out: Terminal, results: Sequence[ScanResult], where_is: Mapping[Path, str], limit: int = _ALL
) -> None:
    """Of copies that are there and of those that were merged. `where_is` has the words that name a store."""
    found = [
        (k, where_is.get(r.path, ""))
        for r in results
        for k in (*r.kinds, *r.merged)
        if k.kind != Kind.DOUBTFUL
    ]
    if not found:
        return
    if recent := {kind for result in results for kind in _lately(result)}:
        fixed = [bool(about(kind).fixed_schema) for kind in recent]
        update = " This Hermes is older than the fix: update it." * any(fixed)
        plugin = " The plugin removes new ones at each start: `hermes-dedup plugin install`." * (
            not all(fixed)
        )
        out.say(f"Copies were written in the last {RECENT_DAYS} days.{update}{plugin}", "bold")
    else:
        out.say("Kinds of copy:", "bold")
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


def _chart(out: Terminal, results: Sequence[ScanResult]) -> None:
    parts, width = added(result.space for result in results), 30 if out.width >= _WIDE else 10
    out.say(f"Where the {size(parts.total())} go:", "bold")
    for name, part in parts.items():
        out.line(f"  {label(name):17} {size(part):>9} {'#' * round(part / parts.total() * width)}".rstrip())
    if (orphans := sum(result.orphan_bytes for result in results)) > 0:
        out.say(
            f"Rows whose chat no longer exists: {size(orphans)}, with their search entries.", indent=2, hang=2
        )
    for table, part in added(result.other_tables for result in results).most_common(1):
        if part >= space.WORTH_SHARE * parts.total():
            out.say(
                f"Of the rest, {size(part)} are the table {out.fit(table, 40).rstrip()}.", indent=2, hang=2
            )
    if (tool := sum(result.tool_bytes for result in results)) >= space.WORTH_SHARE * parts.total():
        out.say(f"Tool output: {size(tool)}, with its search entries.", indent=2, hang=2)
    if largest := max(
        (chat for r in results for chat in r.largest), key=lambda c: c.size_bytes, default=None
    ):
        sources = added(result.by_source for result in results).most_common(CHATS)
        shares = ", ".join(f"{out.fit(name, 20).rstrip()} {size(n)}" for name, n in sources)
        chat = f"{named(out, largest)}, {size(largest.size_bytes)}"
        if shares:
            out.say(f"By source: {shares}.", indent=2, hang=2)
        out.say(f"Largest chat: {chat}.", indent=2, hang=2)


def label(part: str) -> str:
    return "the rest" if part == "other" else part.replace("_", " ")


def _left(out: Terminal, results: Sequence[ScanResult], detail: _Detail) -> None:
    remarks.healed(out, [result.healing for result in results], "`repair` puts back")
    remarks.left_alone(
        out, [session for result in results for session in (*result.sessions, *result.deferred)]
    )
    if undone := sum(result.undone for result in results):
        out.say(f"You have put back {count(undone, 'row')}. None counts as a duplicate.")
    held = [entry for result in results for entry in result.held]
    if detail.reasons:
        remarks.held(out, held)
    elif held:
        out.say(f"Held back: {count(sum(entry.rows for entry in held), 'row')}. -v says why.", "yellow")
    remarks.skipped(out, [session for result in results for session in result.skipped])


def _next_step(out: Terminal, results: Sequence[ScanResult], context: Context) -> None:
    stores = [result for result in results if not result.is_backup]
    if not stores:
        out.line(f"This is a backup. To go back to it: {command('restore', results[0].path)}", "bold")
        return
    reclaim = any(r.archive.copies or (_worth_compacting(r) and not r.replicated) for r in stores)
    repair = any(result.duplicates or result.unproved for result in stores)
    verbs = [["review"]] if any(result.likely for result in stores) else []
    verbs += [["repair", *["--reclaim"] * reclaim]] if repair else [["reclaim"]] * reclaim
    if any(result.unproved for result in stores):  # `review` can ask about those rows once they are back
        verbs.reverse()
    if verbs:
        where = context.selection if len(stores) == len(results) else [result.path for result in stores]
        running = remarks.running({result.path: result.holders for result in stores})
        out.say(running or "Hermes must be stopped for a change. Add --dry-run for a preview.", "dim")
        for order, verb in zip(("Next", "Then"), verbs, strict=False):
            out.line(f"{order}: {command(*verb, *where, *context.sessions)}", "bold")
    elif any(map(_worth_compacting, stores)):
        out.say(
            "Litestream replicates the file. `reclaim --vacuum` frees that space, but breaks the replica."
        )
    elif not context.unread and (context.sessions or not _shrinking(out, stores)):
        out.line("Nothing else to do." if any(map(_waits, stores)) else "Nothing to do.", "bold")


def _shrinking(out: Terminal, stores: Sequence[ScanResult]) -> bool:
    """With no copies, only Hermes can shrink a large store. Returns whether there is one."""
    large = (result for result in stores if result.path.name == STORE_NAME and result.size_bytes >= _LARGE)
    if not (store := max(large, key=lambda result: result.size_bytes, default=None)):
        return False
    if store.optimizable_bytes >= space.WORTH_SHARE * store.size_bytes:
        out.say(f"The search indexes hold their own copy of the text, about {size(store.optimizable_bytes)}.")
        out.line(f"Stop Hermes, and run: {hermes(store.path.parent, 'sessions', 'optimize-storage')}", "bold")
    else:
        out.line(f"To list old chats: {hermes(store.path.parent, 'sessions', 'prune', '--dry-run')}", "bold")
    return True
