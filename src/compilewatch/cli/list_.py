"""compilewatch list"""

from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project


def list_(
    suite: Annotated[str | None, typer.Argument(metavar="[SUITE]", help="Only this suite's entries.")] = None,
    output_format: Annotated[Literal["table", "csv", "json"], typer.Option("--format")] = "table",
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """List the suites' entries, and the stages, modes, types and variants to choose from."""
    from compilewatch.planning.choices import COLUMNS, choices
    from compilewatch.planning.config_file import load_config
    from compilewatch.report.rows import FORMATS

    settings = load_config(find_project(config, home).config_file, {})
    print(FORMATS[output_format](COLUMNS, choices(settings, suite)), end="")
