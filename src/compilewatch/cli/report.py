"""compilewatch report"""

from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project


def report(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's id.  [default: the latest]")] = None,
    output_format: Annotated[Literal["text", "markdown"], typer.Option("--format")] = "text",
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Report on a run."""
    from compilewatch.report.formats import render_report

    print(render_report(find_project(config, home).home, run, output_format), end="")
