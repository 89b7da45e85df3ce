"""Plan the exporter cases: each program through each exporter, with static and with dynamic shapes."""

import ast
import re
from pathlib import Path

from compilewatch.contract.case import Case, Source
from compilewatch.contract.config import Config
from compilewatch.contract.errors import UsageError
from compilewatch.contract.exporters import ExporterCase
from compilewatch.contract.patterns import override_for
from compilewatch.contract.variants import VariantSettings
from compilewatch.contract.workloads import INFERENCE
from compilewatch.planning.matrix import combinations
from compilewatch.planning.model_specs import package_root

SUITE = "exporters"
_FOLDER = Path(__file__).parents[1] / "stages" / "exporters" / "cases"


def built_in_programs() -> list[str]:
    """Return the public classes of the stage's case files. The files are parsed, since importing them imports torch."""
    statements = (statement for path in _FOLDER.glob("[!_]*.py") for statement in ast.parse(path.read_bytes()).body)
    return sorted(each.name for each in statements if isinstance(each, ast.ClassDef) and not each.name.startswith("_"))


def exporter_cases(config: Config, suites: list[str], models: list[Case], import_paths: list[Path]) -> list[Case]:
    """Return the cases for the given models, and for the built-in programs if their suite is selected."""
    _check_converter(config, import_paths)
    programs = {
        name: Case(model=name, source=Source(kind="exporter_case", target=name), spec=name, suite=SUITE)
        for name in (built_in_programs() if SUITE in suites else [])
    }
    for name, program in {case.label: case for case in map(_as_exported, models)}.items():
        if name in programs:
            raise UsageError(f"The model {name!r} has the name of a built-in exporter case. Rename its file.")
        programs[name] = program

    cases, settings = [], config.exporters
    matrix = combinations(programs.items(), dict.fromkeys(settings.names), dict.fromkeys(settings.dynamic))
    for (name, program), exporter, dynamic in matrix:
        model = f"{name}/{exporter}/{'dynamic' if dynamic else 'static'}"
        program_override, case_override = override_for(program.model, config), override_for(model, config)
        update = {
            "model": model,
            "variant": exporter,
            "parameters": ExporterCase(name=name, exporter=exporter, dynamic=dynamic).model_dump(),
            "timeout": case_override.timeout or program_override.timeout or config.timeout,
            "skip": case_override.skip or program_override.skip or program.skip,
        }
        cases.append(program.model_copy(update=update))
    return cases


def _as_exported(model: Case) -> Case:
    """Return a model's case as exporters take it: for inference, and with no variant."""
    skip = "autocast applies when a model is run, so it cannot be exported" if model.dtype == "autocast" else None
    return model.model_copy(
        update={"mode": INFERENCE, "variant": "default", "compiler": VariantSettings(), "skip": skip}
    )


def _check_converter(config: Config, import_paths: list[Path]) -> None:
    if (converter := config.exporters.converter) is None:
        return
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", converter):
        raise UsageError(f"exporters.converter cannot be {converter!r}. Write it as package.module:function.")
    if not (config.python or config.packages) and package_root(converter.partition(":")[0], import_paths) is None:
        raise UsageError(f"Cannot find the module of the converter {converter!r}. Add its folder to `paths`.")
