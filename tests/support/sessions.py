"""Planning a session straight from its cells, through a table in memory and the product's select list."""

import sqlite3
from functools import cache
from types import SimpleNamespace

from hermes_dedup.detect.memory import Memory
from hermes_dedup.detect.plan import plan_session
from hermes_dedup.detect.row import Origin, Row
from hermes_dedup.keys import PAYLOAD_COLUMNS
from hermes_dedup.store.hermes.layout import Layout
from hermes_dedup.store.hermes.rows import row_columns
from tests.support import script

_TEXT = ("role", *PAYLOAD_COLUMNS, "finish_reason", "platform_message_id", "api_content", "display_metadata")
_TYPES = dict.fromkeys((*_TEXT, "display_kind", "attachment", "message_uid"), "TEXT")
_TYPES |= {"id": "INTEGER", "timestamp": "REAL", "observed": "INTEGER", "active": "INTEGER"}

_layout = SimpleNamespace(columns=tuple(_TYPES))
_layout.select = lambda *names: Layout.select(_layout, *names)
_SELECT = f"SELECT {row_columns(_layout)} FROM messages WHERE active IS NOT 0"

_db = sqlite3.connect(":memory:", isolation_level=None)
_db.text_factory = bytes
_db.execute(f"CREATE TABLE messages ({', '.join(map(' '.join, _TYPES.items()))})")


def rows(stored):
    """The live rows, with ids from 1."""
    _db.execute("DELETE FROM messages")
    records = ([*map((cells | {"id": n}).get, _TYPES)] for n, cells in enumerate(stored, 1))
    _db.executemany(f"INSERT INTO messages VALUES ({', '.join('?' * len(_TYPES))})", records)
    return [Row(*record) for record in _db.execute(_SELECT)]


@cache
def scripted(text):
    """The live rows of a script, and their ids by mark. Tests share these, and must not change them."""
    marks, stored = zip(*script.parse(text), strict=True)
    return rows(stored), {mark: [n for n, own in enumerate(marks, 1) if own == mark] for mark in "-?"}


def plan(live, memory=None, origin=None, *, doubtful=False, **how):
    """With `doubtful`, every doubtful row is asked for."""
    return plan_session(live, memory or Memory(), origin or Origin(), asked=lambda link: doubtful, **how)


def removed(planned):
    return sorted(removal.remove.id for removal in planned.removals)


def doubtful(planned):
    return [link.copy.id for link in planned.doubtful]
