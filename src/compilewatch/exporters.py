"""The exporter matrix for notebooks. Each export runs in this process, and nothing is stored.

>>> from compilewatch.exporters import discover, evaluation, run_exporter
>>> run_exporter("export-strict", discover()["AtenRollPos"], dynamic=True)["success"]
True
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import Any

import torch

from compilewatch.contract.errors import suggest
from compilewatch.contract.exporters import DEFAULT_EXPORTERS, EXPORTERS, Exporter, ExportResult
from compilewatch.engine.devices import get_device
from compilewatch.stages.exporters.cases import discover
from compilewatch.stages.exporters.evaluation import evaluate
from compilewatch.stages.exporters.formats import Export
from compilewatch.stages.exporters.program import program_from_class

__all__ = ["DEFAULT_EXPORTERS", "EXPORTERS", "ExporterError", "discover", "evaluation", "run_exporter"]

CaseClass = type[torch.nn.Module]


class ExporterError(RuntimeError):
    """An export did not succeed. `result` is what `quiet=True` would have returned."""

    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(_format_result(result))
        self.result = result


def run_exporter(
    exporter: str,
    cls_model: CaseClass,
    dynamic: bool = False,
    quiet: bool = False,
    verbose: int = 0,
    *,
    converter: Callable[..., Any] | None = None,
) -> dict[str, Any]:
    """Export one case, run the result and compare it with eager. Unless `quiet`, a failure raises ExporterError.

    `cls_model` is a class from `discover()`, or your own Module class with a method `input_sets()`. `converter` takes
    the place of torch.onnx in the custom-* exporters. The result has the columns of the `exporters` view.
    """
    export = Export(_validate_exporter(exporter), bool(dynamic), converter)
    return _run(export, *_resolve_case(cls_model), quiet, verbose)


def evaluation(
    exporters: str | Iterable[str] = DEFAULT_EXPORTERS,
    dynamic: bool | Iterable[bool] = (False, True),
    cases: str | CaseClass | Iterable[str | CaseClass] | Mapping[str, CaseClass] | None = None,
    verbose: int = 0,
    quiet: bool = True,
    *,
    converter: Callable[..., Any] | None = None,
) -> list[dict[str, Any]]:
    """Return one result of `run_exporter` for each case, exporter and value of `dynamic`.

    `cases` holds names or classes. The default is all the built-in cases.
    """
    chosen = [_validate_exporter(name) for name in ([exporters] if isinstance(exporters, str) else exporters)]
    if cases is None or isinstance(cases, Mapping):
        named = [(name, _resolve_case(cls)[1]) for name, cls in (discover() if cases is None else cases).items()]
    else:
        named = [_resolve_case(case) for case in ([cases] if isinstance(cases, str | type) else cases)]
    combinations = product(named, chosen, map(bool, [dynamic] if isinstance(dynamic, int) else dynamic))
    return [_run(Export(name, is_dynamic, converter), *case, quiet, verbose) for case, name, is_dynamic in combinations]


def _run(export: Export, name: str, cls: CaseClass, quiet: bool, verbose: int) -> dict[str, Any]:
    with torch.random.fork_rng(devices=[]):
        outcome, cause = evaluate(partial(program_from_class, cls), get_device("cpu"), export)
    result = {
        "name": name,
        "exporter": export.exporter,
        "dynamic": export.dynamic,
        "success": outcome.status == "pass",
        "status": outcome.status,
        "error": outcome.detail,
        **(outcome.export or ExportResult()).model_dump(),
    }
    if verbose:
        print(_format_result(result) if verbose > 1 else _format_result(result).partition("\n")[0])
    if not (result["success"] or quiet):
        raise ExporterError(result) from cause
    return result


def _validate_exporter(exporter: str) -> Exporter:
    if exporter not in EXPORTERS:
        raise ValueError(f"There is no exporter {exporter!r}. {suggest(str(exporter), EXPORTERS)}")
    return exporter


def _resolve_case(case: str | CaseClass) -> tuple[str, CaseClass]:
    if isinstance(case, str):
        known = discover()
        if case not in known:
            raise ValueError(f"There is no case {case!r}. {suggest(case, known)}")
        return case, known[case]
    if not (isinstance(case, type) and issubclass(case, torch.nn.Module)):
        raise TypeError(f"A case is a subclass of torch.nn.Module, not {case!r:.100}.")
    return case.__name__, case


def _format_result(result: dict[str, Any]) -> str:
    ending = f"{result['status']}: {result['error']}" if result["error"] else result["status"]
    return f"{result['name']}/{result['exporter']}/{'dynamic' if result['dynamic'] else 'static'}: {ending}"
