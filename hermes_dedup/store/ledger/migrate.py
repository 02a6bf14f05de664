"""Running the Alembic revisions inside the caller's transaction."""

import re
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hermes_dedup import revisions
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.keys import KEY_COLUMNS
from hermes_dedup.revisions import VERSION_TABLE
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file import schema
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.hermes.layout import JOURNAL_TRIGGERS, Store
from hermes_dedup.store.ledger import keying

if TYPE_CHECKING:
    from sqlalchemy import Connection

_BLOCKED = re.compile(r"error in ((?:view|index|trigger|table) .+?)(?: after drop column)?: (.*)")


@dataclass(frozen=True)
class Migration:
    """What a run must do to the schema before it can record its work."""

    missing: tuple[str, ...] = ()
    mend_keys: bool = False  # another tool has dropped part of the constraint
    mend_triggers: bool = False  # or one of the journal's triggers

    @property
    def revisions(self) -> tuple[str, ...]:
        return ((revisions.KEYS,) if self.mend_keys else ()) + self.missing

    def apply(self, store: Store) -> None:
        if self.revisions or self.mend_triggers:
            store.drop_views()
            if self.mend_keys and store.layout.has_keys:
                keying.clear_collisions(store)
            _checked(store, self._change)
            store.inspect()

    def _change(self, db: Database) -> None:
        if self.mend_keys:
            _mend(db)
        _alembic(db, "upgrade", *revisions.heads(self.missing))
        if self.mend_triggers:
            _mend(db, only=JOURNAL_TRIGGERS)
            db.execute("DELETE FROM hermes_dedup_seen")  # Hermes may have edited rows meanwhile


def for_journal(store: Store) -> Migration:
    """Adds only tables and triggers of our own."""
    missing = tuple(r for r in revisions.journal_branch() if r not in store.layout.revisions)
    return Migration(missing, mend_triggers=bool(store.layout.revisions) and not store.layout.has_triggers)


def for_keys(store: Store) -> Migration:
    """Everything. It is refused now, and so in a dry run too, if it would break the store's own schema."""
    layout = store.layout
    if taken := [name for name in layout.columns if name.lower() in KEY_COLUMNS]:
        cause = f"`messages` already has a column `{taken[0]}`, and hermes-dedup did not add it."
        hint = "Use `hermes-dedup repair`, which adds no column, or rename that column."
        raise DedupError(ErrorCode.COLUMN_TAKEN, store.path, cause, hint)
    migration = Migration(
        missing=tuple(r for r in revisions.every() if r not in layout.revisions),
        mend_keys=revisions.KEYS in layout.revisions and not layout.constraint,
        mend_triggers=for_journal(store).mend_triggers,
    )
    if migration.revisions:
        _rehearse(store, migration._change)
    return migration


def require_removable(store: Store) -> None:
    _rehearse(store, _remove_all)


def remove_all(store: Store) -> None:
    store.drop_views()
    _checked(store, _remove_all)
    store.inspect()


def _remove_all(db: Database) -> None:
    _alembic(db, "downgrade", "base")
    db.execute(f"DROP TABLE {VERSION_TABLE}")


def _mend(db: Database, only: Collection[str] | None = None) -> None:
    """Add what is missing, and drop nothing. The revisions, run on a bare store, show what belongs."""
    with closing(Database(db.path, "mode=memory")) as model:
        model.execute(f"CREATE TABLE messages ({', '.join(map(quote, _hermes_columns(db)))})")
        model.execute("CREATE TABLE sessions (id)")
        _alembic(model, "upgrade", *db.column(f"SELECT version_num FROM {VERSION_TABLE}"))
        present = db.columns("messages")
        for name, kind in model.query("SELECT name, type FROM pragma_table_info('messages')"):
            if name not in present and only is None:
                db.execute(f"ALTER TABLE messages ADD COLUMN {name} {kind}")
        for kind in ("table", "index", "view", "trigger"):
            existing = schema.definitions(db, kind)
            for name, sql in schema.definitions(model, kind).items():
                if name not in existing and (only is None or name in only):
                    db.execute(sql)


def _hermes_columns(db: Database) -> list[str]:
    return [name for name in db.columns("messages") if name not in KEY_COLUMNS]


def _rehearse(store: Store, change: Callable[[Database], None]) -> None:
    with schema.empty_copy(store) as copy:
        if store.layout.revisions:
            for head in store.query(f"SELECT version_num FROM {VERSION_TABLE}"):
                copy.execute(f"INSERT INTO {VERSION_TABLE} VALUES (?)", head)
        _checked(copy, change)


def _checked(db: Database, change: Callable[[Database], None]) -> None:
    """A fork's view or trigger can depend on the columns of `messages`, such as through `SELECT *`."""
    broken = schema.uncompilable(db)
    try:
        change(db)
    except sqlite3.OperationalError as error:
        if blocked := _BLOCKED.match(str(error)):
            raise _conflict(db, f"{blocked[1]} ({blocked[2]})") from None
        raise
    for probe, table in schema.uncompilable(db).items():
        if probe not in broken:
            raise _conflict(db, schema.blame(db, probe, table))


def _conflict(db: Database, culprit: str) -> DedupError:
    cause = f"The columns of `messages` cannot change, because of {culprit}."
    hint = "Drop that object, or make it name only Hermes's columns. `hermes-dedup repair` changes no column."
    return DedupError(ErrorCode.FOREIGN_SCHEMA, db.path, cause, hint)


class _Borrowed:
    """Our connection, lent to SQLAlchemy without the power to end its transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> object:
        if name in ("commit", "rollback", "close"):
            return lambda: None
        return getattr(self._connection, name)


@contextmanager
def lent(db: Database) -> Iterator["Connection"]:
    # Imported late, like Alembic: they take half a second, and most runs have nothing to migrate.
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    db.end_statements()
    engine = create_engine(
        "sqlite://", creator=lambda: _Borrowed(db.connection), poolclass=NullPool, hide_parameters=True
    )
    try:
        with engine.begin() as connection:
            yield connection
    except DBAPIError as error:
        raise (error.orig or error) from None


def _alembic(db: Database, direction: str, *targets: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(revisions.script_folder()).replace("%", "%%"))
    with lent(db) as config.attributes["connection"]:
        for target in targets:
            getattr(command, direction)(config, target)
