"""compilewatch compare"""

from pathlib import Path
from typing import Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.ending import check_output, hand_over, stoppable
from compilewatch.cli.project import ConfigOption, HomeOption

_ENV = "A torch version, a nightly's date, a wheel, an interpreter, an image, a git revision, or . for what you have."


def compare(
    context: typer.Context,
    base: Annotated[str, options.option("--base", "ENV", _ENV)],
    head: Annotated[str, options.option("--head", "ENV", "What to hold against it.")],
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
    fail_on: options.FailOn = None,
    output_format: options.Format = "text",
    output: options.Output = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Measure two environments in alternating rounds, and report what is worse in the head. It needs no history."""
    from compilewatch.flows.experiments import requests
    from compilewatch.flows.launch import launch
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.plan import make_plan
    from compilewatch.report.progress import Progress

    project, progress = options.project_of(config_file, config, home), Progress()
    check_output(project.home, output)
    settings = load_config(project.config_file, {**options.flags_in(context), "track": track or "compare"})
    with stoppable():
        both = requests.comparison(project.home, make_plan(settings, project.folder), base, head, Path.cwd(), progress)
        launch(project.home, progress, "compare", both.carry_out, [both.base, both.head])
    hand_over(project.home, both.id, output_format, output, fail_on)
