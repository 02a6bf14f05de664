"""Phrases that several reports use."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from rich.filesize import decimal

from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import Chat, SessionReport
from hermes_dedup.store.advice import pasteable
from hermes_dedup.store.file.locate import STORE_NAME, profile_name, root_home

_TITLE_WIDTH = 36
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))
CHATS = 3  # in a list, so that a report fits a screen


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def inflation(session: SessionReport) -> str:
    factor = session.rows / session.messages if session.messages else 1
    return f"{count(session.rows, 'row')} for {count(session.messages, 'message')}, {factor:.1f}x"


def size(number: float) -> str:
    return decimal(int(number))


def listed(words: Sequence[str], limit: int) -> str:
    more = f" and {len(words) - limit:,} more" if len(words) > limit else ""
    return ", ".join(words[:limit]) + more


def command(*words: object) -> str:
    return pasteable("hermes-dedup", *words)


def ago(time: str | None) -> str:
    try:
        age = (datetime.now(UTC) - datetime.fromisoformat(time or "")).total_seconds()
    except (ValueError, TypeError):
        return "at an unknown time"
    return next((f"{count(int(age // span), unit)} ago" for unit, span in _UNITS if age >= span), "just now")


def local(time: str | None, pattern: str = "%Y-%m-%d %H:%M") -> str:
    try:
        return datetime.fromisoformat(time or "").astimezone().strftime(pattern)
    except (ValueError, OverflowError, OSError):
        return ""


def known_as(out: Terminal, chat: Chat) -> str:
    """Its title, platform and last activity."""
    title = chat.title and f'"{out.fit(chat.title, _TITLE_WIDTH).rstrip()}"'
    platform = chat.platform and out.fit(chat.platform, _TITLE_WIDTH).rstrip()
    return ", ".join(filter(None, (title, platform, local(chat.last_activity))))


def named(out: Terminal, chat: Chat) -> str:
    return f'"{out.fit(chat.title, _TITLE_WIDTH).rstrip()}"' if chat.title else chat.session_id


def rounded(estimate: int) -> int:
    """To three digits."""
    return round(estimate, 3 - len(str(estimate)))


def list_chats(out: Terminal, chats: Sequence[tuple[Chat, str]]) -> None:
    """Each chat with a remark, and under it what its user knows it by."""
    for chat, remark in chats[:CHATS]:
        out.say(f"{chat.session_id}  {remark}".rstrip(), indent=2, hang=2)
        if described := known_as(out, chat):
            out.say(described, "dim", indent=4)
    if len(chats) > CHATS:
        out.say(f"and {len(chats) - CHATS:,} more; --json lists them all.", "dim", indent=2)


def damage(session: SessionReport) -> str:
    transcript = "" if session.transcript_messages is None else f"; JSONL {session.transcript_messages:,}"
    return f"{inflation(session)}; {session.tokens_saved:,} of {session.tokens:,} tokens{transcript}"


def copies(live: int, archived: int, likely: int = 0) -> str:
    parts = [
        count(rows, one, many)
        for rows, one, many in (
            (live, "duplicate row", ""),
            (likely, "likely copy", "likely copies"),
            (archived, "archived copy", "archived copies"),
        )
        if rows
    ]
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def by_remark(remarks: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each remark once, after the names of the stores that it is about."""
    names = defaultdict(list)
    for name, remark in remarks:
        names[remark].append(name)
    return (f"{', '.join(names[remark])}: {remark}" for remark in names)


def store_names(paths: Sequence[Path]) -> tuple[dict[Path, str], Path | None]:
    """Profile names and their home, if the stores are all of one home. Otherwise paths."""
    roots = {root_home(path.parent) for path in paths}
    if len(roots) == 1 and all(path.name == STORE_NAME for path in paths):
        return {path: profile_name(path.parent) for path in paths}, roots.pop()
    return {path: str(path) for path in paths}, None
