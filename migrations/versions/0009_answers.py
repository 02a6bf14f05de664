"""The rows that the user has called real, and a cache with one key. It adds no column to Hermes's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0007"

COLUMNS = (
    ("hermes_dedup_runs", "put_back", sa.Integer),
    ("hermes_dedup_sessions", "inactive", sa.Text),
    ("hermes_dedup_sessions", "unchecked", sa.Integer),
)
BY_SESSION = ("sessions", "kept", "removed", "judged", "numbered", "postponed", "seen")


def create_cache(*key: sa.Column[int] | sa.Column[str]) -> None:
    op.drop_table("hermes_dedup_seen", if_exists=True)
    op.create_table(
        "hermes_dedup_seen",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("archived", sa.Integer, primary_key=True),
        *key,
        sa.Column("summary", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )


def create_trigger(*tables: str) -> None:
    deletions = "".join(f" DELETE FROM hermes_dedup_{table} WHERE session_id = old.id;" for table in tables)
    op.execute("DROP TRIGGER IF EXISTS hermes_dedup_deleted")
    op.execute(f"CREATE TRIGGER hermes_dedup_deleted AFTER DELETE ON sessions BEGIN{deletions} END")


def upgrade() -> None:
    create_cache(sa.Column("key", sa.Text, nullable=False))
    op.create_table(
        "hermes_dedup_real",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("place", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    for table, column, kind in COLUMNS:
        op.add_column(table, sa.Column(column, kind))
    create_trigger(*BY_SESSION, "real")


def downgrade() -> None:
    op.execute("DROP TRIGGER IF EXISTS hermes_dedup_deleted")
    op.drop_table("hermes_dedup_real", if_exists=True)
    key = ("rules", "rows", "last_row_id", "calls")
    create_cache(*(sa.Column(name, sa.Integer, nullable=False) for name in key))
    for table, column, _ in COLUMNS:
        if sa.inspect(op.get_bind()).has_table(table):
            op.drop_column(table, column)
    create_trigger(*BY_SESSION)
