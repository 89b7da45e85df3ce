"""compilewatch watch"""

import contextlib
import os
import shutil
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.ending import check_output, exit_on_interrupt, report_and_exit
from compilewatch.cli.options import option
from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import InfrastructureError, UsageError

if TYPE_CHECKING:
    from compilewatch.contract.home import Home
    from compilewatch.contract.plan import Plan
    from compilewatch.report.progress import Progress
    from compilewatch.watching.launch import ProgramEnd

CONTEXT_SETTINGS = {"allow_interspersed_args": False}  # even without `--`, the program's flags are its own
_SHELL_SIGNAL_OFFSET = 128
_Check = Annotated[bool | None, typer.Option("--check/--no-check", help="Compare calls with eager.  [default: check]")]


@options.with_environment_flags
def watch(
    *,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The command that starts your program.")
    ],
    name: options.ProgramName = None,
    targets: Annotated[
        list[str] | None,
        option("--compile", "TARGET", "Also compile and check the calls of this package, module, class or function."),
    ] = None,
    check: _Check = None,
    max_calls: options.MaxCalls = None,
    max_seconds: Annotated[
        float | None, option("--max-seconds", "SECONDS", "Stop the program after this many seconds.")
    ] = None,
    flags: options.Flags,
    output_format: options.Format = "text",
    output: options.Output = None,
    fail_on: options.FailOn = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Run your own program, unmodified, and check its compiled calls against eager.

    The report goes to standard error or to --output, and the exit status is the program's. --torch and --python decide
    what `python` and `torchrun` in the command mean. With --runner docker, the program runs in a container that can
    write in the working folder.
    """
    environment = dict(os.environ)  # before anything of ours is added to it
    from compilewatch.execution.attached import watch_here
    from compilewatch.execution.plans import plan_for
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.programs import default_name, for_one_command, track_for_one_command, without_specs
    from compilewatch.report.formats import write_html_report
    from compilewatch.report.progress import Progress

    project, progress = find_project(config, home), Progress()
    check_output(project.home, output)
    seconds = flags["timeout"] if max_seconds is None else max_seconds
    program = {"command": command, "max_calls": max_calls, "max_seconds": seconds, "compile": targets or []}
    if targets and check is False:
        raise UsageError("--compile does nothing but check, so it cannot go with --no-check.")
    name = "-".join([default_name(command), *(targets or [])]) if name is None else name
    track = flags["track"] or track_for_one_command(load_config(project.config_file, flags), name, check)
    overrides = {**flags, "programs": {name: program}, "track": track}
    settings = for_one_command(load_config(project.config_file, overrides), flags, check)
    plan = without_specs(plan_for(project, settings, progress))
    if settings.runner == "docker":
        run_id, end = _watch_in_container(project.home, plan, progress)
    elif settings.torch or settings.python or shutil.which(command[0]):
        run_id, end = watch_here(project.home, plan, environment, progress)
        write_html_report(project.home, run_id, progress)
    else:
        raise UsageError(f"There is no program {command[0]!r} that can be run. Put the whole command after `--`.")
    exit_code = 0 if end is None or end.limit_reached else end.exit_code
    with contextlib.redirect_stdout(sys.stderr):
        print()
        report_and_exit(project.home, run_id, output_format, output, None if exit_code else fail_on)
    if end is None:
        raise InfrastructureError("The program did not run to its end.")
    raise typer.Exit(exit_code if exit_code >= 0 else _SHELL_SIGNAL_OFFSET - exit_code)


def _watch_in_container(home: "Home", plan: "Plan", progress: "Progress") -> tuple[str, "ProgramEnd | None"]:
    from compilewatch.execution.attached import connected_streams
    from compilewatch.execution.run import Run
    from compilewatch.service.launch import prefect_session
    from compilewatch.watching.outcome import log_folder, read_end

    run = Run.new(home, plan, progress)
    with exit_on_interrupt(), connected_streams() as run.streams, prefect_session(home, progress, [run]):
        from compilewatch.flows.pipeline import pipeline

        pipeline(run)
    return run.id, read_end(log_folder(home.artifacts(run.id), *plan.cases))
