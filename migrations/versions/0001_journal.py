"""The undo journal. docs/storage.md describes its format.

There are no foreign keys: one that points at Hermes's tables would stop it deleting sessions.
"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "hermes_dedup_runs",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("command", sa.Text, nullable=False),
        sa.Column("started_at", sa.Text, nullable=False),
        sa.Column("message_columns", sa.Text, nullable=False),
    )
    op.create_table(
        "hermes_dedup_sessions",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sa.Column("removed", sa.Integer, nullable=False),
        sa.Column("counters", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hermes_dedup_kept",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("content_hash", sa.Text, nullable=False),
        sa.Column("platform_message_id", sa.Text),
        sa.Column("filled", sa.Text, nullable=False),
        sa.Column("replaced", sa.Text, nullable=False),
        sa.Column("taken", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hermes_dedup_removed",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("run_id", sa.Integer, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("kept_id", sa.Integer, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("differences", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    for table in ("removed", "kept", "sessions", "runs"):
        op.drop_table(f"hermes_dedup_{table}", if_exists=True)
