"""The options that `run`, `compare` and `bisect` share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from compilewatch.cli.project import find_project
from compilewatch.contract.errors import UsageError
from compilewatch.planning.project import Project

_SPEC = "A suite's entry, FILE.py, package.module:function, hf:ID, timm:NAME, torchvision:NAME or torchbench:NAME."


def option(flag: str, metavar: str, text: str) -> typer.models.OptionInfo:
    made: typer.models.OptionInfo = typer.Option(flag, metavar=metavar, help=text, show_default=False)
    return made


ConfigArgument = Annotated[Path | None, typer.Argument(metavar="[CONFIG]", help="The same as --config.")]
_FLAGS: dict[str, object] = {
    "models": Annotated[list[str] | None, option("--model", "SPEC", _SPEC)],
    "suites": Annotated[list[str] | None, option("--suite", "NAME", "See `list`.  [default: smoke]")],
    "stages": Annotated[list[str] | None, option("--stage", "NAME", "Only this stage, and those it needs.")],
    "include": Annotated[list[str] | None, option("--include", "PATTERN", "Only the cases so named.")],
    "runner": Annotated[str | None, option("--runner", "auto|docker|local", "Where stages run.")],
    "torch": Annotated[
        str | None, option("--torch", "VERSION", "A version, latest, nightly or a wheel.  [default: the installed]")
    ],
    "python": Annotated[Path | None, option("--python", "PATH", "Run locally, with this interpreter's torch.")],
    "base_image": Annotated[str | None, option("--base-image", "IMAGE", "What containers are built on.")],
    "device": Annotated[str | None, option("--device", "auto|cpu|cuda", "auto takes a GPU if there is one.")],
    "modes": Annotated[list[str] | None, option("--mode", "inference|training", "[default: inference]")],
    "dtypes": Annotated[
        list[str] | None, option("--dtype", "NAME", "float32, bfloat16, float16 or autocast.  [default: as built]")
    ],
    "variants": Annotated[list[str] | None, option("--variant", "NAME", "A way to compile. See `list`.")],
    "track": Annotated[str | None, option("--track", "NAME", "The track on which it is stored.")],
    "timeout": Annotated[float | None, option("--timeout", "SECONDS", "For each case in each stage.")],
}
Flags = dict[str, Any]  # by config key, with None for one that was not given
FailOn = Annotated[
    Literal["regression", "failure"] | None, typer.Option("--fail-on", help="Exit with 1 if there is one.")
]
Format = Annotated[Literal["text", "markdown", "html", "json", "junit"], typer.Option("--format")]
Output = Annotated[Path | None, typer.Option("--output", metavar="PATH", help="Write the report to this file.")]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """typer reads options from a signature. This shows it one for each of _FLAGS in place of the parameter `flags`."""

    @functools.wraps(command)
    def gathering(**given: Any) -> None:
        flags = {key: given.pop(key) for key in _FLAGS}
        command(flags=flags, **given)

    parameters = []
    for each in inspect.signature(command).parameters.values():
        shared = [each.replace(name=key, annotation=kind, default=None) for key, kind in _FLAGS.items()]
        parameters += shared if each.name == "flags" else [each]
    gathering.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathering


def project_of(config_file: Path | None, config: Path | None, home: Path | None) -> Project:
    if config_file and config and config_file != config:
        raise UsageError(f"Two config files are given, {config_file} and {config}. Leave one out.")
    return find_project(config_file or config, home)
