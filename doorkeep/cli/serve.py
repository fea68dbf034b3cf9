import click

from doorkeep.cli.service_options import ReadConfig, with_service_options
from doorkeep.server.foreground import serve
from doorkeep.server.launch_spec import LaunchSpec


@click.command("serve")
@with_service_options
def command(read_config: ReadConfig) -> None:
    """Serve the configured models until Ctrl+C or SIGTERM. SIGHUP reloads them.

    Flags override doorkeep.toml in the instance folder, which is optional.
    """
    serve(LaunchSpec(read_config))
