"""`scan`: one verdict on all stores, what is wrong, where the space goes, and the one command to run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hermes_dedup.cli.reports import remarks
from hermes_dedup.cli.reports.words import (
    CHATS,
    ago,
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
from hermes_dedup.kinds import ABOUT, Kind
from hermes_dedup.results import KindReport, ScanResult
from hermes_dedup.store.file.locate import profile_name
from hermes_dedup.store.hermes.space import WORTH_COMPACTING

_WORTH_BYTES = 100_000_000  # whatever share of the file that is
_LARGE_SHARE = 0.1
_BAR = 16
_STORES = 6
_PRUNE, _OPTIMIZE, _OURS = "hermes sessions prune", "sessions optimize-storage", "hermes-dedup reclaim"


def worth_compacting(result: ScanResult) -> bool:
    return result.reclaimable_bytes >= min(WORTH_COMPACTING * result.size_bytes, _WORTH_BYTES)


def report(out: Terminal, results: Sequence[ScanResult], selection: Sequence[str], unread: int) -> None:
    """`selection` is how the user named the stores. `unread` counts those that could not be scanned."""
    _verdict(out, results, unread)
    if len(results) > 1:
        _stores(out, results)
    else:
        [only] = results
        schema = "" if only.schema_version is None else f"; schema {only.schema_version}"
        out.line(
            f"{only.path}: {count(only.rows, 'row')} in {count(only.session_count, 'chat')}{schema}", "dim"
        )
    sessions = sorted((s for result in results for s in result.sessions), key=lambda s: -s.duplicates)
    if damaged := [(session, damage(session)) for session in sessions if session.duplicates]:
        out.line()
        kinds(out, [kind for result in results for kind in result.kinds])
        out.say("Chats with the most copies, and the tokens that those add to each request:", "bold")
        list_chats(out, damaged)
    elif not any(result.undone or result.held or result.skipped for result in results):
        out.say("If you see a message twice, the app draws it twice: it is not stored so.")
    out.line()
    _space(out, results)
    out.line()
    remarks.left_alone(out, sessions)
    remarks.held(out, [entry for result in results for entry in result.held])
    remarks.at_risk(out, sessions, "Once repaired, these chats are at risk")
    remarks.skipped(out, [session for result in results for session in result.skipped])
    _next_step(out, results, selection, unread)


def _verdict(out: Terminal, results: Sequence[ScanResult], unread: int) -> None:
    live, whole = sum(r.duplicates for r in results), sum(r.size_bytes for r in results)
    found = copies(live, sum(result.archive.copies for result in results))
    where = f" in {count(len(results), 'store')}" if len(results) > 1 or unread else ""
    sentences = [f"Found {found}{where}." if found else f"No duplicates to remove{where}."]
    if spare := any(map(worth_compacting, results)):
        sentences.append(
            f"About {size(sum(r.reclaimable_bytes for r in results))} of {size(whole)} can be given back."
        )
    if unread:
        sentences.append(f"{count(unread, 'other store')} could not be read.")
    out.say(" ".join(sentences), "bold yellow" if live or spare or unread else "bold green")


def _stores(out: Terminal, results: Sequence[ScanResult]) -> None:
    """Worst first."""
    names, home = store_names([result.path for result in results])
    ill = [r for r in results if r.duplicates or r.archive.copies or worth_compacting(r)]
    ill.sort(key=lambda r: (-r.duplicates, -r.reclaimable_bytes))
    if home:
        out.line(str(home), "dim")
    rows = [
        (
            names[r.path],
            size(r.size_bytes),
            f"{r.duplicates:,}",
            f"{r.archive.copies:,}",
            size(r.reclaimable_bytes),
        )
        for r in ill[:_STORES]
    ]
    if rows:
        out.table(
            ("Profile" if home else "Store", "Size", "Duplicates", "Archived copies", "To gain"),
            rows,
            numbers=(1, 2, 3, 4),
        )
    for label, others in (("Also affected", ill[_STORES:]), ("Clean", [r for r in results if r not in ill])):
        if others:
            out.say(f"{label}: {listed([names[r.path] for r in others], _STORES)}.", indent=2)


def kinds(out: Terminal, found: Sequence[KindReport]) -> None:
    out.say("Is it still happening?", "bold")
    totals = _total({kind.kind: kind.rows} for kind in found)
    for name, rows in totals.most_common():
        about = ABOUT[Kind(name)]
        newest = max((kind.newest for kind in found if kind.kind == name and kind.newest), default=None)
        when = f"{local(newest, '%Y-%m-%d')}, {ago(newest)}" if newest else "at an unknown time"
        fix = f"Fixed in Hermes {about.fixed_in}" if about.fixed_in else "No fix is known"
        out.say(f"{rows:,} {name}: {about.summary} ({about.report})", indent=2, hang=2)
        out.say(f"Last on {when}. {fix}.", "dim", indent=4)


def _space(out: Terminal, results: Sequence[ScanResult]) -> None:
    parts = _total(result.space for result in results)
    out.say(f"Where the {size(parts.total())} go:", "bold")
    for name, remedy in _remedies(results, parts).items():
        share = parts[name] / parts.total()
        label = "the rest" if name == "other" else name.replace("_", " ")
        bar = f"{label:17} {size(parts[name]):>9} {'#' * round(share * _BAR):{_BAR}}"
        out.line(f"  {bar} {remedy if share >= _LARGE_SHARE else ''}".rstrip())
    sources = _total(result.by_source for result in results).most_common(CHATS)
    if largest := max(
        (chat for r in results for chat in r.largest), key=lambda c: c.size_bytes, default=None
    ):
        out.say(
            f"By source: {', '.join(f'{out.fit(name, 20).rstrip()} {size(n)}' for name, n in sources)}.",
            indent=2,
            hang=2,
        )
        out.say(
            f"Largest chat: {largest.session_id}, {size(largest.size_bytes)} ({known_as(out, largest)}).",
            indent=2,
            hang=2,
        )


def _remedies(results: Sequence[ScanResult], parts: Mapping[str, int]) -> dict[str, str]:
    """Ours removes only copies. Hermes's `prune` deletes old chats, so it is the last resort."""
    spare = any(map(worth_compacting, results))
    duplicates = any(result.duplicates for result in results)
    ours = "hermes-dedup repair --reclaim" if duplicates else _OURS
    inline = any(result.can_optimize_storage for result in results)
    return {
        "live_messages": ours if duplicates and spare else _PRUNE,
        "archived_messages": ours if spare and any(r.archive.copies for r in results) else _PRUNE,
        "search_indexes": f"hermes {_OPTIMIZE}" if inline else ours if spare else _PRUNE,
        "free_pages": ours,
        "other": _PRUNE if parts["other"] > 1_000_000 else "",  # empty tables take some room too
    }


