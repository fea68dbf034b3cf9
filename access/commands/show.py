"""One application in full, and the walk through those that are pending."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import click

from doorkeep import money
from doorkeep.access.clock import day_text, moment_text
from doorkeep.access.commands import history, listing
from doorkeep.access.commands.budget_fields import budget_json, describe_use
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import json_text
from doorkeep.access.commands.id_arguments import one_id
from doorkeep.access.commands.keys import report
from doorkeep.access.commands.limit_options import with_limit_options
from doorkeep.access.commands.route_warnings import warn_about_routes
from doorkeep.access.keys import applicants, applications, decisions, groups
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.quotas import budgets, holds, ledger, policies, reports
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.quotas.states import QuotaState, left
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.layout import counted, echo_fields, echo_lines, first_few

_MAX_SAME_CONTACT = 10


@dataclass(frozen=True)
class _Details:
    application: Application
    applicant: Applicant
    now: int
    # The other applications that give the same contact.
    same_contact: list[str]
    first_with_same_contact: list[Application]

    @classmethod
    def read(cls, transaction: Transaction, id: str) -> "_Details":
        application = applications.find_by_id(transaction, id)
        applicant = applicants.find(transaction, application.request_id)
        others = applicants.with_contacts(transaction, applicant.contact)
        others = [other for other in others if other != application.request_id]
        first = [applications.find_by_id(transaction, each) for each in others[:_MAX_SAME_CONTACT]]
        return cls(application, applicant, transaction.now(), others, first)

    def fields(self) -> Iterator[tuple[str, str]]:
        application, applicant = self.application, self.applicant
        yield "ID", application.request_id
        yield "Status", application.status_at(self.now)
        yield "Applied", moment_text(application.created_at)
        yield "App", applicant.app_name
        yield "Contact", applicant.contact or "(none)"
        if not applicant.contact.isascii():
            yield "In ASCII", ascii(applicant.contact)[1:-1]
        if shown := self.first_with_same_contact:
            names = [f"{each.request_id} ({each.status_at(self.now)})" for each in shown]
            yield "Also given by", first_few(names, len(self.same_contact))
        if applicant.purpose:
            yield "Purpose", applicant.purpose


@click.command()
@one_id
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def show(id: str, as_json: bool) -> None:
    """Show one application in full, with what it has used and its history."""
    database = current_context().open_to_read()
    details = database.read(lambda transaction: _Details.read(transaction, id))
    application, request_id = details.application, details.application.request_id
    quotas = policies.of_key_and_its_group(application)
    states = database.write(lambda each: holds.with_held(each, ledger.read_states(each, quotas)))
    totals = database.read(lambda transaction: reports.total_usage(transaction, request_id))
    log = database.read(lambda each: [*chain(*reports.changes(each, request_id, None))])
    if as_json:
        click.echo(json_text(_as_json(details, states, totals, log)))
        return
    echo_fields(chain(details.fields(), _use(application, states, totals)))
    click.echo()
    echo_lines(history.log_table(log, with_ids=False))


def _remaining(application: Application, states: list[QuotaState]) -> dict[str, int]:
    tokens = budgets.binding(budgets.in_states(states), "tokens")
    assert tokens
    return {
        "rpm": left(application.rpm, states[0].in_window),
        "daily": left(application.daily, states[0].requests_today),
        "tokens": tokens.remaining,
    }


def _use(
    application: Application, states: list[QuotaState], totals: tuple[Amounts, int | None]
) -> Iterator[tuple[str, str]]:
    sums, last_day = totals
    currency = current_context().currency
    yield "Limits", application.describe_limits(currency)
    if application.group_name:
        yield "Own limits", ", ".join(_own_options(application)) or "none"
    remaining = "{rpm:,} this minute, {daily:,} today, {tokens:,} tokens today"
    yield "Left", remaining.format(**_remaining(application, states))
    for budget in budgets.in_states(states):
        if budget.is_shared or budget.unit == "money":
            yield "Shared" if budget.is_shared else "Budget", describe_use(budget, currency)
    used = f"{counted(sums.requests, 'request')} and {counted(sums.tokens, 'token')}"
    used += f", costing {money.text(sums.cost, currency)}" if sums.cost else ""
    yield "Used in all", "nothing" if last_day is None else f"{used}, last on {day_text(last_day)}"


def _own_options(application: Application) -> list[str]:
    """By the names of the options that set them."""
    names = sorted(application.own_names)
    return [{"last_day": "expires", "period": "per"}.get(name, name) for name in names]


def _as_json(
    details: _Details, states: list[QuotaState], totals: tuple[Amounts, int | None], log: list[Any]
) -> dict[str, Any]:
    application = details.application
    row = listing.as_row(application, details.applicant, details.now, bool(details.same_contact))
    return {
        **dict(zip(listing.FIELDS, row, strict=True)),
        "same_contact": details.same_contact,
        "remaining": _remaining(application, states),
        "own_limits": _own_options(application),
        "budgets": [*map(budget_json, budgets.in_states(states))],
        "used": {"requests": totals[0].requests, "tokens": totals[0].tokens},
        "cost": money.number(totals[0].cost),
        "log": history.log_json(log),
    }


@click.command()
@with_limit_options
def review(limits: LimitChanges) -> None:
    """Walk through the pending applications, oldest first.

    The options apply to each one that you approve. Every answer takes effect at once.
    """
    database = current_context().open()
    pending = database.read(lambda transaction: applications.find_all(transaction, "pending"))
    if not pending:
        click.echo("There are no pending applications.")
    if name := limits.get("group_name"):
        database.read(lambda transaction: groups.get(transaction, name))
    warn_about_routes(database, limits)
    for number, application in enumerate(pending, start=1):
        if not _review_one(database, application.request_id, f"{number} of {len(pending)}", limits):
            break


def _review_one(database: Database, request_id: str, place: str, limits: LimitChanges) -> bool:
    """False to stop."""
    details = database.read(lambda transaction: _Details.read(transaction, request_id))
    if details.application.status != "pending":  # decided elsewhere in the meantime
        return True
    click.echo(f"\nApplication {place}")
    echo_fields(details.fields())
    answers = click.Choice(["a", "approve", "d", "deny", "s", "skip", "q", "quit"], False)
    question = "[a]pprove, [d]eny, [s]kip or [q]uit"
    answer = click.prompt(question, default="s", type=answers, show_choices=False)[0]
    status = database.read(lambda each: applications.find_by_id(each, request_id)).status
    if status != "pending":
        click.echo(f"{request_id} was {status} in the meantime, and is left so.")
    elif answer == "a":
        report(database, [after for _, after in decisions.approve(database, [request_id], limits)])
    elif answer == "d":
        report(database, decisions.withdraw(database, [request_id], "denied"))
    return bool(answer != "q")
