"""What was judged and what a writer numbered, apart from the keys; and more detail in the journal.

It builds on 0001 and not on 0002, so that `repair` can apply it without adding the key columns.
"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0001"

COLUMNS = (
    ("hermes_dedup_runs", "rules", sa.Integer),
    ("hermes_dedup_runs", "backup", sa.Text),
    ("hermes_dedup_runs", "evidence", sa.Text),
    ("hermes_dedup_kept", "shared", sa.Text),
    ("hermes_dedup_removed", "evidence", sa.Integer),
)


def upgrade() -> None:
    op.create_table(
        "hermes_dedup_judged",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("rules", sa.Integer, primary_key=True),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "hermes_dedup_numbered",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True),
        sqlite_with_rowid=False,
    )
    for table, column, kind in COLUMNS:
        op.add_column(table, sa.Column(column, kind))


def downgrade() -> None:
    for table, column, _ in COLUMNS:
        if sa.inspect(op.get_bind()).has_table(table):
            op.drop_column(table, column)
    op.drop_table("hermes_dedup_numbered", if_exists=True)
    op.drop_table("hermes_dedup_judged", if_exists=True)
