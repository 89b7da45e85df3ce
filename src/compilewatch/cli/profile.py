"""compilewatch profile"""

from pathlib import Path
from typing import Annotated

from compilewatch.cli import options
from compilewatch.cli.commands import load_settings, plan_of, say_how_often
from compilewatch.cli.ending import check_output, exit_on_interrupt, report_and_exit
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError

_TRACK = "profile"  # so that it does not add to the nightly's history


@options.with_flags_or_command
def profile(
    *,
    config_file: options.ConfigArgument = None,
    flags: options.Flags,
    base: Annotated[
        str | None, options.option("--base", "ENV", "The environment to compare against, as for `compare`.")
    ] = None,
    head: Annotated[
        str | None, options.option("--head", "ENV", "The environment to compare with the base, line by line.")
    ] = None,
    fail_on: options.FailOn = None,
    output_format: options.Format = "text",
    output: options.Output = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Show the time of each source line, eager and compiled, or in two environments."""
    from compilewatch.contract.stages import PROFILE
    from compilewatch.execution.run import Run
    from compilewatch.experiments import requests
    from compilewatch.report.progress import Progress
    from compilewatch.service.launch import prefect_session

    if (base is None) != (head is None):
        raise UsageError("Give both --base and --head, or neither. For the working tree, give --head .")
    if base == "eager":
        raise UsageError("A profile always has the eager times too. Leave out --base and --head.")
    project, progress = options.project_of(config_file, config, home), Progress()
    check_output(project.home, output)
    stages = [*(flags["stages"] or ["coverage", "performance"]), PROFILE]
    flags |= {"stages": stages, "track": flags["track"] or _TRACK}
    settings = load_settings(project, flags)
    with exit_on_interrupt():
        plan = plan_of(project, settings, flags, progress)
        say_how_often(plan, progress, "three times" + (" on each side, and more to time it" if base else ""))
        if base and head:
            experiment = requests.comparison(project.home, plan, base, head, Path.cwd(), progress)
            runs = [experiment.base, experiment.head]
        else:
            runs = [Run.new(project.home, plan, progress)]
        with prefect_session(project.home, progress, runs):
            from compilewatch.flows.compare import compare
            from compilewatch.flows.pipeline import pipeline

            if base:
                compare(experiment)
            else:
                pipeline(runs[0])
    report_and_exit(project.home, runs[0].id, output_format, output, fail_on)
