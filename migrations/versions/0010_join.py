"""Joins the journal's branch and that of the keys, so that an upgraded store has one head."""

revision = "0010"
down_revision = ("0008", "0009")


def upgrade() -> None:
    pass


def downgrade() -> None:
    pass
