"""One application in full, and the walk through those that are pending."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import click

from doorkeep.access.clock import day_text, moment_text
from doorkeep.access.commands import history, listing
from doorkeep.access.commands.context import current_context
from doorkeep.access.commands.exports import json_text
from doorkeep.access.commands.id_arguments import one_id
from doorkeep.access.commands.keys import report
from doorkeep.access.commands.limit_options import warn_of_unknown_routes, with_limit_options
from doorkeep.access.keys import applicants, applications, decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.quotas import ledger, policies, reports
from doorkeep.access.quotas.reports import Totals
from doorkeep.access.quotas.rules import QuotaState, left
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.layout import counted, echo_lines, hanging, screen_width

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
            more = len(self.same_contact) - len(shown)
            yield "Also given by", ", ".join(names) + (f" and {more:,} more" if more else "")
        if applicant.purpose:
            yield "Purpose", applicant.purpose


def _echo_fields(fields: Iterator[tuple[str, str]]) -> None:
    echo_lines(hanging(f"{label:15}", text, screen_width()) for label, text in fields)


@click.command()
@one_id
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def show(id: str, as_json: bool) -> None:
    """Show one application in full, with what it has used and its history."""
    database = current_context().open()
    details = database.read(lambda transaction: _Details.read(transaction, id))
    application, request_id = details.application, details.application.request_id
    (state,) = database.write(
        lambda transaction: ledger.read_states(transaction, [policies.of_key(application)])
    )
    totals = database.read(lambda transaction: reports.total_usage(transaction, request_id))
    log = database.read(lambda each: [*chain(*reports.changes(each, request_id, None))])
    if as_json:
        click.echo(json_text(_as_json(details, state, totals, log)))
        return
    _echo_fields(chain(details.fields(), _use(application, state, totals)))
    click.echo()
    echo_lines(history.log_table(log, with_ids=False))


def _remaining(application: Application, state: QuotaState) -> dict[str, int]:
    return {
        "rpm": left(application.rpm, state.in_window),
        "daily": left(application.daily, state.requests_today),
        "tokens": left(application.tokens, state.tokens_today),
    }


def _use(
    application: Application, state: QuotaState, totals: tuple[Totals, int | None]
) -> Iterator[tuple[str, str]]:
    sums, last_day = totals
    yield "Limits", application.describe_limits()
    remaining = "{rpm:,} this minute, {daily:,} today, {tokens:,} tokens today"
    yield "Left", remaining.format(**_remaining(application, state))
    used = f"{counted(sums.requests, 'request')} and {counted(sums.tokens, 'token')}"
    yield "Used in all", "nothing" if last_day is None else f"{used}, last on {day_text(last_day)}"


def _as_json(
    details: _Details, state: QuotaState, totals: tuple[Totals, int | None], log: list[Any]
) -> dict[str, Any]:
    application = details.application
    row = listing.as_row(application, details.applicant, details.now, bool(details.same_contact))
    return {
        **dict(zip(listing.FIELDS, row, strict=True)),
        "same_contact": details.same_contact,
        "remaining": _remaining(application, state),
        "used": {"requests": totals[0].requests, "tokens": totals[0].tokens},
        "log": [dict(zip(history.LOG_FIELDS, each, strict=True)) for each in history.dated(log)],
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
    warn_of_unknown_routes(database, limits)
    for number, application in enumerate(pending, start=1):
        if not _review_one(database, application.request_id, f"{number} of {len(pending)}", limits):
            break


def _review_one(database: Database, request_id: str, place: str, limits: LimitChanges) -> bool:
    """False to stop."""
    details = database.read(lambda transaction: _Details.read(transaction, request_id))
    if details.application.status != "pending":  # decided elsewhere in the meantime
        return True
    click.echo(f"\nApplication {place}")
    _echo_fields(details.fields())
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
