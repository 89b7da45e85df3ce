"""`compilewatch import`: add a history that was measured elsewhere."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import UsageError
from compilewatch.contract.home import Home
from compilewatch.contract.workloads import Mode
from compilewatch.report.rows import printable

if TYPE_CHECKING:
    from compilewatch.contract.config import Config
    from compilewatch.store.exchange.collected import CollectedRows
    from compilewatch.store.exchange.rows import ImportOptions


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files to import.", show_default=False)],
    date: Annotated[
        str | None,
        typer.Option(help="When the harness ran.  [default: the date in a file's name, or its last change]"),
    ] = None,
    torch: Annotated[str | None, typer.Option(metavar="VERSION", help="The torch that was measured.")] = None,
    machine: Annotated[str | None, typer.Option(help="A name for the machine. Times are compared per machine.")] = None,
    device: Annotated[str | None, typer.Option(help="The device, where a file does not give it.")] = None,
    mode: Annotated[Mode | None, typer.Option(help="The mode, where a file does not give it.")] = None,
    dtype: Annotated[str | None, typer.Option(help="The dtype, where a file does not give it.")] = None,
    variant: Annotated[str | None, typer.Option(help="The variant, where a file has no such column.")] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark. It decides what 1,234 and 1.234 mean.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        typer.Option(help="The order of day, month and year. It decides what 03/02/26 means."),
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of times that have no offset.  [default: UTC]")
    ] = None,
    track: Annotated[str | None, typer.Option(help="The history that these runs join.")] = None,
    whole_suite: Annotated[
        bool, typer.Option("--whole-suite", help="The harness ran every model, so a missing row means a crash.")
    ] = False,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Add a history that was measured elsewhere.

    It reads a kit's results.jsonl, a CSV with the columns date,model,metric,value, and the CSV and JSON Lines files of
    PyTorch's benchmarks/dynamo harness. Values that were imported before are not added again.
    """
    from compilewatch.planning.config_file import load_config
    from compilewatch.progress_bar import working
    from compilewatch.report.bug_report import write_bug_reports
    from compilewatch.store.acceptance import watching_notes
    from compilewatch.store.exchange.dates import DateParser
    from compilewatch.store.exchange.rows import ImportOptions
    from compilewatch.store.exchange.times import parse_zone
    from compilewatch.store.publish import publish

    project = find_project(config, home)
    settings = load_config(project.config_file, {"track": track})
    zone = parse_zone(timezone) if timezone else None
    try:
        moment = DateParser([date], date_order, zone).read(date) if date else None
    except ValueError as error:
        raise UsageError(f"--date: {error}.") from error
    options = ImportOptions(moment, torch, machine, device, mode, dtype, variant, decimal, date_order, zone)
    with working("Importing"):
        added, are_kit_runs = _add_files(project.home, files, options, settings, track, whole_suite)
        with watching_notes(project.home, _say):
            publish(project.home)
        for run_id in added if are_kit_runs else ():
            write_bug_reports(project.home, run_id)
    _print_summary(added)


def _add_files(
    home: Home, files: list[Path], options: "ImportOptions", settings: "Config", track: str | None, whole_suite: bool
) -> tuple[dict[str, int], bool]:
    """Store what the files hold. Return how much each run has gained, and whether they are the results of kits."""
    from compilewatch.store.exchange.files import read_rows, read_texts
    from compilewatch.store.exchange.results_file import is_results_file
    from compilewatch.store.exchange.rows import ImportOptions

    texts = read_texts(files)
    if not (from_kits := [path for path, text in texts.items() if is_results_file(text)]):
        rows = read_rows(texts, options, _say)
        texts.clear()  # they may take hundreds of megabytes
        return _add_rows(home, rows, settings, whole_suite), False
    if len(from_kits) < len(texts):
        raise UsageError(f"{from_kits[0]} is a kit's results file, and others are not. Import the two kinds apart.")
    if options != ImportOptions() or whole_suite:
        _say("A kit's results say when, where and how they were measured, so only --track applies to them.")
    return _add_kit_runs(home, texts, track), True


def _add_rows(home: Home, rows: "CollectedRows", settings: "Config", whole_suite: bool) -> dict[str, int]:
    """Store a history's rows, and return how many each run has gained."""
    from compilewatch.report.wording import counted
    from compilewatch.store.exchange.merge import add_to_journal
    from compilewatch.store.exchange.missing_models import find_missing_models

    missing = find_missing_models(rows, home, settings.track)
    if whole_suite:
        rows.extend(missing)
    added = add_to_journal(home, rows, settings.track, settings.regressions)
    if not whole_suite and (models := sorted({row.facts.model for row in missing})):
        _say(
            f"No row for {counted(len(models), 'model')} of the import before, such as {models[0]}. "
            "If the harness ran them, they crashed: import again with --whole-suite to record that."
        )
    return added


def _add_kit_runs(home: Home, texts: dict[Path, str], track: str | None) -> dict[str, int]:
    """Store the results of kits, and return how many each run has gained."""
    from compilewatch.store.exchange.kit_results import add_kit_results
    from compilewatch.store.exchange.results_file import read_results

    return add_kit_results(home, [read_results(path, text) for path, text in texts.items()], track, _say)


def _print_summary(added: dict[str, int]) -> None:
    from compilewatch.report.wording import counted

    if added:
        print(f"Imported {counted(sum(added.values()), 'row')} into {counted(len(added), 'run')}, up to {max(added)}.")
    else:
        print("Nothing to add: all of it was imported before.")


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
