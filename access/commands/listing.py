"""Looking at applications."""

import json

import click

from doorkeep.access import applications
from doorkeep.access.applications import STATUSES, Status
from doorkeep.access.commands.desk import current_desk
from doorkeep.terminal import printable


@click.command("list")
@click.option("--status", type=click.Choice(STATUSES, case_sensitive=False))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def list_applications(status: Status | None, as_json: bool) -> None:
    """List applications, oldest first."""
    now, found = (
        current_desk()
        .open()
        .read(lambda transaction: (transaction.now(), applications.find_all(transaction, status)))
    )
    if as_json:
        click.echo(json.dumps([application.as_json(now) for application in found]))
        return
    click.echo(f"{'ID':12}  {'STATUS':8}  {'APP':24}  CONTACT")
    for each in found:
        name, contact = printable(each.app_name), printable(each.contact)
        click.echo(f"{each.request_id}  {each.status_at(now):8}  {name:24.24}  {contact:.30}")
