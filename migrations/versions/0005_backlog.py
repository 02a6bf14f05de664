"""What `repair --incremental` has yet to do, and what each run has saved. It adds no column to `messages`."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0003"

SAVINGS = ("tokens", "bytes")


def upgrade() -> None:
    op.create_table(
        "hermes_dedup_swept",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hermes_dedup_postponed",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("archived", sa.Integer, primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sa.Column("seconds", sa.Float, nullable=False),
        sqlite_with_rowid=False,
    )
    for column in SAVINGS:
        op.add_column("hermes_dedup_sessions", sa.Column(column, sa.Integer))


def downgrade() -> None:
    for column in SAVINGS if sa.inspect(op.get_bind()).has_table("hermes_dedup_sessions") else ():
        op.drop_column("hermes_dedup_sessions", column)
    op.drop_table("hermes_dedup_postponed", if_exists=True)
    op.drop_table("hermes_dedup_swept", if_exists=True)
