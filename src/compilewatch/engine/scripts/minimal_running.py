"""Run a subgraph's script in a child process: to judge it by the accuracy rule, or to write and try its final form."""

import contextlib
import io
import linecache
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.error_norms import differences
from compilewatch.engine.checking.model_check import fail_on_overrun
from compilewatch.engine.checking.tensor_comparison import TOLERANCES
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.devices import Device
from compilewatch.engine.graphs.subgraph import Subgraph
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.internals.triton_interpreter import as_for_large_tensors, start_interpreting
from compilewatch.engine.process.phases import COMPILED_PHASE, describe_error, own_fault_behind, phase
from compilewatch.engine.scripts.interpreted_script import ON_A_GPU, for_any_machine
from compilewatch.engine.scripts.minimal_script import MinimalScript
from compilewatch.engine.subjects.function import one_call
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.tensors import Function
from compilewatch.engine.variant import Variant

_MAX_OUTPUT_LENGTH = 3000
_FAULTS = {"mismatch": "gives a wrong result", "error": "raises an error", "crash": "crashes"}


@dataclass(frozen=True)
class ScriptRun:
    failed: bool
    output: str  # what it printed, and the error that ended it


def output_of_failure(ran: ScriptRun | Verdict, fault: Verdict) -> str | None:
    """Return what a script printed as it showed the fault, or None if it did not. A crash gives only a verdict."""
    if isinstance(ran, ScriptRun):
        return ran.output if ran.failed else None
    return (ran.detail or "") if ran.status == fault.status == "crash" else None


def check_subgraph(subgraph: Subgraph, variant: Variant, device: Device, switch_off: str = "") -> Verdict:
    """Return the accuracy rule's verdict on a subgraph. `switch_off` is code that changes the compiler first."""
    script = MinimalScript(subgraph, variant)
    if variant.is_interpreted:
        start_interpreting(lowers_thresholds=variant.lowers_thresholds)
    execute_module(switch_off, "switches")
    with phase("making the inputs", "eager_error"):
        module = execute_module(script.for_checking(), "candidate", VALUES=script.large_values, DEVICE="cpu")
        arguments = list(module.calls())

    def calls(function: Function, dtype: torch.dtype | None = None) -> Iterator[Call]:
        each_call = (call for args in arguments for call in one_call(function, (tuple(args), {}), dtype))
        return (replace(call, reuses_outputs=True) for call in each_call)  # a script compares only one call

    eager = partial(calls, module.function)
    subject = Subject(eager, partial(eager, torch.float64), partial(calls, module.compiled), device)
    checker = AccuracyChecker(subject)
    with guarded_buffers(fail_on_overrun):
        return checker.check()


def write_script(subgraph: Subgraph, variant: Variant, verdict: Verdict, path: Path) -> ScriptRun:
    """Write a subgraph's final script, and run it."""
    script, values_file, notes = MinimalScript(subgraph, variant), path.with_suffix(".pt"), []
    if script.large_values:
        torch.save(script.large_values, values_file)
    if subgraph.holds_values:
        where = f" Keep {values_file.name} beside it." if script.large_values else ""
        notes.append(f"# The fault did not show with random inputs, so these values come from the model.{where}")
    definitions = script.definitions(verdict, values_file.name)
    return finish_script(definitions, script.compile_call, variant, verdict, path, notes)


def finish_script(
    definitions: str, compile_call: str, variant: Variant, verdict: Verdict, path: Path, notes: list[str]
) -> ScriptRun:
    """Write and run a script that compares `run(function)` with its compiled form. Raise if it fails in eager too."""
    if variant.is_interpreted:
        start_interpreting()
    with phase("running the script eagerly", "eager_error"):
        module = execute_module(definitions, "definitions", __file__=str(path), DEVICE="cpu")
        expected = module.run(module.function)
    compiled = f"actual = run({compile_call})"
    lines = ["expected = run(function)", 'print("eager:   ", expected, flush=True)']
    lines += ["with guarded_buffers(fail):", f"    {compiled}"] if verdict.kind == "overrun" else [compiled]
    lines.append('print("compiled:", actual)')
    if verdict.status == "mismatch":
        thresholds = as_for_large_tensors() if variant.lowers_thresholds else contextlib.nullcontext()
        with thresholds, phase("choosing the script's tolerance", "inconclusive"):
            tolerance = _tolerance(module.run(eval(compile_call, vars(module))), expected)
            torch.testing.assert_close(module.run(module.function), expected, **tolerance)
        keywords = "".join(f", {key}={value}" for key, value in tolerance.items())
        lines.append(f"torch.testing.assert_close(actual, expected{keywords})")
    heading = [f"# torch.compile {_FAULTS[verdict.status]} on torch {torch.__version__}."]
    heading += ["# This script exits with 0 once that is fixed.", *notes]
    if variant.is_interpreted:
        heading.append("# The fault was found under Triton's interpreter, on a CPU. It has not been seen on a GPU yet.")
        lines[:0] = [ON_A_GPU, "lower_thresholds()"] if variant.lowers_thresholds else [ON_A_GPU]
    text = "\n".join([*heading, definitions, "\n", *lines, ""])
    path.write_text(for_any_machine(text), encoding="utf-8")
    torch.compiler.reset()
    return run_script(text, path)


def run_script(text: str, path: Path) -> ScriptRun:
    """Run a script as `python` would. If it kills the process, that counts as a crash of compiled code."""
    with phase("running the script", "error", COMPILED_PHASE), contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            execute_module(for_any_machine(text), "minimal", __file__=str(path))
        except Exception as error:
            if own_fault_behind(error):
                raise
            return ScriptRun(True, f"{printed.getvalue()[:_MAX_OUTPUT_LENGTH]}{describe_error(error)}")
    return ScriptRun(False, printed.getvalue())


def execute_module(text: str, name: str, **variables: Any) -> Any:
    """Run code as a module. Dynamo looks a function's module up by name, and reads its source for messages."""
    module = sys.modules[f"script_{name}"] = types.ModuleType(f"script_{name}")
    vars(module).update(variables)
    linecache.cache[f"{name}.py"] = (len(text), None, text.splitlines(True), f"{name}.py")
    exec(compile(text, f"{name}.py", "exec"), vars(module))
    return module


def _tolerance(actual: Any, expected: Any) -> dict[str, Any]:
    """Return arguments for `assert_close` that the fault is well outside of, and rounding errors well inside."""
    if not (torch.is_tensor(expected) and expected.is_floating_point()):
        return {}
    rounding = 10 * TOLERANCES.get(expected.dtype, 0.1)
    scale = float(expected.double().abs().nan_to_num(0, 0).max()) if expected.numel() else 0
    tolerance = {
        "rtol": 0,
        "atol": _rounded(rounding * scale),
        **({"equal_nan": True} if expected.isnan().any() else {}),
    }
    if not torch.is_tensor(actual) or (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return tolerance
    largest = float(differences(actual, expected).max())
    if largest > 3 * rounding * scale:
        return tolerance
    if largest > rounding * scale / 10:
        return tolerance | {"atol": _rounded(largest / 3)}
    return tolerance | {"rtol": 1e-3, "atol": 0}  # only small elements are wrong


def _rounded(number: float) -> float:
    return float(f"{number:.0e}")
