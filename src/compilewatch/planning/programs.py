"""Turn the config's `[programs.NAME]` tables into cases."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.patterns import override_for
from compilewatch.contract.plan import Plan
from compilewatch.contract.programs import ProgramSettings
from compilewatch.engine.secrets.masking import Secrets

_NO_TIMEOUT = 1e9  # seconds
_LAUNCHERS = re.compile(r"python[\d.]*|(?:ba|z|da)?sh|env|uv|run|nice|torchrun|torch\.distributed\.run")


def program_cases(config: Config) -> list[Case]:
    return [_case(name, program, config) for name, program in config.programs.items()]


def for_one_command(config: Config, flags: Mapping[str, Any], check: bool | None) -> Config:
    """Return the config for `compilewatch watch`. A config's environment and filters are for its nightly.

    The command has an interpreter of its own, unless the `flags` name another or ask for a container.
    """
    update: dict[str, Any] = {"include": [], "exclude": [], "stages": [], "overrides": {}, "runner": "docker"}
    if flags["runner"] != "docker" and not flags["base_image"]:
        packages = config.packages if flags["torch"] else []
        update |= {key: flags[key] and getattr(config, key) for key in ("torch", "python")}
        update |= {"runner": "local", "packages": packages}
    else:
        update["timeout"] = _NO_TIMEOUT
    if check is not None:
        update["watch"] = config.watch.model_copy(update={"check": check})
    return config.model_copy(update=update)


def for_given_command(config: Config, flags: Mapping[str, Any]) -> Config:
    """Return the config for a command that is given after `--`. It needs the packages that are installed here."""
    update: dict[str, Any] = {"include": [], "exclude": [], "overrides": {}, "stages": flags["stages"] or []}
    update["runner"] = config.runner if flags["runner"] or flags["base_image"] else "local"
    return config.model_copy(update=update | {"timeout": flags["timeout"] or _NO_TIMEOUT})


def track_for_one_command(config: Config, name: str, check: bool | None) -> str:
    """Return the track that `compilewatch watch` joins if none is named. `config` is the project's own.

    A run that is set up differently from the others of that name would look like a regression in their series.
    """
    if check is False and config.watch.check:
        return f"{config.track}-no-check"
    return f"{config.track}-watch" if name in config.programs else config.track


def without_specs(plan: Plan) -> Plan:
    """Mark the plan's programs as not being in the config, so that --model cannot select them."""
    cases = {case_id: case.model_copy(update={"spec": ""}) for case_id, case in plan.cases.items()}
    return plan.model_copy(update={"cases": cases})


def default_name(command: list[str]) -> str:
    """Return the stem of the script that a command runs, or else of its module or program."""
    command = Secrets([command], {}).mask_command(command)
    scripts = [word for word in command if word.endswith((".py", ".sh"))]
    others = [word for word in command if re.match(r"[\w./]", word) and not _LAUNCHERS.fullmatch(Path(word).name)]
    is_inline = "-c" in command[:3]
    return Path(scripts[0]).stem if scripts else Path(command[0] if is_inline or not others else others[0]).name


def _case(name: str, program: ProgramSettings, config: Config) -> Case:
    if not program.folder.is_dir():
        raise UsageError(f"The program {name!r} is to run in {program.folder}, which is not a folder.")
    override = override_for(name, config)
    options = program.model_dump(mode="json", exclude={"folder"})
    return Case(
        model=name,
        source=Source(kind="program", target=str(program.folder), options=options),
        spec=name,
        parameters={"program": True},  # so that its id differs from that of a model with the same name
        timeout=override.timeout or config.timeout + (program.max_seconds or 0),
        skip=override.skip,
    )
