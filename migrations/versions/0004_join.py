"""Joins the journal's branch and that of the keys, so that an upgraded store has one head."""

revision = "0004"
down_revision = ("0002", "0003")


def upgrade() -> None:
    pass


def downgrade() -> None:
    pass
