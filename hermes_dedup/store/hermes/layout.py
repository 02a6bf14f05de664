"""What a store is like: its columns, what its schema version implies, and what we have added."""

from dataclasses import dataclass
from typing import Self

from hermes_dedup import revisions
from hermes_dedup.errors import DedupError, ErrorCode
from hermes_dedup.keys import KEY_COLUMNS, PAYLOAD_COLUMNS, UNIQUE_INDEX
from hermes_dedup.sqltext import quote
from hermes_dedup.store.file.database import Database
from hermes_dedup.store.file.failures import CHECK_PATH

JOURNAL_TRIGGERS = {"hermes_dedup_changed", "hermes_dedup_deleted"}
_KEY_OBJECTS = {UNIQUE_INDEX, "hermes_dedup_clear_keys", "hermes_dedup_checkpoint"}

_REQUIRED = {"id", "session_id", "role", "content", "timestamp"}
# Hermes derives these from a row's own text, time and id, so they are not inherited like other values.
IDENTITY = "display_identity"
DERIVED_COLUMNS = (IDENTITY, "display_order")
# The columns in which the copies that compaction makes can differ from their message.
UID_COLUMNS = ("message_uid", "absorbed_message_uids", "tool_call_uids", "tool_call_uid")
PER_COPY_COLUMNS = frozenset(("id", "active", "compacted", "timestamp", *UID_COLUMNS, *DERIVED_COLUMNS))
# Hermes changes these in place, such as for a reaction, while the message stays the same.
MUTABLE_COLUMNS = ("active", "compacted", "display_kind", "display_metadata")


@dataclass(frozen=True)
class Layout:
    columns: tuple[str, ...]  # of `messages`, without the key columns if they are ours
    session_columns: frozenset[str]
    schema_version: int | None
    revisions: tuple[str, ...]  # ours that are applied
    has_keys: bool  # the key columns are there, and ours
    constraint: bool  # and so are their index and their trigger
    has_triggers: bool  # ours, which tell us when Hermes edits a row or deletes a session

    @classmethod
    def of(cls, db: Database) -> Self:
        objects = set(db.column("SELECT name FROM sqlite_master"))
        columns, session_columns = db.columns("messages"), db.columns("sessions")
        _require_hermes(db, columns, session_columns)
        applied = _revisions(db) if revisions.VERSION_TABLE in objects else ()
        ours = KEY_COLUMNS if revisions.KEYS in applied else ()
        has_keys = bool(ours) and set(columns) >= set(ours)
        versioned = "version" in db.columns("schema_version")
        version = db.value("SELECT max(version) FROM schema_version") if versioned else None
        return cls(
            columns=tuple(name for name in columns if name not in ours),
            session_columns=frozenset(session_columns),
            schema_version=version if isinstance(version, int) else None,
            revisions=applied,
            has_keys=has_keys,
            constraint=has_keys and objects >= _KEY_OBJECTS,
            has_triggers=objects >= JOURNAL_TRIGGERS,
        )

    @property
    def has_journal(self) -> bool:
        """At its newest revision, so that it can be written to."""
        return set(self.revisions).issuperset(revisions.journal_branch())

    @property
    def shares_gateway_by_default(self) -> bool:
        """Among all profiles. Some releases at schema 30 do so too, and others do not."""
        return (self.schema_version or 0) >= 31

    @property
    def has_storage_commands(self) -> bool:
        """After 0.19, Hermes has `sessions optimize-storage` and `sessions recover`."""
        return (self.schema_version or 0) >= 23

    @property
    def is_after_0_16(self) -> bool:
        return (self.schema_version or 0) >= 16

    @property
    def loses_messages(self) -> bool:
        """Hermes 0.13 to 0.16, whose flush cursor slips when a history has two user rows in a row."""
        return self.schema_version in range(11, 16)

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

    def of_session(self, name: str) -> str:
        """A column of `sessions`, or NULL."""
        return name if name in self.session_columns else "NULL"


def _require_hermes(db: Database, columns: list[str], session_columns: list[str]) -> None:
    if not set(columns) >= _REQUIRED or "id" not in session_columns:
        cause = "This is not a Hermes store: it lacks Hermes's `messages` and `sessions` tables."
        raise DedupError(ErrorCode.NOT_HERMES, db.path, cause, CHECK_PATH)
    hint = "Export the sessions with Hermes, and import them into a store that Hermes has created."
    primary_key = db.query("SELECT name, upper(type) FROM pragma_table_info('messages') WHERE pk")
    if primary_key != [("id", "INTEGER")]:
        cause = "`messages.id` is not an INTEGER PRIMARY KEY (TEXT ids?), so the order of rows is unknown."
        raise DedupError(ErrorCode.UNSUPPORTED, db.path, cause, hint)
    if db.value("PRAGMA encoding") != "UTF-8":
        raise DedupError(
            ErrorCode.UNSUPPORTED, db.path, "The database is UTF-16, and Hermes writes UTF-8.", hint
        )


def _revisions(db: Database) -> tuple[str, ...]:
    current = db.column(f"SELECT version_num FROM {revisions.VERSION_TABLE}")
    if unknown := [revision for revision in current if revision not in revisions.every()]:
        cause = f"A newer hermes-dedup has migrated it, to revision {unknown[0]}."
        raise DedupError(ErrorCode.NEWER_REVISION, db.path, cause, "Install the latest hermes-dedup.")
    return revisions.through(current)


class Store(Database):
    """A database that has been found to be Hermes's."""

    layout: Layout

    def inspect(self) -> None:
        """Our tables then read as at the newest revision, through temporary views where they are older."""
        self.drop_views()
        self.layout = Layout.of(self)
        for name, wanted in () if self.layout.has_journal else revisions.TABLES.items():
            table = f"hermes_dedup_{name}"
            present = self.columns(table) if self.layout.revisions else []
            listed = ", ".join(c if c in present else f"NULL AS {c}" for c in wanted.split())
            source = f"FROM main.{table}" if present else "WHERE 0"
            self.execute(f"CREATE TEMP VIEW {table} AS SELECT {listed} {source}")

    def drop_views(self) -> None:
        for name in self.column("SELECT name FROM sqlite_temp_master WHERE type = 'view'"):
            self.execute(f"DROP VIEW temp.{name}")
