"""Limits that may not do what the owner means. Only warnings, since routes may be yet to come."""

from collections.abc import Iterator

import click

from doorkeep.access.commands.context import current_context
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.stores.database import Database
from doorkeep.terminal import printable


def warn_about_routes(database: Database, limits: LimitChanges) -> None:
    for warning in (*_unknown_routes(database, limits), *_unpriced_routes(limits)):
        click.echo(f"Warning: {printable(warning)}", err=True)


def _unknown_routes(database: Database, limits: LimitChanges) -> Iterator[str]:
    rows = database.read(lambda each: each.execute("SELECT name FROM routes").fetchall())
    served = sorted(name for (name,) in rows)
    for name in (limits.get("routes") or "").split(","):
        if name and served and name not in served:
            yield f"no route named {name} has been served, only: {', '.join(served)}"


def _unpriced_routes(limits: LimitChanges) -> Iterator[str]:
    sets_budget = limits.get("budget") is not None or limits.get("shared_budget") is not None
    if sets_budget and (paths := current_context().unpriced_provider_routes):
        yield (
            f"a key with a budget cannot call {', '.join(paths)} until doorkeep.toml gives each a "
            "price. For one that costs you nothing, write: price = { request = 0 }"
        )
