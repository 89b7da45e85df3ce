"""compilewatch tune"""

from typing import Annotated

from compilewatch.cli import options
from compilewatch.cli.commands import load_settings, plan_of, say_how_often
from compilewatch.cli.ending import check_output, exit_on_interrupt, report_and_exit
from compilewatch.cli.project import ConfigOption, HomeOption

_TRACK = "tune"  # so that it does not add to the nightly's history
_BUDGET = "About how long to search, for each case.  [default: the config's tune.budget, or 600]"


@options.with_flags_or_command
def tune(
    *,
    config_file: options.ConfigArgument = None,
    flags: options.Flags,
    budget: Annotated[float | None, options.option("--budget", "SECONDS", _BUDGET)] = None,
    fail_on: options.FailOn = None,
    output_format: options.Format = "text",
    output: options.Output = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Find the fastest way to compile a model or a program that still gives the right numbers."""
    from compilewatch.execution.run import Run
    from compilewatch.report.progress import Progress
    from compilewatch.service.launch import prefect_session

    project, progress = options.project_of(config_file, config, home), Progress()
    check_output(project.home, output)
    flags |= {"stages": [*(flags["stages"] or []), "tune"], "track": flags["track"] or _TRACK}
    flags["tune"] = None if budget is None else {"budget": budget}
    plan = plan_of(project, load_settings(project, flags), flags, progress)
    say_how_often(plan, progress, "once for each candidate, and a few times more")
    run = Run.new(project.home, plan, progress)
    with exit_on_interrupt(), prefect_session(project.home, progress, [run]):
        from compilewatch.flows.pipeline import pipeline

        pipeline(run)
    report_and_exit(project.home, run.id, output_format, output, fail_on)
