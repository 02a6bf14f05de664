"""Phrases that several reports use."""

import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from hermes_dedup.cli.terminal import Terminal
from hermes_dedup.results import Chat, SessionReport
from hermes_dedup.store.file.locate import STORE_NAME, profile_name, root_home

_TITLE_WIDTH = 36


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def inflation(session: SessionReport) -> str:
    factor = session.rows / session.messages if session.messages else 1
    return f"{count(session.rows, 'row')} for {count(session.messages, 'message')}, {factor:.1f}x"


def command(*words: object) -> str:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["hermes-dedup", *map(str, words)])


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


def list_chats(out: Terminal, chats: Sequence[tuple[Chat, str]], limit: int) -> None:
    """Each chat with a remark, and under it what its user knows it by."""
    for chat, remark in chats[:limit]:
        out.line(f"  {chat.session_id}  {remark}".rstrip())
        if described := known_as(out, chat):
            out.line(f"    {described}", "dim")
    if len(chats) > limit:
        out.line(f"  and {len(chats) - limit:,} more; --json lists them all.")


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
