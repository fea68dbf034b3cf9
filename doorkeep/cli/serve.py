import click

from doorkeep.cli.service_options import ReadConfig, with_service_options
from doorkeep.launch.plan import Plan
from doorkeep.launch.serving import serve


@click.command("serve")
@with_service_options
def command(read_config: ReadConfig) -> None:
    """Serve the configured models until Ctrl+C or SIGTERM. SIGHUP reloads them.

    Flags override doorkeep.toml in the instance folder, which is optional.
    """
    serve(Plan(read_config))
