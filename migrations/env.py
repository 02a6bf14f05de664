"""Alembic's entry point. hermes-dedup passes in a connection that is already in its transaction."""

from alembic import context

from hermes_dedup.store.hermes.layout import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
