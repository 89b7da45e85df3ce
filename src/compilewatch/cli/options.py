"""The options that `run`, `compare` and `bisect` share. Each is named after the config key that it overrides."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from compilewatch.cli.project import find_project
from compilewatch.contract.errors import UsageError
from compilewatch.planning.project import Project

_KEYS = (
    "models",
    "suites",
    "stages",
    "include",
    "runner",
    "torch",
    "python",
    "base_image",
    "device",
    "modes",
    "dtypes",
    "variants",
    "track",
    "timeout",
)
_SPEC = "A suite's entry, FILE.py, package.module:function, hf:ID, timm:NAME, torchvision:NAME or torchbench:NAME."


def option(flag: str, metavar: str, text: str) -> typer.models.OptionInfo:
    made: typer.models.OptionInfo = typer.Option(flag, metavar=metavar, help=text, show_default=False)
    return made


ConfigArgument = Annotated[Path | None, typer.Argument(metavar="[CONFIG]", help="The same as --config.")]
Models = Annotated[list[str] | None, option("--model", "SPEC", _SPEC)]
Suites = Annotated[list[str] | None, option("--suite", "NAME", "See `list`.  [default: smoke]")]
Stages = Annotated[list[str] | None, option("--stage", "NAME", "Only this stage, and those it needs.")]
Include = Annotated[list[str] | None, option("--include", "PATTERN", "Only the cases so named.")]
Runner = Annotated[str | None, option("--runner", "auto|docker|local", "Where stages run.")]
Torch = Annotated[
    str | None, option("--torch", "VERSION", "A version, latest, nightly or a wheel.  [default: the installed]")
]
Python = Annotated[Path | None, option("--python", "PATH", "Run locally, with this interpreter's torch.")]
BaseImage = Annotated[str | None, option("--base-image", "IMAGE", "What containers are built on.")]
Device = Annotated[str | None, option("--device", "auto|cpu|cuda", "auto takes a GPU if there is one.")]
Modes = Annotated[list[str] | None, option("--mode", "inference|training", "[default: inference]")]
DTypes = Annotated[
    list[str] | None, option("--dtype", "NAME", "float32, bfloat16, float16 or autocast.  [default: as built]")
]
Variants = Annotated[list[str] | None, option("--variant", "NAME", "A way to compile. See `list`.")]
Track = Annotated[str | None, option("--track", "NAME", "The track on which it is stored.")]
Timeout = Annotated[float | None, option("--timeout", "SECONDS", "For each case in each stage.")]
FailOn = Annotated[
    Literal["regression", "failure"] | None, typer.Option("--fail-on", help="Exit with 1 if there is one.")
]
Format = Annotated[Literal["text", "markdown", "html", "json", "junit"], typer.Option("--format")]
Output = Annotated[Path | None, typer.Option("--output", metavar="PATH", help="Write the report to this file.")]


def flags_in(context: typer.Context) -> dict[str, Any]:
    given = {key: context.params.get(key) for key in _KEYS}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in given.items()}


def project_of(config_file: Path | None, config: Path | None, home: Path | None) -> Project:
    if config_file and config and config_file != config:
        raise UsageError(f"Two config files are given, {config_file} and {config}. Leave one out.")
    return find_project(config_file or config, home)
