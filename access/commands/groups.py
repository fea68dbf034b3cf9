"""The commands that make, show and delete groups."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import click

from doorkeep import money
from doorkeep.access.clock import DAY, moment_text
from doorkeep.access.commands import history
from doorkeep.access.commands.budget_fields import budget_json, describe_use
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import json_text
from doorkeep.access.commands.group_options import group_argument
from doorkeep.access.commands.invitations import invite, uninvite
from doorkeep.access.commands.limit_options import with_group_limit_options
from doorkeep.access.commands.route_warnings import warn_about_routes
from doorkeep.access.keys import applications, group_decisions, groups, invitations
from doorkeep.access.keys.groups import Group
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.quotas import budgets, policies, reports
from doorkeep.access.quotas.budgets import Budget
from doorkeep.access.stores.database import Transaction
from doorkeep.layout import TableColumn, counted, echo_fields, echo_lines, first_few, table_lines

_MAX_IDS = 10
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_COLUMNS = (
    TableColumn("GROUP"),
    TableColumn("APPROVED", is_number=True),
    TableColumn("KEYS", is_number=True),
    TableColumn("EXPIRES"),
    TableColumn("SHARED", "wrap"),
)


@dataclass(frozen=True)
class _Summary:
    group: Group
    # How many members have each status.
    statuses: dict[str, int]
    # The IDs of those that have limits of their own.
    exceptions: list[str]
    # The names of those limits.
    overridden: set[str]
    shared: list[Budget]

    @classmethod
    def read(cls, transaction: Transaction, group: Group) -> "_Summary":
        members, now = applications.find_all(transaction, group_name=group.name), transaction.now()
        statuses = Counter[str](each.status_at(now) for each in members)
        own = {m.request_id: m.own_names for m in members if m.own_limits and m.status != "revoked"}
        shared = budgets.read(transaction, [policies.of_group(group.name, group)])
        return cls(group, dict(statuses), [*own], set().union(*own.values()), shared)

    def describe_shared(self, currency: str) -> str:
        return "; ".join(describe_use(each, currency) for each in self.shared) or "no limit"

    def as_json(self) -> dict[str, Any]:
        group = self.group
        return {
            "name": group.name,
            "rpm": group.rpm,
            "daily": group.daily,
            "tokens": group.tokens,
            "routes": group.route_names,
            "expires": group.expires,
            "budget": None if group.budget is None else money.number(group.budget),
            "per": group.period,
            "shared": [*map(budget_json, self.shared)],
            "members": sum(self.statuses.values()),
            "statuses": self.statuses,
            "with_own_limits": self.exceptions,
            "created": moment_text(group.created_at),
        }


@click.group()
def group() -> None:
    """Give many keys their limits at once, and budgets that they share."""


group.add_command(invite)
group.add_command(uninvite)


@group.command("set")
@group_argument
@with_group_limit_options
def set_group(name: str, limits: LimitChanges) -> None:
    """Make a group, or change it and with it every member. Creates the store on first use.

    The limits are those of each member that has none of its own, and the shared ones those of all
    members together. Options that are left out keep their values.
    """
    context = current_context()
    currency, database = context.currency, context.open(create=True)
    changed = group_decisions.set_group(database, context.settings, name, limits)
    summary = database.read(lambda transaction: _Summary.read(transaction, changed))
    echo_fields(_fields(summary, currency))
    if changed.last_day is not None and changed.last_day < database.read(_today):
        click.echo("Its last day has passed, so its members' keys have expired.")
    if limits.keys() & summary.overridden:
        click.echo(f"To put the group's limits in place of those: limits --group {name} --inherit")
    warn_about_routes(database, limits)


def _today(transaction: Transaction) -> int:
    return transaction.now() // DAY


@group.command("list")
@_json
def list_groups(as_json: bool) -> None:
    """List the groups, with what they have used of their shared budgets."""
    context = current_context()
    summaries = context.open_to_read().read(
        lambda each: [_Summary.read(each, found) for found in groups.find_all(each)]
    )
    if as_json:
        click.echo(json_text([summary.as_json() for summary in summaries]))
    elif summaries:
        echo_lines(table_lines(_COLUMNS, [_row(each, context.currency) for each in summaries]))
    else:
        click.echo("There are no groups. Make one with `group set NAME`.")


def _row(summary: _Summary, currency: str) -> tuple[str, ...]:
    counts = summary.statuses.get("approved", 0), sum(summary.statuses.values())
    name, expires = summary.group.name, summary.group.expires or "never"
    return name, *(f"{count:,}" for count in counts), expires, summary.describe_shared(currency)


@group.command()
@group_argument
@_json
def show(name: str, as_json: bool) -> None:
    """Show a group's limits, what is left of its budgets and invitations, and its history."""
    context = current_context()
    database = context.open_to_read()
    summary = database.read(lambda each: _Summary.read(each, groups.get(each, name)))
    log = database.read(lambda each: [*chain(*reports.changes(each, groups.subject(name), None))])
    codes = [each for each in database.read(invitations.find_open) if each.group_name == name]
    if as_json:
        terms = [{"uses": c.max_uses, "used": c.uses, "expires": c.expires} for c in codes]
        more = {"invitations": terms, "log": history.log_json(log)}
        click.echo(json_text(summary.as_json() | more))
        return
    invited = [("Invitation", code.describe()) for code in codes]
    echo_fields([*_fields(summary, context.currency), *invited])
    click.echo()
    echo_lines(history.log_table(log, with_ids=False))


def _fields(summary: _Summary, currency: str) -> Iterator[tuple[str, str]]:
    yield "Group", summary.group.name
    yield "Each member", summary.group.describe_limits(currency)
    yield "Shared", summary.describe_shared(currency)
    statuses = [f"{count:,} {status}" for status, count in sorted(summary.statuses.items())]
    yield "Keys", ", ".join(statuses) or "none"
    if summary.exceptions:
        yield "Own limits", first_few(summary.exceptions[:_MAX_IDS], len(summary.exceptions))


@group.command()
@group_argument
def delete(name: str) -> None:
    """Delete a group that has no working key, and end its invitations.

    Its keys leave it with the limits that they have. The usage report keeps its name.
    """
    former = group_decisions.delete_group(current_context().open(), name)
    click.echo(f"Deleted the group {name}, which had {counted(former, 'key')}.")
