"""`compilewatch kit`: write a run as a folder that needs only Python and torch."""

import os
import platform
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from compilewatch.cli import options
from compilewatch.cli.project import ConfigOption, HomeOption
from compilewatch.contract.errors import UsageError
from compilewatch.report.rows import printable


@options.with_flags
def kit(
    *,
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="The folder to write. It must be new or empty.", show_default=False)
    ],
    config_file: options.ConfigArgument = None,
    flags: options.Flags,
    python_version: Annotated[
        str | None, options.option("--python-version", "X.Y", "The other machine's Python.  [default: this machine's]")
    ] = None,
    architecture: Annotated[
        Literal["x86_64", "aarch64"] | None,
        typer.Option(help="The other machine's processor.  [default: this machine's]"),
    ] = None,
    files: Annotated[
        list[Path] | None, options.option("--file", "PATH", "A further file or folder that the models need.")
    ] = None,
    without: Annotated[
        list[str] | None, options.option("--without", "PACKAGE", "Leave out a package that the other machine has.")
    ] = None,
    config: ConfigOption = None,
    home: HomeOption = None,
) -> None:
    """Write a run as a folder, for a machine that has only Python and torch.

    Start it there with `python run.py`, and give its results.jsonl to `compilewatch import`. Here --torch says which
    torch that machine has, and --device auto is decided on that machine.
    """
    from compilewatch.kit.manifest import KitFolder
    from compilewatch.kit.packing.plans import plans_for_kit
    from compilewatch.kit.packing.wheels import Target
    from compilewatch.kit.packing.write import size_in_bytes, write_kit
    from compilewatch.planning.config_file import load_config
    from compilewatch.report.progress import Progress
    from compilewatch.report.wording import counted
    from compilewatch.runners.interpreter import HOST_PYTHON, package_versions

    project, progress = options.project_of(config_file, config, home), Progress()
    settings = load_config(project.config_file, flags)
    if flags["runner"] == "docker" or flags["base_image"]:
        progress.say("A kit starts no container: it runs in the Python that starts it, which may be in one of yours.")
    if settings.python:  # it stands for the other machine's, and need not have pydantic
        versions = package_versions(settings.python)[1]
        python_version = python_version or versions["python"]
        settings = settings.model_copy(update={"python": None, "torch": settings.torch or versions.get("torch")})
    if odd := [name for name in without or [] if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?", name, re.ASCII)]:
        raise UsageError(f"--without cannot be {odd[0]!r}. Give a package's name, such as numpy.")
    python = _minor_version(python_version or HOST_PYTHON)
    target = Target(python, architecture or platform.machine(), tuple(without or []))
    plans, written = plans_for_kit(project, settings, progress.say), KitFolder(folder.absolute())
    found = write_kit(written, plans, target, files or [], progress.say)
    _print_files("Packed these files of yours:", found.files)
    _print_files("Left out these, which building the models does not use. If it does, give --file:", found.left_out)

    cases = " or ".join(f"{counted(len(plan.cases), 'case')} on {plan.device}" for plan in plans)
    size = f"{size_in_bytes(written) / 2**20:.0f} MiB"
    print(printable(f"Wrote {folder} ({size}): {cases}, for Python {target.python} on {target.architecture}."))
    print(printable(f"On the other machine: cd {shlex.quote(written.path.name)} && python run.py"))
    print("Then, here: compilewatch import results.jsonl")


def _print_files(title: str, files: set[Path]) -> None:
    if files:
        print(title)
    for file in sorted(files):
        print(printable(f"  {os.path.relpath(file)}"))


def _minor_version(text: str) -> str:
    """Return the X.Y of a Python version. Raise if the stages cannot run in it."""
    from compilewatch.runners.interpreter import OLDEST_PYTHON

    if not (found := re.fullmatch(r"3\.([1-9]?[0-9])(\.[0-9]\S*)?", text.strip())):
        raise UsageError(f"--python-version cannot be {text!r}. Give a version such as 3.12.")
    if int(found[1]) < OLDEST_PYTHON.minor:
        raise UsageError(f"Python {text} is too old. The stages need {OLDEST_PYTHON} or later.")
    return f"3.{found[1]}"
