"""compilewatch export"""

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
        typer.Option("--format", help="csv and json are those of PyTorch's harness. parquet is a file a view."),
    ] = "csv",
    output: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the files go.")] = Path("export"),
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Write results to files for other tools, and print their paths."""
    from compilewatch.report.export import export

    for path in export(find_project(config, home).home, run, output_format, output):
        print(path)
