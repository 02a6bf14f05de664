"""Joins the journal's branch and that of the keys, so that an upgraded store has one head."""

revision = "0008"
down_revision = ("0006", "0007")


def upgrade() -> None:
    pass


def downgrade() -> None:
    pass
