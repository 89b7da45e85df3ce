"""compilewatch run"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from compilewatch.cli import options
from compilewatch.cli.commands import load_settings, plan_of
from compilewatch.cli.ending import exit_on_interrupt, report_and_exit
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import ResumableError


@options.with_flags_or_command
def run(
    *,
    config_file: options.ConfigArgument = None,
    flags: options.Flags,
    resume: Annotated[
        str | None,
        options.option("--resume", "RUN", "Finish an interrupted run, with the settings that it started with."),
    ] = None,
    incremental: Annotated[
        bool, typer.Option("--incremental", help="Reuse the results of unchanged models, as a nightly does.")
    ] = False,
    fail_on: options.FailOn = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Measure models, store the results and print a report.

    --model, --suite, --stage, --mode, --dtype and --variant can be repeated.
    """
    from compilewatch.execution.run import Run
    from compilewatch.execution.run_journal import RunJournal
    from compilewatch.planning import derived
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.programs import track_for_one_command
    from compilewatch.report.progress import Progress
    from compilewatch.runners.choice import choose_runner
    from compilewatch.service.launch import prefect_session

    project, progress = options.project_of(config_file, config, home), Progress()
    if flags["programs"] and not flags["track"]:
        [name] = flags["programs"]
        flags["track"] = track_for_one_command(load_config(project.config_file, {}), name, check=None)
    settings = load_settings(project, flags)
    if resume:
        journal = RunJournal.for_resuming(project.home, resume, settings, [key for key in flags if flags[key]])
        on_workers = journal.plan.hardware is not None
        runs = [] if on_workers else [Run(journal, choose_runner(journal.plan, journal.runner, progress.say), progress)]
    else:
        plan = derived.incremental(plan_of(project, settings, flags, progress), incremental)
        runs = [Run.new(project.home, plan, progress)]
        journal = runs[0].journal
    resume_hint = f"To finish: compilewatch run --resume {journal.run_id}"
    with (
        exit_on_interrupt(resume_hint),
        _with_hint(resume_hint, project.home.journal(journal.run_id)),
        prefect_session(project.home, progress, runs),
    ):
        if runs:
            from compilewatch.flows.pipeline import pipeline

            pipeline(runs[0])
        else:
            from compilewatch.flows.shard import resume_on_workers
            from compilewatch.workers.sharded_run import ShardedRun

            resume_on_workers(ShardedRun(project, settings, [journal], progress))
    report_and_exit(project.home, journal.run_id, fail_on=fail_on)


@contextlib.contextmanager
def _with_hint(resume_hint: str, journal_file: Path) -> Iterator[None]:
    """After a fault of the disk or the engine, say how to finish the run, if it got as far as being stored."""
    try:
        yield
    except ResumableError as error:
        if journal_file.exists() and journal_file.stat().st_size:
            raise ResumableError(f"{error}\nThe finished cases are kept. {resume_hint}") from error
        raise