def _next_step(out: Terminal, results: Sequence[ScanResult], selection: Sequence[str], unread: int) -> None:
    stores = [result for result in results if not result.is_backup]
    spare = any(map(worth_compacting, stores))
    if not stores:
        out.line(f"This is a backup. To go back to it: {command('restore', results[0].path)}", "bold")
    elif (duplicates := any(result.duplicates for result in stores)) or spare:
        remarks.running(out, [user for result in stores for user in result.in_use_by])
        verb = (
            ["repair", *["--reclaim"] * (spare or any(r.archive.copies for r in stores))]
            if duplicates
            else ["reclaim"]
        )
        named = selection if len(stores) == len(results) else [result.path for result in stores]
        out.say("With --dry-run, this shows what it would do. It takes a backup, and can be undone.", "dim")
        out.line(f"Next: {command(*verb, *named)}", "bold")
    elif inline := [
        r
        for r in stores
        if r.can_optimize_storage and r.space["search_indexes"] >= _LARGE_SHARE * r.size_bytes
    ]:
        out.line(f"Next: {hermes(profile_name(inline[0].path.parent), _OPTIMIZE)}", "bold")
    elif not unread:
        out.line("Nothing to do.", "bold")


def _total(counts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for part in counts:
        total.update(part)
    return total
