"""The triggers on `messages`: Hermes's, some of which we suspend, and a fork's, which can do harm."""

import re
from contextlib import AbstractContextManager

from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.keys import KEY_COLUMNS
from hermes_dedup.store.file import schema
from hermes_dedup.store.file.schema import Write
from hermes_dedup.store.hermes import search
from hermes_dedup.store.hermes.layout import DERIVED_COLUMNS, Store

_ON_ANY_UPDATE = re.compile(r"\bUPDATE\s+ON\b", re.IGNORECASE)
_DISPLAY = {Write("update", "messages", column) for column in DERIVED_COLUMNS}
# What the triggers of late Hermes, and ours, write beside the search indexes.
_BOOKKEEPING = {
    *_DISPLAY,
    *(Write("update", "messages", column) for column in KEY_COLUMNS),
    Write("update", "sessions", "transcript_revision"),
}


def fired_by(store: Store, verb: str) -> dict[str, set[Write]]:
    return schema.trigger_writes(store, schema.statement(store, verb, "messages"))


def update_triggers_suspended(store: Store) -> AbstractContextManager[None]:
    """For updates of columns that no index covers, which these triggers would reindex anyway."""
    names = [
        name for name, sql in schema.triggers_on(store, "messages").items() if _ON_ANY_UPDATE.search(sql)
    ]
    return schema.triggers_suspended(store, names)


def display_triggers(store: Store, verb: str) -> list[str]:
    """Late Hermes orders each message's copies for display, and reads the session for every row to do so.

    Removing or restoring a copy moves no message, so these can be suspended meanwhile.
    """
    return [name for name, writes in fired_by(store, verb).items() if writes <= _DISPLAY]


def new_message_triggers(store: Store) -> list[str]:
    """A fork's triggers that change other tables for each new message. A restored copy is no new message."""
    spared = {"messages", *(index.name for index in search.indexes(store))}
    return [
        name
        for name, writes in fired_by(store, "insert").items()
        if spared.isdisjoint(w.table for w in writes)
        and any(w.verb != "insert" for w in writes - _BOOKKEEPING)
    ]


def require_harmless(store: Store) -> None:
    """Refuse if removing a copy, or updating its survivor, would destroy what undo cannot bring back.

    A trigger may add rows, as to a log.
    """
    inserted = {write.table for writes in fired_by(store, "insert").values() for write in writes}
    indexes = {
        i.name for i in search.indexes(store) if i.name in inserted or i.name.startswith("messages_fts")
    }
    for verb, harmful in (("delete", ("delete", "update")), ("update", ("delete",))):
        for name, writes in fired_by(store, verb).items():
            for write in sorted(writes - _BOOKKEEPING, key=str):
                if write.verb in harmful and write.table not in {*indexes, "hermes_dedup_seen"}:
                    raise _foreign(store, name, write)


def _foreign(store: Store, trigger: str, write: Write) -> DedupError:
    effect = f"change {write.table}.{write.column}" if write.column else f"delete rows of {write.table}"
    cause = f"Removing a copy would make the trigger {trigger} {effect}, and undo could not reverse that."
    hint = "That trigger is not Hermes's. Drop it for this run, or ask the maintainers of your fork."
    return DedupError(ErrorCode.FOREIGN_SCHEMA, store.path, cause, hint)
