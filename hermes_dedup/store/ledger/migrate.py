"""Running the Alembic revisions inside the caller's transaction."""

import sqlite3
from pathlib import Path

from hermes_dedup.errors import DedupError
from hermes_dedup.keys import KEY_COLUMNS
from hermes_dedup.store.hermes.layout import KEYS_REVISION, REVISIONS, VERSION_TABLE, Store


def pending(store: Store, target: str) -> tuple[str, ...]:
    """The revisions up to `target` that are not applied, or whose objects another tool has dropped."""
    layout = store.layout
    intact = [revision for revision in layout.revisions if revision != KEYS_REVISION or layout.constraint]
    due = tuple(revision for revision in REVISIONS[: REVISIONS.index(target) + 1] if revision not in intact)
    if KEYS_REVISION in due and (taken := [name for name in layout.columns if name.lower() in KEY_COLUMNS]):
        cause = f"`messages` already has a column `{taken[0]}`, and hermes-dedup did not add it."
        hint = "Use `hermes-dedup repair`, which adds no column, or rename that column."
        raise DedupError("column_taken", store.path, cause, hint)
    return due


def apply(store: Store, revisions: tuple[str, ...]) -> None:
    if not revisions:
        return
    if revisions[0] in store.layout.revisions:  # clear away what is left of it
        _alembic(store, "downgrade", REVISIONS[REVISIONS.index(revisions[0]) - 1])
    _alembic(store, "upgrade", revisions[-1])
    store.inspect()


def remove_all(store: Store) -> None:
    _alembic(store, "downgrade", "base")
    store.execute(f"DROP TABLE {VERSION_TABLE}")
    store.inspect()


def script_folder() -> Path:
    """Inside the package when installed from a wheel; beside it in a checkout."""
    package = Path(__file__).resolve().parents[2]
    return package / "migrations" if (package / "migrations").is_dir() else package.parent / "migrations"


class _Borrowed:
    """Our connection, lent to SQLAlchemy without the power to end its transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __getattr__(self, name: str) -> object:
        if name in ("commit", "rollback", "close"):
            return lambda: None
        return getattr(self._connection, name)


def _alembic(store: Store, direction: str, revision: str) -> None:
    # Imported late: they take half a second, and most runs have nothing to migrate.
    from alembic import command
    from alembic.config import Config
    from sqlalchemy import NullPool, create_engine
    from sqlalchemy.exc import DBAPIError

    config = Config()
    config.set_main_option("script_location", str(script_folder()).replace("%", "%%"))
    engine = create_engine(
        "sqlite://", creator=lambda: _Borrowed(store.connection), poolclass=NullPool, hide_parameters=True
    )
    try:
        with engine.begin() as connection:
            config.attributes["connection"] = connection
            getattr(command, direction)(config, revision)
    except DBAPIError as error:
        raise (error.orig or error) from None
