"""Alembic's entry point.

hermes-dedup passes in a connection that is already in its transaction. The `alembic` command can
print SQL and read a store's revision. It cannot change a store, since it would do so
without the lock, the backup and the keys.
"""

from typing import Any

from alembic import context
from alembic.util import CommandError

from hermes_dedup import revisions
from hermes_dedup.errors import DedupError
from hermes_dedup.store.file.locate import store_at
from hermes_dedup.store.hermes.layout import Store
from hermes_dedup.store.ledger.migrate import lent
from hermes_dedup.store.readonly import read_store


def run(**settings: Any) -> None:
    context.configure(version_table=revisions.VERSION_TABLE, **settings)
    context.run_migrations()


def read(store: Store) -> None:
    with lent(store) as connection:
        run(connection=connection)


def command_line() -> None:
    context.configure(dialect_name="sqlite")
    if not context.get_context().opts.get("dont_mutate"):
        raise CommandError(
            "Alembic alone takes no lock and no backup. Run `hermes-dedup upgrade` or "
            "`hermes-dedup downgrade`. To read the SQL first, run `alembic upgrade heads --sql`."
        )
    if not (path := context.get_x_argument(as_dictionary=True).get("db")):
        raise CommandError("Name the store: alembic -x db=PATH current")
    try:
        read_store(store_at(path), read)
    except DedupError as error:
        raise CommandError(str(error)) from None


if context.is_offline_mode():
    run(dialect_name="sqlite", literal_binds=True)
elif "connection" in context.config.attributes:
    run(connection=context.config.attributes["connection"])
else:
    command_line()
