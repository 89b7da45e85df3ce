"""compilewatch run"""

import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from compilewatch.cli.project import ConfigOption, HomeOption, find_project
from compilewatch.contract.errors import UsageError

_INTERRUPTED = 130


def _option(flag: str, metavar: str, text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(flag, metavar=metavar, help=text, show_default=False)
    return option


def run(
    config_file: Annotated[Path | None, typer.Argument(metavar="[CONFIG]", help="The same as --config.")] = None,
    models: Annotated[
        list[str] | None,
        _option(
            "--model",
            "SPEC",
            "A suite's entry, FILE.py, package.module:function, hf:ID, timm:NAME, torchvision:NAME or torchbench:NAME.",
        ),
    ] = None,
    suites: Annotated[list[str] | None, _option("--suite", "NAME", "See `list`.  [default: smoke]")] = None,
    stages: Annotated[list[str] | None, _option("--stage", "NAME", "Only this stage, and those it needs.")] = None,
    include: Annotated[list[str] | None, _option("--include", "PATTERN", "Only the cases so named.")] = None,
    runner: Annotated[str | None, _option("--runner", "auto|docker|local", "Where stages run.")] = None,
    torch: Annotated[
        str | None, _option("--torch", "VERSION", "A version, latest, nightly or a wheel.  [default: the installed]")
    ] = None,
    python: Annotated[Path | None, _option("--python", "PATH", "Run locally, with this interpreter's torch.")] = None,
    base_image: Annotated[str | None, _option("--base-image", "IMAGE", "What containers are built on.")] = None,
    device: Annotated[str | None, _option("--device", "auto|cpu|cuda", "auto takes a GPU if there is one.")] = None,
    modes: Annotated[list[str] | None, _option("--mode", "inference|training", "[default: inference]")] = None,
    dtypes: Annotated[
        list[str] | None, _option("--dtype", "NAME", "float32, bfloat16, float16 or autocast.  [default: as built]")
    ] = None,
    variants: Annotated[list[str] | None, _option("--variant", "NAME", "A way to compile. See `list`.")] = None,
    track: Annotated[str | None, _option("--track", "NAME", "The history that this run joins.")] = None,
    timeout: Annotated[float | None, _option("--timeout", "SECONDS", "For each case in each stage.")] = None,
    resume: Annotated[str | None, _option("--resume", "RUN", "Finish a run, with its own plan.")] = None,
    fail_on: Annotated[
        Literal["regression", "failure"] | None, typer.Option("--fail-on", help="Exit with 1 if there is one.")
    ] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Measure models, store the results and print a report. --model, --suite, --stage, --mode, --dtype and
    --variant can be repeated."""
    from compilewatch.flows.launch import launch
    from compilewatch.flows.ledger import Ledger
    from compilewatch.flows.run import Run
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.plan import make_plan
    from compilewatch.report.formats import render_report
    from compilewatch.report.progress import Progress
    from compilewatch.runners.choice import choose_runner
    from compilewatch.store.gates import is_met

    if config_file and config and config_file != config:
        raise UsageError(f"Two config files are given, {config_file} and {config}. Leave one out.")
    project, progress = find_project(config_file or config, home), Progress()
    flags = {
        "models": models,
        "suites": suites,
        "stages": stages,
        "modes": modes,
        "dtypes": dtypes,
        "variants": variants,
        "runner": runner,
        "torch": torch,
        "python": python,
        "base_image": base_image,
        "device": device,
        "track": track,
        "timeout": timeout,
        "include": include,
    }
    settings = load_config(project.config_file, flags)
    if resume:
        ledger = Ledger.resumed(project.home, resume, settings, [key for key, value in flags.items() if value])
        chosen = choose_runner(ledger.plan, ledger.runner, progress.say)
    else:
        plan = make_plan(settings, project.folder)
        chosen = choose_runner(plan, settings.runner, progress.say)
        ledger = Ledger.new(project.home, plan, chosen.name)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        launch(Run(ledger, chosen, progress))
    except BaseException as error:
        if isinstance(error, Exception):
            raise
        progress.say(f"Stopped. To finish: compilewatch run --resume {ledger.run_id}")
        raise typer.Exit(_INTERRUPTED) from None
    print(render_report(project.home, ledger.run_id, "text"), end="")
    if fail_on and is_met(project.home, ledger.run_id, fail_on):
        raise typer.Exit(1)
