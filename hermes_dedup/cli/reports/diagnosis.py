"""`scan`: one verdict on all stores, what is wrong, where the space goes, and the one command to run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from hermes_dedup.cli.reports import remarks
from hermes_dedup.cli.reports.words import (
    CHATS,
    command,
    copies,
    count,
    damage,
    hermes,
    known_as,
    list_chats,
    listed,
    local,
    size,
    store_names,
)
from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.kinds import about
from hermes_dedup.results import KindReport, ScanResult
from hermes_dedup.store.file.locate import profile_name
from hermes_dedup.store.hermes import space

_LARGE_SHARE = 0.1
_RECENT = timedelta(days=14)
_STORES = 6
_WIDE = 70  # columns, from which there is room for a table and for long bars
_PRUNE, _OPTIMIZE = "hermes sessions prune*", "sessions optimize-storage"


def worth_compacting(result: ScanResult) -> bool:
    return space.worth_compacting(result.reclaimable_bytes, result.size_bytes)


def report(out: Terminal, results: Sequence[ScanResult], selection: Sequence[str], unread: int) -> None:
    """`selection` is how the user named the stores. `unread` counts those that could not be scanned."""
    names, home = store_names([result.path for result in results])
    where = {path: f" in {name}" * (len(results) > 1) for path, name in names.items()}
    _verdict(out, results, unread)
    if len(results) > 1:
        _stores(out, results, names, home)
    else:
        [only] = results
        schema = "" if only.schema_version is None else f"; schema {only.schema_version}"
        out.line(
            f"{only.path}: {count(only.rows, 'row')} in {count(only.session_count, 'chat')}{schema}", "dim"
        )
    chats = sorted(((s, where[r.path]) for r in results for s in r.sessions), key=lambda c: -c[0].duplicates)
    if damaged := [(session, f"{damage(session)}{store}") for session, store in chats if session.duplicates]:
        out.line()
        kinds(out, [(kind, where[result.path]) for result in results for kind in result.kinds])
        out.say("Chats with the most copies, and the tokens that those add to each request:", "bold")
        list_chats(out, damaged)
    elif not any(result.undone or result.held or result.skipped for result in results):
        but = ", but for the doubtful rows below" * bool(chats)
        out.say(f"Doubles on your screen then come from the app, and not from the file{but}.")
    out.line()
    _space(out, results)
    out.line()
    remarks.left_alone(out, [session for session, _ in chats])
    remarks.held(out, [entry for result in results for entry in result.held])
    remarks.at_risk(out, [session for session, _ in chats], "Once repaired, these chats are at risk")
    remarks.skipped(out, [session for result in results for session in result.skipped])
    _next_step(out, results, selection, unread)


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
    if spare := any(map(worth_compacting, results)):
        gain, whole = sum(r.reclaimable_bytes for r in results), sum(r.size_bytes for r in results)
        sentences.append(f"About {size(gain)} of {size(whole)} can be given back.")
    if unread:
        sentences.append(f"{count(unread, 'other store')} could not be read.")
    out.say(" ".join(sentences), "bold yellow" if live or spare or unread else "bold green")


def _stores(
    out: Terminal, results: Sequence[ScanResult], names: Mapping[Path, str], home: Path | None
) -> None:
    """Worst first."""
    ill = [
        r for r in results if r.duplicates or r.undone or r.held or r.archive.copies or worth_compacting(r)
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
        for r in ill[:_STORES]
    ]
    if rows and out.width >= _WIDE:
        header = ("Profile" if home else "Store", "Size", "Duplicates", "Archived copies", "To gain")
        out.table(header, rows, numbers=(1, 2, 3, 4))
    for row in rows if out.width < _WIDE else ():
        out.say("{}: {}, {} duplicates, {} archived copies, {} to gain".format(*row), indent=2, hang=2)
    for title, others in (("Also affected", ill[_STORES:]), ("Clean", [r for r in results if r not in ill])):
        if others:
            out.say(f"{title}: {listed([names[r.path] for r in others], _STORES)}.", indent=2)


def kinds(out: Terminal, found: Sequence[tuple[KindReport, str]]) -> None:
    """Each with the words that say in which store it was found."""
    lately = (datetime.now(UTC) - _RECENT).isoformat()
    answer = f"Not in the last {_RECENT.days} days."
    if recent := [kind for kind, _ in found if (kind.newest or "") > lately]:
        remedy = (
            "Update Hermes." if all(kind.fixed_in for kind in recent) else "The plugin removes new copies."
        )
        answer = f"Yes, within the last {_RECENT.days} days. {remedy}"
    out.say(f"Is it still happening? {answer}", "bold")
    for name, rows in _total({kind.kind: kind.rows} for kind, _ in found).most_common():
        bug = about(name)
        newest, where = max((kind.newest or "", where) for kind, where in found if kind.kind == name)
        when = f"Last on {local(newest, '%Y-%m-%d')}{where}. " if newest else ""
        fix = f"Fixed in Hermes {bug.fixed_in}." if bug.fixed_in else "No fix is known."
        out.say(f"{rows:,} {name}: {bug.summary}{f' ({bug.report})' if bug.report else ''}", indent=2, hang=2)
        out.say(when + fix, "dim", indent=4)


def _space(out: Terminal, results: Sequence[ScanResult]) -> None:
    parts, width = _total(result.space for result in results), 16 if out.width >= _WIDE else 10
    remedies = _remedies(results, parts)
    out.say(f"Where the {size(parts.total())} go:", "bold")
    for name, part in parts.items():
        bar = "#" * round(part / parts.total() * width)
        out.say(
            f"{label(name):17} {size(part):>9} {bar:{width}} {remedies.get(name, '')}".rstrip(),
            indent=2,
            hang=2,
        )
    if _PRUNE in remedies.values():
        out.say(
            "* It deletes old chats for good. Hermes's indexes grow with the text.", "dim", indent=2, hang=2
        )
    if largest := max(
        (chat for r in results for chat in r.largest), key=lambda c: c.size_bytes, default=None
    ):
        sources = _total(result.by_source for result in results).most_common(CHATS)
        shares = ", ".join(f"{out.fit(name, 20).rstrip()} {size(n)}" for name, n in sources)
        chat = f"{largest.session_id}, {size(largest.size_bytes)} ({known_as(out, largest)})"
        out.say(f"By source: {shares}.", indent=2, hang=2)
        out.say(f"Largest chat: {chat}.", indent=2, hang=2)


def label(part: str) -> str:
    return "the rest" if part == "other" else part.replace("_", " ")


def _remedies(results: Sequence[ScanResult], parts: Counter[str]) -> dict[str, str]:
    """For the large parts. Ours removes only copies, and Hermes's `prune` is the last resort."""
    spare, duplicates = any(map(worth_compacting, results)), any(result.duplicates for result in results)
    ours = "hermes-dedup repair --reclaim" if duplicates else "hermes-dedup reclaim"
    inline = any(result.can_optimize_storage for result in results)
    remedies = {
        "live_messages": ours if duplicates and spare else _PRUNE,
        "archived_messages": ours if spare and any(r.archive.copies for r in results) else _PRUNE,
        "search_indexes": f"hermes {_OPTIMIZE}" if inline else ours if spare else _PRUNE,
        "free_pages": ours,
        "other": _PRUNE if parts["other"] > 1_000_000 else "",  # empty tables take some room too
    }
    return {name: remedy for name, remedy in remedies.items() if parts[name] >= _LARGE_SHARE * parts.total()}


