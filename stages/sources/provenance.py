"""Find which source files a model comes from."""

from pathlib import Path

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.subjects.user_code import import_context


def generated_folders(job: Job) -> tuple[str, ...]:
    """Return the folders of the compiler's own code. They may be inside the user's project."""
    return f"{job.scratch}/", f"{job.toolchain}/"


def is_users(file: str, job: Job) -> bool:
    return origin_of_file(file) is Origin.USER and not file.startswith(generated_folders(job))


def project_modules(files: dict[str, str], case: Case, job: Job) -> dict[str, str]:
    """Return those of the `module_files` that belong to the user's project."""
    model_folders = import_context(Path(case.source.target))[0] if case.source.kind == "file" else []
    included = tuple(f"{folder}/" for folder in (*job.import_paths, *model_folders))
    return {name: file for name, file in files.items() if file.startswith(included) and is_users(file, job)}
