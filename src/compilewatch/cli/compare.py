"""compilewatch compare"""

from pathlib import Path
from typing import Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.commands import load_settings, plan_of, say_how_often
from compilewatch.cli.ending import check_output, exit_on_interrupt, report_and_exit
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError

_ENV = (
    "The environment to compare against: a torch version, a nightly's date, a wheel, an interpreter, an image, a git "
    "revision, or a dot for the config's environment and your working tree. For a program, `eager` is the head without "
    "the compiler."
)
_HEAD = "The environment to compare with the base.  [default for a command or --base eager: a dot]"
_PRECISION = "Measure until each compiled time is known to within this: 0.005 is half a percent."
_BUDGET = "For each case, start no further round after this long.  [default: the config's compare.budget, or 300]"


@options.with_flags_or_command
def compare(
    *,
    base: Annotated[str, options.option("--base", "ENV", _ENV)],
    head: Annotated[str | None, options.option("--head", "ENV", _HEAD)] = None,
    config_file: options.ConfigArgument = None,
    flags: options.Flags,
    precision: Annotated[float | None, options.option("--precision", "FRACTION", _PRECISION)] = None,
    budget: Annotated[float | None, options.option("--budget", "SECONDS", _BUDGET)] = None,
    fail_on: options.FailOn = None,
    output_format: options.Format = "text",
    output: options.Output = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Measure two environments in alternating rounds, and report what is worse in the head. It needs no history."""
    from compilewatch.experiments import requests
    from compilewatch.report.progress import Progress
    from compilewatch.service.launch import prefect_session

    project, progress = options.project_of(config_file, config, home), Progress()
    check_output(project.home, output)
    table = {key: value for key, value in {"precision": precision, "budget": budget}.items() if value is not None}
    flags |= {"track": flags["track"] or "compare", "compare": table}
    settings = load_settings(project, flags)
    if head is None and not flags["programs"] and base != "eager":
        raise UsageError("Give --head too. For the working tree, give --head .")
    # For a program, these stages mean its numbers and its counts.
    is_timed = not flags["stages"] or not {"load", "coverage", "accuracy"}.issuperset(flags["stages"])
    with exit_on_interrupt():
        plan = plan_of(project, settings, flags, progress)
        experiment = requests.comparison(project.home, plan, base, head or ".", Path.cwd(), progress)
    experiment.is_gate, experiment.times_programs = fail_on is not None, is_timed
    timing = f", and at least {2 * settings.compare.min_rounds} times to time it" if is_timed else ""
    say_how_often(experiment.plan, progress, f"twice, up to six times more if its numbers differ{timing}")
    try:
        with exit_on_interrupt(), prefect_session(project.home, progress, [experiment.base, experiment.head]):
            from compilewatch.flows.compare import compare

            compare(experiment)
    except typer.Exit:  # statuses and counts are known long before the times
        if all(project.home.journal(run.id).exists() for run in (experiment.base, experiment.head)):
            report_and_exit(project.home, experiment.id, output_format, output)
        raise
    report_and_exit(project.home, experiment.id, output_format, output, fail_on)
