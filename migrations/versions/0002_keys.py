"""The key columns of `messages`, and the unique constraint over them.

Only native ALTER TABLE is used. Alembic's batch mode would rebuild the table, which drops
Hermes's triggers and lets row ids be used again.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# A key is true or absent. Without this trigger, compaction, which archives a row and then clones
# every column of it, would break the constraint. SQLite accepts columns here that do not exist yet.
CLEAR_KEYS = """
CREATE TRIGGER hermes_dedup_clear_keys
AFTER UPDATE OF active, session_id, role, content, tool_calls, tool_call_id, tool_name, reasoning,
    reasoning_content, reasoning_details, codex_reasoning_items, codex_message_items
ON messages
WHEN coalesce(new.content_hash, new.turn_seq, new.dedup_key) IS NOT NULL
BEGIN
    UPDATE messages SET content_hash = NULL, turn_seq = NULL, dedup_key = NULL WHERE id = new.id;
END
"""


def upgrade() -> None:
    # Text, not BLOB: Hermes exports `SELECT *` as JSON.
    op.add_column("messages", sa.Column("content_hash", sa.Text))
    op.add_column("messages", sa.Column("turn_seq", sa.Integer))
    op.add_column("messages", sa.Column("dedup_key", sa.Text))
    op.create_index(
        "hermes_dedup_unique_message",
        "messages",
        ["session_id", "role", "content_hash", "turn_seq"],
        unique=True,
    )
    op.execute(CLEAR_KEYS)
    op.create_table(
        "hermes_dedup_checkpoint",
        sa.Column("last_row_id", sa.Integer, nullable=False),
        sa.Column("pending_sessions", sa.Text, nullable=False),
    )


def downgrade() -> None:
    # Any of these may be gone already, if another tool has rebuilt `messages`.
    op.drop_table("hermes_dedup_checkpoint", if_exists=True)
    op.execute("DROP TRIGGER IF EXISTS hermes_dedup_clear_keys")
    op.drop_index("hermes_dedup_unique_message", if_exists=True)
    present = set(op.get_bind().scalars(sa.text("SELECT name FROM pragma_table_info('messages')")))
    for column in ("dedup_key", "turn_seq", "content_hash"):
        if column in present:
            op.drop_column("messages", column)
