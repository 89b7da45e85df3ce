"""compilewatch diagnose"""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.arguments import split_arguments
from compilewatch.cli.commands import load_settings, plan_of
from compilewatch.cli.ending import exit_on_interrupt, report_and_exit
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError

if TYPE_CHECKING:
    from compilewatch.contract.home import Home
    from compilewatch.contract.plan import Plan
    from compilewatch.report.progress import Progress

_LATEST = "latest"
_TRACK = "diagnose"  # so that a diagnosis does not add to the nightly's history
_WHAT = "A run's id or `latest`, or else a config and models as for `run`.  [default: the latest run, if there is one]"


@options.with_flags_or_command
def diagnose(
    *,
    words: Annotated[list[str] | None, typer.Argument(metavar="RUN|CONFIG|SPEC", help=_WHAT)] = None,
    flags: options.Flags,
    fail_on: options.FailOn = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Find the line at which compiled code goes wrong, with a minimal script and a checked workaround."""
    environment = dict(os.environ)  # before anything of ours is added to it
    from compilewatch.experiments import diagnosis_plans
    from compilewatch.planning.config_file import load_config
    from compilewatch.report.progress import Progress
    from compilewatch.report.rows import printable
    from compilewatch.store.database import has_results

    words, track, progress = words or [], flags.pop("track") or _TRACK, Progress()
    if flags["stages"]:
        raise UsageError("diagnose always runs load, accuracy and diagnose. Leave out --stage, or use `run`.")
    run_id = next((word for word in words if _is_run(word, after_model=bool(flags["models"]))), None)
    config_file, flags["models"] = split_arguments([each for each in words if each != run_id], flags["models"] or [])
    project = options.project_of(config_file, config, home)
    has_flags = any(value not in (None, []) for value in flags.values())
    if run_id and has_flags:
        raise UsageError(
            f"{run_id!r} is taken as a run, which is diagnosed with its own models and environment. Give it without "
            "flags, or give the models with --model."
        )
    flags |= {"track": track}
    settings = load_settings(project, flags)
    if flags["programs"]:
        watching = plan_of(project, settings, flags, progress)
        run_id, settings = (
            _watch(project.home, watching, environment, progress),
            load_config(project.config_file, {"track": track}),
        )
    if run_id or (has_results(project.home) and not (has_flags or config_file or config)):
        run = diagnosis_plans.earlier_run(project.home, None if run_id == _LATEST else run_id)
        plans, left_out = diagnosis_plans.plans_of_failures(run, settings, progress), diagnosis_plans.undiagnosable(run)
        for line in left_out:
            print(printable(line))
        if not (plans or left_out):
            print(
                f"The run {run.run_id} has nothing to diagnose: no model had a mismatch, an error or a crash in "
                "compiled code, and no watched call is saved. To check models now, give --model or a config."
            )
        if not plans:
            raise typer.Exit(1 if left_out and fail_on == "failure" else 0)
        progress.say(f"Diagnosing what failed in the run {run.run_id}.")
    else:
        plans = [diagnosis_plans.plan_of_models(project, settings, progress)]
    first, *others = _run_all(project.home, plans, progress)
    report_and_exit(project.home, first, fail_on=fail_on, others=others)


def _is_run(word: str, *, after_model: bool) -> bool:
    """After --model, a word that is no file can also be a further model, such as resnet18."""
    if Path(word).exists() or word.lower().endswith((".py", ".toml")) or "/" in word:
        return False
    return word == _LATEST or word[:8].isdigit() or not after_model


def _watch(home: "Home", plan: "Plan", environment: dict[str, str], progress: "Progress") -> str:
    """Watch a program, say how that ended, and return the id of the run."""
    from compilewatch.execution.attached import watch_here
    from compilewatch.report.formats import render_verdict

    is_here = plan.config.runner == "local"
    run_id = watch_here(home, plan, environment, progress)[0] if is_here else _run_all(home, [plan], progress)[0]
    progress.say(render_verdict(home, run_id))
    return run_id


def _run_all(home: "Home", plans: list["Plan"], progress: "Progress") -> list[str]:
    from compilewatch.execution.run import Run
    from compilewatch.service.launch import prefect_session

    runs = [Run.new(home, plan, progress) for plan in plans]
    with (
        exit_on_interrupt("To see what it has found so far: compilewatch report"),
        prefect_session(home, progress, runs[:1]),
    ):
        from compilewatch.flows.pipeline import pipeline

        for run in runs:
            pipeline(run)
    return [run.id for run in runs]
