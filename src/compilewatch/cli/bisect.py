"""compilewatch bisect"""

from pathlib import Path
from typing import Annotated

from compilewatch.cli import options
from compilewatch.cli.commands import load_settings, plan_of, say_how_often
from compilewatch.cli.ending import check_output, exit_on_interrupt, report_and_exit
from compilewatch.cli.options import option
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError

_BETWEEN = (
    "An environment to try. Give them in order, from good to bad.  "
    "[default: the releases, nightlies or commits between the ends]"
)
_METRIC = (
    "What to follow: status, graph_breaks, compiled_ms and so on.  "
    "[default: the first that is worse at the bad end, or else the first that differs]"
)


@options.with_flags_or_command
def bisect(
    *,
    config_file: options.ConfigArgument = None,
    good: Annotated[
        str | None, option("--good", "ENV", "An environment from before the change, as for `compare`.")
    ] = None,
    bad: Annotated[str | None, option("--bad", "ENV", "An environment from after the change.")] = None,
    between: Annotated[list[str] | None, option("--between", "ENV", _BETWEEN)] = None,
    metric: Annotated[str | None, option("--metric", "NAME", _METRIC)] = None,
    regression: Annotated[
        str | None, option("--regression", "ID", "Take the model and both ends from this regression.")
    ] = None,
    flags: options.Flags,
    fail_on: options.FailOn = None,
    output_format: options.Format = "text",
    output: options.Output = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Find the first version in which a model's status, count or time changed."""
    from compilewatch.experiments import from_regression, requests
    from compilewatch.report.progress import Progress
    from compilewatch.service.launch import prefect_session

    project, progress = options.project_of(config_file, config, home), Progress()
    check_output(project.home, output)
    has_flags = any(flags.values())
    flags |= {"track": flags["track"] or "bisect"}
    settings = load_settings(project, flags)
    with exit_on_interrupt():
        if regression and not any([good, bad, between, metric, has_flags]):
            found = from_regression.find_regression(project.home, regression)
            search = from_regression.bisection_of(project.home, found, settings, progress)
        elif good and bad and not regression:
            plan, names = plan_of(project, settings, flags, progress), [good, *(between or []), bad]
            say_how_often(plan, progress, "at least once in each version that is tried")
            search = requests.bisection(project.home, plan, names, metric, Path.cwd(), progress)
        else:
            raise UsageError("Give --good and --bad, or --regression by itself.")
        with prefect_session(project.home, progress, [search.ends.base, search.ends.head]):
            from compilewatch.flows.bisect import bisect

            bisect(search)
    report_and_exit(project.home, search.ends.id, output_format, output, fail_on)
