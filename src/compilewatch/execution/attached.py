"""Run a program for `compilewatch watch`, attached to this process's own input, output and signals."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from compilewatch.contract.home import Home
from compilewatch.contract.plan import Plan
from compilewatch.contract.programs import ProgramSettings
from compilewatch.contract.stages import WATCH
from compilewatch.execution.run_journal import RunJournal
from compilewatch.report.progress import Progress
from compilewatch.runners import owner
from compilewatch.runners.cache import stage_code_folder
from compilewatch.runners.local import LocalRunner
from compilewatch.watching.launch import ProgramEnd, run_program
from compilewatch.watching.outcome import attached_result, log_folder

_SECONDS_FOR_LAST_OUTPUT = 5


def watch_here(home: Home, plan: Plan, environment: Mapping[str, str], progress: Progress) -> tuple[str, ProgramEnd]:
    """Run the plan's one program as a child of this process, and return the id of its run.

    There is no environment stage and no flow, which would each delay the start by many seconds. The program's own
    interpreter describes the environment.
    """
    [case] = plan.cases.values()
    program = ProgramSettings.of(case)
    journal, python = RunJournal.new(home, plan.model_copy(update={"stages": {WATCH: [case.id]}}), "local"), None
    with contextlib.ExitStack() as stack:
        if plan.config.torch or plan.config.python or plan.config.packages:
            runner = stack.enter_context(contextlib.closing(LocalRunner(plan, progress.say)))
            runner.prepare()
            python = runner.python
        package = stage_code_folder() / "compilewatch"
        stack.enter_context(journal.in_progress())
        folder = log_folder(home.artifacts(journal.run_id), case.id)
        end = run_program(program, plan.config.watch, folder, package, environment, python)
        journal.add_results([attached_result(home, journal.run_id, case.id)])
    return journal.run_id, end


@contextlib.contextmanager
def connected_streams() -> Iterator[Path]:
    """Yield a folder of named pipes, through which a program in a container uses this process's standard streams."""
    (folder := owner.scratch_folder() / "streams").mkdir()

    def copy_input() -> None:
        with contextlib.suppress(OSError), (folder / "stdin").open("wb", buffering=0) as pipe:
            while chunk := os.read(0, 1 << 16):
                pipe.write(chunk)

    def copy_output(name: str) -> None:
        stream = os.fdopen(getattr(sys, name).fileno(), "wb", buffering=0, closefd=False)
        with contextlib.suppress(OSError), (folder / name).open("rb", buffering=0) as pipe:
            shutil.copyfileobj(pipe, stream)

    for name in ("stdin", "stdout", "stderr"):
        os.mkfifo(folder / name)
    outputs = [threading.Thread(target=copy_output, args=[name], daemon=True) for name in ("stdout", "stderr")]
    for thread in (threading.Thread(target=copy_input, daemon=True), *outputs):
        thread.start()
    yield folder
    for thread in outputs:
        thread.join(_SECONDS_FOR_LAST_OUTPUT)
