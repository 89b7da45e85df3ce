"""The options that the measuring commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from compilewatch.cli.arguments import split_arguments
from compilewatch.cli.commands import COMMAND, TakesCommand, program_flags
from compilewatch.cli.project import find_project
from compilewatch.contract.devices import DEVICES
from compilewatch.contract.errors import UsageError
from compilewatch.contract.workloads import INFERENCE, WORKLOADS
from compilewatch.planning.project import Project

_SPEC = (
    "A model to measure: a name from `list`, FILE.py, a folder or pattern of such files, package.module:function, "
    "hf:ID, timm:NAME, torchvision:NAME or torchbench:NAME."
)
_TORCH = "The torch to test: a version, latest, nightly or a wheel.  [default: the installed version]"
_DTYPE = "The data type: float32, bfloat16, float16 or autocast.  [default: native, the model's own]"


def option(flag: str, metavar: str, text: str) -> Any:
    """Return a typer option whose help does not show a default."""
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


ConfigArgument = Path | None  # `with_flags` picks it out of the command's arguments
_Arguments = Annotated[
    list[str] | None,
    typer.Argument(metavar="[CONFIG] [SPEC]...", help="A config file, as for --config, and more models."),
]
# The type and the option of each flag that overrides a config key, by that key.
_FLAGS: dict[str, tuple[Any, Any]] = {
    "models": (list[str], option("--model", "SPEC", _SPEC)),
    "suites": (list[str], option("--suite", "NAME", "A set of built-in models. See `list`.  [default: smoke]")),
    "stages": (list[str], option("--stage", "NAME", "Run only this stage, and the stages that it needs.")),
    "include": (list[str], option("--include", "PATTERN", "Run only the cases whose name matches this shell pattern.")),
    "runner": (str, option("--runner", "auto|docker|local", "Where stages run. auto uses Docker if it can.")),
    "torch": (str, option("--torch", "VERSION", _TORCH)),
    "python": (Path, option("--python", "PATH", "Run locally, with this interpreter and its torch.")),
    "base_image": (str, option("--base-image", "IMAGE", "The image that containers are built on.")),
    "device": (str, option("--device", "|".join(["auto", *DEVICES]), "The device. auto uses a GPU if it can.")),
    "modes": (list[str], option("--mode", "|".join(WORKLOADS), f"What one step does.  [default: {INFERENCE}]")),
    "dtypes": (list[str], option("--dtype", "NAME", _DTYPE)),
    "variants": (list[str], option("--variant", "NAME", "A set of torch.compile settings. See `list`.")),
    "track": (str, option("--track", "NAME", "The history that this run joins. Runs are compared within a track.")),
    "timeout": (float, option("--timeout", "SECONDS", "The time limit for each case in each stage.")),
}
Flags = dict[str, Any]  # by config key, with None for one that was not given
FailOn = Annotated[
    Literal["regression", "failure"] | None,
    typer.Option("--fail-on", help="Exit with status 1 on a new regression, or on a case that did not pass."),
]
Format = Annotated[
    Literal["text", "markdown", "html", "json", "junit"], typer.Option("--format", help="The format of the report.")
]
ProgramName = Annotated[
    str | None,
    option("--name", "NAME", "The program's name in the history.  [default: the script's name, without .py]"),
]
MaxCalls = Annotated[
    int | None, option("--max-calls", "N", "Stop the program after this many compiled calls in one process.")
]
Output = Annotated[Path | None, typer.Option("--output", metavar="PATH", help="Write the report to this file.")]


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the options in _FLAGS. It receives their values as one dict, in its parameter `flags`."""
    return _with_options(command, list(_FLAGS))


def with_flags_or_command(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_flags`. It also takes a program's command after `--`, which becomes `flags["programs"]`."""

    def wrapper(
        *, context: typer.Context, name: str | None, max_calls: int | None, flags: Flags, **others: Any
    ) -> None:
        programs = program_flags(context.meta.get(COMMAND), name, max_calls, flags)
        command(flags=flags | {"programs": programs}, **others)

    own = {"context": typer.Context, "name": ProgramName, "max_calls": MaxCalls}
    added = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=own[key]) for key in own]
    functools.update_wrapper(wrapper, command)
    wrapper.__signature__ = inspect.Signature([*inspect.signature(command).parameters.values(), *added])  # type: ignore[attr-defined]
    wrapper.command_class = TakesCommand  # type: ignore[attr-defined]
    return with_flags(wrapper)


def with_environment_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Like `with_flags`, but without the options that select and configure models."""
    return _with_options(command, ["runner", "torch", "python", "base_image", "device", "track", "timeout"])


def _with_options(command: Callable[..., None], keys: list[str]) -> Callable[..., None]:
    """typer reads options from a function's signature, so the wrapper gets a signature with a parameter for each."""

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        flags = {key: arguments.pop(key) for key in keys}
        if "config_file" in arguments:
            words = arguments["config_file"] or []
            arguments["config_file"], flags["models"] = split_arguments(words, flags["models"] or [])
        command(flags=flags, **arguments)

    parameters = []
    annotations = {key: Annotated[kind | None, info] for key, (kind, info) in _FLAGS.items()}
    for each in inspect.signature(command).parameters.values():
        shared = [each.replace(name=key, annotation=annotations[key], default=None) for key in keys]
        own = each.replace(annotation=_Arguments) if each.name == "config_file" else each
        parameters += shared if each.name == "flags" else [own]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper


def project_of(config_file: Path | None, config: Path | None, home: Path | None) -> Project:
    """Locate the project of a command that takes its config either as an argument or with --config."""
    if config_file and config and config_file != config:
        raise UsageError(f"Two config files are given, {config_file} and {config}. Leave one out.")
    return find_project(config_file or config, home)