def _next_step(out: Terminal, results: Sequence[ScanResult], selection: Sequence[str], unread: int) -> None:
    stores = [result for result in results if not result.is_backup]
    spare, duplicates = any(map(worth_compacting, stores)), any(result.duplicates for result in stores)
    inline = [
        r
        for r in stores
        if r.can_optimize_storage and r.space["search_indexes"] >= _LARGE_SHARE * r.size_bytes
    ]
    if not stores:
        out.line(f"This is a backup. To go back to it: {command('restore', results[0].path)}", "bold")
    elif (
        spare
        and not duplicates
        and all(r.replicated and not r.archive.copies for r in filter(worth_compacting, stores))
    ):
        out.say(
            "Hermes will use that space again. `reclaim --vacuum` frees it, but breaks Litestream's replica."
        )
    elif duplicates or spare:
        both = spare or any(result.archive.copies for result in stores)
        verb = ["reclaim"] if not duplicates else ["repair", "--reclaim"] if both else ["repair"]
        named = selection if len(stores) == len(results) else [result.path for result in stores]
        remarks.running(out, [user for result in stores for user in result.in_use_by])
        out.say("Run the next command while Hermes is stopped, or add --dry-run for a preview.", "dim")
        out.line(f"Next: {command(*verb, *named)}", "bold")
    elif inline:
        out.line(f"Next: {hermes(profile_name(inline[0].path.parent), _OPTIMIZE)}", "bold")
    elif not unread:
        out.line(
            "Nothing else to do." if any(r.undone or r.held for r in stores) else "Nothing to do.", "bold"
        )


def _total(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in counts:
        total.update(part)
    return total
