"""Joins the journal's branch and that of the keys, so that an upgraded store has one head."""

revision = "0006"
down_revision = ("0004", "0005")


def upgrade() -> None:
    pass


def downgrade() -> None:
    pass
