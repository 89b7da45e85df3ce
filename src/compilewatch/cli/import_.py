"""compilewatch import"""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import UsageError


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", show_default=False)],
    date: Annotated[
        str | None, typer.Option(help="When the harness ran.  [default: the day its files were last written]")
    ] = None,
    torch: Annotated[str | None, typer.Option(metavar="VERSION", help="The torch that was measured.")] = None,
    machine: Annotated[str | None, typer.Option(help="Any name. Times are compared only within a machine.")] = None,
    device: Annotated[str | None, typer.Option(help="For rows that name none.")] = None,
    mode: Annotated[Literal["inference", "training"] | None, typer.Option(help="For files that name none.")] = None,
    dtype: Annotated[str | None, typer.Option(help="For files that name none.")] = None,
    track: Annotated[str | None, typer.Option(help="The history that these runs join.")] = None,
    whole_suite: Annotated[
        bool, typer.Option("--whole-suite", help="The harness ran every model, so one that lost its row has crashed.")
    ] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Add a history from elsewhere: a CSV of date,model,metric,value, or the CSV and JSON Lines of PyTorch's
    benchmarks/dynamo harness. What is already there is not added again."""
    from compilewatch.planning.config_file import load_config
    from compilewatch.report.rows import printable
    from compilewatch.report.wording import counted
    from compilewatch.store.exchange.absent import absent_from
    from compilewatch.store.exchange.dates import Dates
    from compilewatch.store.exchange.entry import Given
    from compilewatch.store.exchange.files import read_files
    from compilewatch.store.exchange.merge import merge
    from compilewatch.store.publish import publish

    project = find_project(config, home)
    settings = load_config(project.config_file, {"track": track})
    try:
        moment = Dates([date]).read(date) if date else None
    except ValueError as error:
        raise UsageError(f"--date: {error}.") from error
    entries = read_files(files, Given(moment, torch, machine, device, mode, dtype), _say)
    absent = absent_from(entries, project.home, settings.track)
    added = merge(project.home, entries + absent if whole_suite else entries, settings.track, settings.regressions)
    if not whole_suite and (models := sorted({entry.case.model for entry in absent})):
        _say(
            f"No row for {counted(len(models), 'model')} of the import before, such as {printable(models[0])}. "
            "If the harness ran them, they crashed: import again with --whole-suite to record that."
        )
    publish(project.home)
    if added:
        print(f"Imported {counted(sum(added.values()), 'row')} into {counted(len(added), 'run')}, up to {max(added)}.")
    else:
        print("Nothing to add: all of it was imported before.")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
