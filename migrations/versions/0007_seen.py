"""What each run has seen, and the state of each removed row. It adds no column to Hermes's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0005"

COLUMNS = (
    ("hermes_dedup_runs", "marks", sa.Text),
    ("hermes_dedup_runs", "invoked_at", sa.Text),
    ("hermes_dedup_runs", "started_by", sa.Text),
    ("hermes_dedup_runs", "restored_through", sa.Integer),
    ("hermes_dedup_sessions", "rules", sa.Integer),
    ("hermes_dedup_sessions", "newest", sa.Text),
    ("hermes_dedup_removed", "state", sa.Text),
)
BY_SESSION = ("sessions", "kept", "removed", "judged", "numbered", "postponed", "seen")

# Both only delete from our own tables, so neither can fail or change a write of Hermes's.
TRIGGERS = {
    "hermes_dedup_changed": "AFTER UPDATE ON messages BEGIN"
    " DELETE FROM hermes_dedup_seen WHERE session_id IN (old.session_id, new.session_id); END",
    "hermes_dedup_deleted": "AFTER DELETE ON sessions BEGIN"
    + "".join(f" DELETE FROM hermes_dedup_{table} WHERE session_id = old.id;" for table in BY_SESSION)
    + " END",
}


def upgrade() -> None:
    op.create_table(
        "hermes_dedup_seen",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("archived", sa.Integer, primary_key=True),
        sa.Column("rules", sa.Integer, nullable=False),
        sa.Column("rows", sa.Integer, nullable=False),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sa.Column("calls", sa.Integer, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.drop_table("hermes_dedup_swept", if_exists=True)
    op.execute("DELETE FROM hermes_dedup_judged WHERE rules > 0")
    for table, column, kind in COLUMNS:
        op.add_column(table, sa.Column(column, kind))
    for name, body in TRIGGERS.items():
        op.execute(f"CREATE TRIGGER {name} {body}")


def downgrade() -> None:
    for name in TRIGGERS:
        op.execute(f"DROP TRIGGER IF EXISTS {name}")
    for table, column, _ in COLUMNS:
        if sa.inspect(op.get_bind()).has_table(table):
            op.drop_column(table, column)
    op.drop_table("hermes_dedup_seen", if_exists=True)
    op.create_table(
        "hermes_dedup_swept",
        sa.Column("session_id", sa.Text, primary_key=True),
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
