"""compilewatch report"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import UsageError


def report(
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="A run's id.  [default: the latest]")] = None,
    output_format: Annotated[Literal["text", "markdown", "json", "junit"], typer.Option("--format")] = "text",
    output: Annotated[Path | None, typer.Option(metavar="PATH", help="Write it to this file.")] = None,
    fail_on: Annotated[
        Literal["regression", "open", "failure"] | None,
        typer.Option(help="Exit with 1 on a new regression, on any that is open, or on a case that did not pass."),
    ] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Report on a run, new regressions first."""
    from compilewatch.report.formats import render_report
    from compilewatch.store.database import reading
    from compilewatch.store.gates import is_met
    from compilewatch.store.runs import find_run

    place = find_project(config, home).home
    if output and (output.resolve() == place.database or output.resolve().is_relative_to(place.journals)):
        raise UsageError(f"{output} is where the results are kept. Write the report elsewhere.")
    with reading(place) as database:
        run_id = find_run(database, run)
    text = render_report(place, run_id, output_format)
    if output is None:
        print(text, end="")
    else:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"Cannot write {output}: {error.strerror}.") from error
    if fail_on and is_met(place, run_id, fail_on):
        raise typer.Exit(1)
