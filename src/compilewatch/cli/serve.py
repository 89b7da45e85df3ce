"""compilewatch serve"""

from typing import Annotated

import typer

from compilewatch.cli.ending import exit_on_interrupt
from compilewatch.cli.project import ConfigOption, HomeOption, find_project


def serve(
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="The address to listen on. Beyond loopback, set the password.  [default: service.host, or 127.0.0.1]",
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, metavar="PORT", help="The port to listen on.  [default: service.port, or 4200]"),
    ] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Run the nightly on its schedule, with Prefect's UI for starting and following runs."""
    from compilewatch.planning.config_file import load_config
    from compilewatch.report.progress import Progress
    from compilewatch.service.serve import running_service

    project, progress = find_project(config, home), Progress()
    settings = load_config(project.config_file, {})
    address = {"host": host or settings.service.host, "port": port or settings.service.port}
    settings = settings.model_copy(update={"service": settings.service.model_copy(update=address)})
    with exit_on_interrupt(), running_service(project, settings, progress) as service:
        from compilewatch.flows.deployments import DEPLOYMENTS
        from compilewatch.service.registration import serve_deployments

        serve_deployments(DEPLOYMENTS, service, project, settings, progress)
