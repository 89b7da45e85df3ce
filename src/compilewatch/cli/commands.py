"""Let a command that takes models take `-- COMMAND` in their place."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand

from compilewatch.contract.errors import UsageError
from compilewatch.planning.project import Project

if TYPE_CHECKING:
    from compilewatch.contract.config import Config
    from compilewatch.contract.plan import Plan
    from compilewatch.report.progress import Progress

COMMAND = "compilewatch.command"  # the key of the context's `meta` that has the words after `--`
_FOR_MODELS = {
    "models": "--model",
    "suites": "--suite",
    "modes": "--mode",
    "dtypes": "--dtype",
    "variants": "--variant",
}


class TakesCommand(TyperCommand):
    """The parser would drop `--`, and take the words after it for models."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if "--" in args:
            args, ctx.meta[COMMAND] = args[: args.index("--")], args[args.index("--") + 1 :]
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


def program_flags(command: list[str] | None, name: str | None, max_calls: int | None, flags: dict[str, Any]) -> Any:
    """Return the value of the config's key `programs` that a command stands for, or None if there is no command."""
    if command is None:
        if name is not None or max_calls is not None:
            raise UsageError("--name and --max-calls are for a program. Give its command after `--`.")
        return None
    from compilewatch.planning.programs import default_name

    if not command:
        raise UsageError("Give the command that starts your program after `--`.")
    if given := [flag for key, flag in _FOR_MODELS.items() if flags[key]]:
        raise UsageError(f"{given[0]} is for models. The program after `--` is run as it is, so leave that out.")
    return {default_name(command) if name is None else name: {"command": command, "max_calls": max_calls}}


def load_settings(project: Project, flags: dict[str, Any]) -> "Config":
    """Return the config with the flags applied. --model can also name a program that `watch` has run."""
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.programs import for_given_command

    config = load_config(project.config_file, flags)
    if flags["models"] and len(config.models) == 1 and (watched := _watched(project, config.models[0], flags)):
        flags |= {"models": None, "programs": watched}
        config = load_config(project.config_file, flags)
    return _with_its_interpreter(for_given_command(config, flags)) if flags["programs"] else config


def plan_of(project: Project, config: "Config", flags: dict[str, Any], progress: "Progress") -> "Plan":
    from compilewatch.execution.plans import plan_for
    from compilewatch.planning.programs import without_specs

    if flags["programs"] and config.stages:  # whichever of a model's stages is named, a program is watched
        config = config.model_copy(update={"stages": [*config.stages, "watch"]})
    plan = plan_for(project, config, progress)
    return without_specs(plan) if flags["programs"] else plan


def say_how_often(plan: "Plan", progress: "Progress", how_often: str) -> None:
    """A program may run for hours, and overwrites its files each time."""
    from compilewatch.contract.programs import ProgramSettings

    for case in (each for each in plan.cases.values() if each.source.kind == "program"):
        program = ProgramSettings.of(case)
        limit = (
            f"for {program.max_calls} compiled calls" if program.max_calls else "to its end (--max-calls limits that)"
        )
        progress.say(f"{case.model} will be run {how_often}, {limit}. It writes its files each time.")


def _watched(project: Project, spec: str, flags: dict[str, Any]) -> Any:
    from compilewatch.engine.secrets.names import MASK
    from compilewatch.planning.catalog import built_in_models
    from compilewatch.store.runs import watched_program

    [name, *others] = flags["models"]
    if (
        others
        or name in built_in_models()
        or Path(spec).exists()
        or not (program := watched_program(project.home, name))
    ):
        return None
    if any(MASK in word for word in program["command"]):
        raise UsageError(f"The command of {name!r} holds a secret, so it was not stored whole. Give it after `--`.")
    return {name: program}


def _with_its_interpreter(config: "Config") -> "Config":
    """Run the stages in the command's own interpreter if they can, so that the run is stored with its environment."""
    from compilewatch.contract.programs import is_python
    from compilewatch.runners.interpreter import find_interpreter

    if config.runner != "local" or config.torch or config.python or config.packages:
        return config
    [program] = config.programs.values()
    first = program.command[0]
    if not (found := shutil.which(program.folder / first if "/" in first else first)):
        raise UsageError(f"There is no program {first!r} that can be run. Put the whole command after `--`.")
    python = Path(found).absolute() if is_python(first) else Path(found).absolute().with_name("python")
    if python.parent == Path(sys.executable).parent:
        return config
    try:
        return config.model_copy(update={"python": find_interpreter(python)[0]})
    except UsageError:  # the program needs only torch
        return config
