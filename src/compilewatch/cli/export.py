"""`compilewatch export`: write results in other tools' formats."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project


def export(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run's id.  [default: the latest; for parquet, all runs]")
    ] = None,
    output_format: Annotated[
        Literal["csv", "json", "parquet"],
        typer.Option("--format", help="csv and json follow PyTorch's benchmark harness. parquet has a file per view."),
    ] = "csv",
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="The folder to write to.")] = Path("export"),
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Write results to files for other tools, and print their paths."""
    from compilewatch.progress_bar import working
    from compilewatch.report.export import export

    with working("Exporting"):
        paths = list(export(find_project(config, home).home, run, output_format, output))
    for path in paths:
        print(path)
