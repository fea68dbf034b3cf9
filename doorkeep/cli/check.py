"""Looking at a configuration without binding a port, reading a secret or loading weights."""

import json

import click

from doorkeep.cli.service_options import ReadConfig, with_service_options
from doorkeep.config.exposure import check_servable
from doorkeep.webapp.factory import api_description, create_app


@click.command()
@with_service_options
def check(read_config: ReadConfig) -> None:
    """Validate the configuration, with the same flags as `serve`.

    Secrets, TLS files and weights are read, and so checked, only when the service starts.
    """
    config = read_config()
    check_servable(config)
    for model in create_app(config).service.models:
        model.check()
    paths = ", ".join(route.path for route in config.routes)
    click.echo(f"The configuration is valid: {paths} in {config.access.mode} mode.")


@click.command()
@with_service_options
def openapi(read_config: ReadConfig) -> None:
    """Print the OpenAPI 3.1 description, with the same flags as `serve`."""
    config = read_config()
    check_servable(config)
    click.echo(json.dumps(api_description(config), indent=2))
