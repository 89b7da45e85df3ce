"""Hand a job to a stage's process. A program's command may hold secrets, so it travels in a variable, not on disk."""

import json
import os
from pathlib import Path

from compilewatch.contract.job import Job
from compilewatch.contract.programs import commands_of, with_command
from compilewatch.engine.secrets.masking import Secrets

_COMMANDS = "COMPILEWATCH_COMMANDS"  # JSON, by case id


def write_job(job: Job, file: Path) -> None:
    """Write the job with its secrets masked. The process that reads it needs `job_variables` too."""
    commands = [*commands_of(job.cases).values(), *(each.command for each in job.config.programs.values())]
    file.write_text(Secrets(commands).mask_record(job).model_dump_json(), encoding="utf-8")


def job_variables(job: Job) -> dict[str, str]:
    """Return the variables that hold the job's commands.

    A secret of this environment that is in a command gets a variable too, so that the stage knows to mask it.
    """
    if not (commands := commands_of(job.cases)):
        return {}
    words = [word for command in commands.values() for word in command]
    used = [value for value in Secrets().values if any(value in word for word in words)]
    secrets = {f"COMPILEWATCH_SECRET_{number}": value for number, value in enumerate(used)}
    return {_COMMANDS: json.dumps(commands), **secrets}


def read_job(file: Path) -> Job:
    job, commands = Job.model_validate_json(file.read_bytes()), json.loads(os.environ.pop(_COMMANDS, "{}"))
    cases = [with_command(case, commands[case.id]) if case.id in commands else case for case in job.cases]
    return job.model_copy(update={"cases": cases})
