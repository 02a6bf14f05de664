"""What people know a session by: its title, its platform, and when it was last used."""

from datetime import UTC, datetime
from typing import TypedDict

from hermes_dedup.sqltext import readable
from hermes_dedup.store.hermes.layout import Store


class Description(TypedDict):
    session_id: str
    title: str | None
    platform: str | None
    last_activity: str | None


def describe(store: Store, session_id: str) -> Description:
    sql = f"SELECT {_column(store, 'title')}, {_column(store, 'source')} FROM sessions WHERE id = ?"
    title, platform = next(iter(store.query(sql, (session_id,))), (None, None))
    latest = store.value("SELECT max(timestamp) FROM messages WHERE session_id = ?", (session_id,))
    return Description(
        session_id=session_id,
        title=readable(title) or None,
        platform=readable(platform) or None,
        last_activity=iso_time(latest),
    )


def titles(store: Store) -> dict[str, str]:
    """By session id."""
    return {
        key: readable(title)
        for key, title in store.query(f"SELECT id, {_column(store, 'title')} FROM sessions")
    }


Births = set[tuple[object, ...]]


def births(store: Store) -> Births:
    """Each session's id and start. Two files that share one of these are of one store."""
    return set(store.query(f"SELECT id, {_column(store, 'started_at')} FROM sessions"))


def _column(store: Store, name: str) -> str:
    return name if name in store.layout.session_columns else "NULL"


def iso_time(seconds: object, timespec: str = "seconds") -> str | None:
    if not isinstance(seconds, int | float):
        return None
    try:
        return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec)
    except (OverflowError, OSError, ValueError):
        return None
