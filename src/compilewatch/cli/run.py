"""compilewatch run"""

from functools import partial
from typing import Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.ending import hand_over, stoppable
from compilewatch.cli.project import ConfigOption, HomeOption


def run(
    context: typer.Context,
    config_file: options.ConfigArgument = None,
    models: options.Models = None,
    suites: options.Suites = None,
    stages: options.Stages = None,
    include: options.Include = None,
    runner: options.Runner = None,
    torch: options.Torch = None,
    python: options.Python = None,
    base_image: options.BaseImage = None,
    device: options.Device = None,
    modes: options.Modes = None,
    dtypes: options.DTypes = None,
    variants: options.Variants = None,
    track: options.Track = None,
    timeout: options.Timeout = None,
    resume: Annotated[str | None, options.option("--resume", "RUN", "Finish a run, with its own plan.")] = None,
    fail_on: options.FailOn = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Measure models, store the results and print a report. --model, --suite, --stage, --mode, --dtype and
    --variant can be repeated."""
    from compilewatch.flows.launch import launch_run, resume_run
    from compilewatch.flows.ledger import Ledger
    from compilewatch.flows.run import Run
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.plan import make_plan
    from compilewatch.report.progress import Progress

    project, flags = options.project_of(config_file, config, home), options.flags_in(context)
    settings = load_config(project.config_file, flags)
    if resume:
        ledger = Ledger.resumed(project.home, resume, settings, [key for key, value in flags.items() if value])
        start = partial(resume_run, project, settings, ledger, Progress())
    else:
        new = Run.new(project.home, make_plan(settings, project.folder), Progress())
        ledger, start = new.ledger, partial(launch_run, new)
    with stoppable(f"To finish: compilewatch run --resume {ledger.run_id}"):
        start()
    hand_over(project.home, ledger.run_id, fail_on=fail_on)
