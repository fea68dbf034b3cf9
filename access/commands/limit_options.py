"""The options that set a key's limits, for every command that approves one."""

from collections.abc import Callable
from datetime import date
from functools import wraps
from typing import Any

import click
import msgspec

from doorkeep.access.clock import day_number
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.stores.database import Database
from doorkeep.config.section import RouteName
from doorkeep.config.service import MAX_QUOTA
from doorkeep.terminal import add_options


def _number(flag: str, least: int, help: str) -> Callable[..., Any]:
    return click.option(flag, type=click.IntRange(least, MAX_QUOTA), metavar="N", help=help)


_OPTIONS = (
    _number("--rpm", 1, "Requests in any 60 seconds; 10 at first."),
    _number("--daily", 1, "Requests per UTC day; 500 at first."),
    _number("--tokens", 0, "Language-model tokens per UTC day; 100000 at first."),
    click.option(
        "--route", multiple=True, metavar="NAME", help="Allow only this route; repeatable."
    ),
    click.option("--all-routes", is_flag=True, help="Allow every route again."),
    click.option("--expires", metavar="DATE", help="The last UTC day, as YYYY-MM-DD, or 'never'."),
)


def with_limit_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the options that were given as one `limits` argument."""

    @wraps(command)
    def run(route: tuple[str, ...], all_routes: bool, expires: str | None, **others: Any) -> None:
        numbers = {name: others.pop(name) for name in ("rpm", "daily", "tokens")}
        limits: dict[str, Any] = {
            name: value for name, value in numbers.items() if value is not None
        }
        if route and all_routes:
            raise click.UsageError("Give --route or --all-routes, not both.")
        if route or all_routes:
            limits["routes"] = ",".join(dict.fromkeys(map(_route_name, route))) or None
        if expires is not None:
            limits["last_day"] = (
                None if expires.lower() == "never" else parse_day(expires, "--expires")
            )
        command(limits=limits, **others)

    return add_options(run, _OPTIONS)


def parse_day(text: str, flag: str) -> int:
    try:
        return day_number(date.fromisoformat(text))
    except ValueError:
        raise click.BadParameter("write the date as YYYY-MM-DD.", param_hint=flag) from None


def warn_of_unknown_routes(database: Database, limits: LimitChanges) -> None:
    """Only a warning, since a key may be prepared for a route that is yet to be served."""
    rows = database.read(
        lambda transaction: transaction.execute("SELECT name FROM routes").fetchall()
    )
    served = sorted(name for (name,) in rows)
    for name in (limits.get("routes") or "").split(","):
        if name and served and name not in served:
            known = ", ".join(served)
            click.echo(f"Warning: no route named {name} has been served, only: {known}", err=True)


def _route_name(text: str) -> str:
    try:
        return str(msgspec.convert(text, RouteName))
    except msgspec.ValidationError:
        message = "give one route's name, such as predict for /v1/predict; repeat it for more."
        raise click.BadParameter(message, param_hint="--route") from None
