"""The one place that knows how stores differ: by Hermes version, and by what we have added."""

from dataclasses import dataclass
from typing import Self

from hermes_dedup.errors import DedupError
from hermes_dedup.keys import KEY_COLUMNS, PAYLOAD_COLUMNS, UNIQUE_INDEX
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import CHECK_PATH

VERSION_TABLE = "hermes_dedup_version"
# The revisions in migrations/, oldest first. Listing them here spares most runs Alembic's import.
REVISIONS = JOURNAL_REVISION, KEYS_REVISION = ("0001", "0002")
_KEY_OBJECTS = {UNIQUE_INDEX, "hermes_dedup_clear_keys", "hermes_dedup_checkpoint"}

_REQUIRED = {"id", "session_id", "role", "content", "timestamp"}
# Hermes derives these from a row's own id and time, so they never pass from one row to another.
DERIVED_COLUMNS = ("display_identity", "display_order")
# Hermes 0.13 to 0.16, whose flush cursor slips when the history has two user rows in a row.
_FRAGILE_SCHEMAS = range(11, 16)


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]  # of `messages`, without the key columns if they are ours
    session_columns: frozenset[str]
    schema_version: int | None
    revisions: tuple[str, ...]  # ours that are applied
    constraint: bool  # the key columns, their index and their trigger are all there

    @classmethod
    def of(cls, db: Database) -> Self:
        objects = set(db.column("SELECT name FROM sqlite_master"))
        columns = _columns(db, "messages") if "messages" in objects else []
        session_columns = _columns(db, "sessions") if "sessions" in objects else []
        _require_hermes(db, columns, session_columns)
        revisions = _revisions(db) if VERSION_TABLE in objects else ()
        ours = KEY_COLUMNS if KEYS_REVISION in revisions else ()
        versioned = "schema_version" in objects and "version" in _columns(db, "schema_version")
        version = db.value("SELECT max(version) FROM schema_version") if versioned else None
        return cls(
            columns=tuple(name for name in columns if name not in ours),
            session_columns=frozenset(session_columns),
            schema_version=version if isinstance(version, int) else None,
            revisions=revisions,
            constraint=bool(ours) and objects >= _KEY_OBJECTS and set(columns) >= set(ours),
        )

    @property
    def has_journal(self) -> bool:
        return JOURNAL_REVISION in self.revisions

    @property
    def fragile(self) -> bool:
        return self.schema_version in _FRAGILE_SCHEMAS

    @property
    def live(self) -> str:
        """SQL that is true for the rows that the model sees."""
        return "(coalesce(active, 1) = 1)" if "active" in self.columns else "1"

    @property
    def payload(self) -> str:
        return self.select(*PAYLOAD_COLUMNS)

    def select(self, *names: str) -> str:
        """A select list, with NULL for the columns that this store lacks."""
        return ", ".join(quote(name) if name in self.columns else "NULL" for name in names)


def _columns(db: Database, table: str) -> list[str]:
    return db.column("SELECT name FROM pragma_table_info(?)", (table,))


def _require_hermes(db: Database, columns: list[str], session_columns: list[str]) -> None:
    if not set(columns) >= _REQUIRED or "id" not in session_columns:
        cause = "This is not a Hermes store: it lacks Hermes's `messages` and `sessions` tables."
        raise DedupError("not_hermes", db.path, cause, CHECK_PATH)
    hint = "Export the sessions with Hermes, and import them into a store that Hermes has created."
    primary_key = db.query("SELECT name, upper(type) FROM pragma_table_info('messages') WHERE pk")
    if primary_key != [("id", "INTEGER")]:
        cause = "`messages.id` is not an INTEGER PRIMARY KEY (TEXT ids?), so the order of rows is unknown."
        raise DedupError("unsupported", db.path, cause, hint)
    if db.value("PRAGMA encoding") != "UTF-8":
        raise DedupError("unsupported", db.path, "The database is UTF-16, and Hermes writes UTF-8.", hint)


def _revisions(db: Database) -> tuple[str, ...]:
    current = db.column(f"SELECT version_num FROM {VERSION_TABLE}")
    if unknown := [revision for revision in current if revision not in REVISIONS]:
        cause = f"A newer hermes-dedup has migrated it, to revision {unknown[0]}."
        raise DedupError("newer_revision", db.path, cause, "Install the latest hermes-dedup.")
    return REVISIONS[: REVISIONS.index(current[0]) + 1] if current else ()


class Store(Database):
    """A database that has been found to be Hermes's."""

    layout: Layout

    def inspect(self) -> None:
        self.layout = Layout.of(self)
