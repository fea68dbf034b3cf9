"""The options that set the limits of a key, or of a group."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import partial, wraps
from typing import Any

import click
import msgspec

from doorkeep import money
from doorkeep.access.clock import day_number
from doorkeep.access.commands.group_options import group_option
from doorkeep.config.section import RouteName
from doorkeep.config.service import MAX_QUOTA
from doorkeep.terminal import add_options

Command = Callable[..., None]
# Takes its options out of a command's arguments, and gives the changes that they ask for.
_Reader = Callable[[dict[str, Any]], dict[str, Any]]

_TOKENS = click.IntRange(0, MAX_QUOTA)
_PERIOD = click.Choice(money.PERIODS, case_sensitive=False)


def _number(flag: str, least: int, help: str) -> Callable[..., Any]:
    return click.option(flag, type=click.IntRange(least, MAX_QUOTA), metavar="N", help=help)


_LIMITS = (
    _number("--rpm", 1, "Requests in any 60 seconds; 10 at first."),
    _number("--daily", 1, "Requests per UTC day; 500 at first."),
    _number("--tokens", 0, "Tokens per UTC day; 100000 at first."),
    click.option("--budget", metavar="AMOUNT", help="Money in each period, or 'none'."),
    click.option("--per", type=_PERIOD, help="The budget's period, in UTC; month at first."),
    click.option(
        "--route", multiple=True, metavar="NAME", help="Allow only this route; repeatable."
    ),
    click.option("--all-routes", is_flag=True, help="Allow every route again."),
    click.option("--expires", metavar="DATE", help="The last UTC day, as YYYY-MM-DD, or 'never'."),
)
_INHERIT = click.option(
    "--inherit", is_flag=True, help="Drop a member's own limits, and take its group's."
)
_JOIN = group_option("Put the key in this group, whose limits it takes unless it has its own.")
_LEAVE = click.option(
    "--no-group", is_flag=True, help="Take it out of its group, with the limits that it has."
)
_SHARED = (
    click.option("--shared-budget", metavar="AMOUNT", help="Money for all together, or 'none'."),
    click.option("--shared-per", type=_PERIOD, help="Its period, where that is not --per."),
    click.option("--shared-tokens", metavar="N", help="Tokens a day for all together, or 'none'."),
)


def _with(options: Sequence[Callable[..., Any]], read: _Reader, command: Command) -> Command:
    """Passes the options that were given as one `limits` argument."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        limits = read(arguments)
        command(limits=limits, **arguments)

    return add_options(run, options)


def _read_limits(given: dict[str, Any]) -> dict[str, Any]:
    plain = {name: given.pop(name) for name in ("rpm", "daily", "tokens")}
    plain["period"] = given.pop("per")
    limits = {name: value for name, value in plain.items() if value is not None}
    routes, all_routes = given.pop("route"), given.pop("all_routes")
    if routes and all_routes:
        raise click.UsageError("Give --route or --all-routes, not both.")
    if routes or all_routes:
        limits["routes"] = ",".join(dict.fromkeys(map(_route_name, routes))) or None
    if (expires := given.pop("expires")) is not None:
        limits["last_day"] = parse_last_day(expires)
    if (budget := given.pop("budget")) is not None:
        limits["budget"] = _or_none(money.parse, budget, "--budget")
    return limits


def _read_key_limits(given: dict[str, Any]) -> dict[str, Any]:
    limits = _read_limits(given)
    if given.pop("inherit", False):
        limits["own_limits"] = ""
    group, no_group = given.pop("group", None), given.pop("no_group", False)
    if group and no_group:
        raise click.UsageError("Give --group or --no-group, not both.")
    if group or no_group:
        limits["group_name"] = group
    return limits


def _read_group_limits(given: dict[str, Any]) -> dict[str, Any]:
    """--per goes with whichever budgets are given beside it, and alone with both."""
    limits = _read_limits(given)
    if (budget := given.pop("shared_budget")) is not None:
        limits["shared_budget"] = _or_none(money.parse, budget, "--shared-budget")
    if (tokens := given.pop("shared_tokens")) is not None:
        parse = partial(_TOKENS.convert, param=None, ctx=None)
        limits["shared_tokens"] = _or_none(parse, tokens, "--shared-tokens")
    if period := given.pop("shared_per"):
        limits["shared_period"] = period
    elif "period" in limits and (budget is not None or "budget" not in limits):
        limits["shared_period"] = limits["period"]
        if budget is not None and "budget" not in limits:
            del limits["period"]
    return limits


with_limit_options = partial(_with, (_JOIN, *_LIMITS), _read_key_limits)
with_approval_options = partial(_with, (_JOIN, _LEAVE, *_LIMITS, _INHERIT), _read_key_limits)
with_key_limit_options = partial(_with, (*_LIMITS, _INHERIT), _read_key_limits)
with_group_limit_options = partial(_with, (*_LIMITS, *_SHARED), _read_group_limits)


def _or_none(parse: Callable[[str], int], text: str, flag: str) -> int | None:
    try:
        return None if text.lower() == "none" else parse(text)
    except (ValueError, click.BadParameter) as error:
        raise click.BadParameter(
            f"{str(error).rstrip('.')}; or give none.", param_hint=flag
        ) from None


def parse_last_day(text: str) -> int | None:
    return None if text.lower() == "never" else parse_day(text, "--expires")


def parse_day(text: str, flag: str) -> int:
    try:
        return day_number(date.fromisoformat(text))
    except ValueError:
        raise click.BadParameter("write the date as YYYY-MM-DD.", param_hint=flag) from None


def _route_name(text: str) -> str:
    try:
        return str(msgspec.convert(text, RouteName))
    except msgspec.ValidationError:
        message = "give one route's name, such as predict for /v1/predict; repeat it for more."
        raise click.BadParameter(message, param_hint="--route") from None
