"""`compilewatch.check`: the accuracy check of one function or module, in the caller's own process."""

import contextlib
import math
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from compilewatch.contract.names import INTERPRETER_LIMITS, TRITON_INTERPRETER
from compilewatch.contract.workloads import INFERENCE, TRAINING
from compilewatch.engine.checking.checker import USED_EAGER_RNG
from compilewatch.engine.checking.model_check import (
    ModelCheck,
    check_constant_output,
    schedules_for,
    with_kernels_of_large_tensors,
)
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.devices import device_of
from compilewatch.engine.internals import inductor, triton_interpreter
from compilewatch.engine.internals.dynamo import without_compiling, without_empty_trace_records
from compilewatch.engine.internals.separate_compiles import SeparateCompiles
from compilewatch.engine.process.phases import Aborted, own_work
from compilewatch.engine.search.blame import find_faulty_layer
from compilewatch.engine.search.trials import Trials, run_here
from compilewatch.engine.seeds import restoring_generators
from compilewatch.engine.subjects.given import GivenModel
from compilewatch.engine.subjects.reachable import Reachable
from compilewatch.engine.subjects.user_code import as_args
from compilewatch.engine.tensors import Function
from compilewatch.engine.variant import COMPILE_KEYWORDS, Variant


def check(
    function_or_module: Function,
    args: Any,
    kwargs: dict[str, Any] | None = None,
    *,
    raise_exception: bool = True,
    **options_of_torch_compile: Any,
) -> Verdict:
    """Check that torch.compile leaves the results of `function_or_module(*args, **kwargs)` as they are in eager.

    It compares the outputs, the gradients of inputs and parameters, what the call changes in place, and which tensors
    share memory. The model, the arguments, the random state and torch's settings are left as they were.

    Unless the verdict's `status` is "pass", this raises an AssertionError. With `raise_exception=False` it returns the
    verdict all the same. Further keywords go to torch.compile. With `backend="triton-interpreter"`, it checks the
    kernels that a GPU would get, on CPU tensors.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    if not callable(function_or_module):
        raise TypeError(f"check() takes a function or a module, not a {type(function_or_module).__name__}")
    is_interpreted = options_of_torch_compile.get("backend") == TRITON_INTERPRETER
    known_to_torch: dict[str, Any] = options_of_torch_compile | ({"backend": "inductor"} if is_interpreted else {})
    torch.compile(lambda: None, **known_to_torch)  # a wrong option raises here, and is not a verdict
    call = [without_compiling(function_or_module), as_args(args), dict(kwargs or {})]
    cause = None
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as restoring:
        restoring.enter_context(without_empty_trace_records())
        model = None
        try:
            with own_work("checking"):
                model = _enter(call, options_of_torch_compile, restoring)
                model, started = _run_eagerly(model, Path(folder))
                verdict = _judge(model, started, _asks_for_own_rng(options_of_torch_compile))
                verdict = with_kernels_of_large_tensors(verdict, model, started.compiler)
        except Aborted as failure:
            verdict, cause = Verdict.of_failure(failure), failure.__cause__
        if model and verdict.status in ("mismatch", "error", "crash"):
            search = find_faulty_layer(model, verdict.status, Trials(Path(folder), math.inf, math.inf))
            verdict = replace(verdict, blame=run_here(search))
    if is_interpreted and verdict.status != "skipped":
        verdict = verdict.with_warnings([INTERPRETER_LIMITS])
    if raise_exception and not verdict.passed:
        raise AssertionError(_message(verdict)) from cause
    return verdict


def _enter(call: list[Any], options: dict[str, Any], restoring: contextlib.ExitStack) -> GivenModel:
    """Return the model, with the caller's grad mode and autocast. Turn both off around our own work."""
    original, compiles = Reachable(call), SeparateCompiles()
    device = device_of([leaf.value for leaf in original.leaves.values()])
    name = device.torch_device
    variant = Variant(**{key: value for key, value in options.items() if key in COMPILE_KEYWORDS and value is not None})
    if _asks_for_own_rng(options):  # it is the default, and would keep the second compile from using eager's
        variant = replace(variant, options={k: v for k, v in variant.options.items() if k != "fallback_random"})
    model = GivenModel(
        device,
        variant,
        mode=TRAINING if torch.is_grad_enabled() else INFERENCE,
        original=original,
        autocast=torch.get_autocast_dtype(name) if torch.is_autocast_enabled(name) else None,
        compiles=compiles,
        more_keywords={key: value for key, value in options.items() if key not in COMPILE_KEYWORDS},
    )
    if variant.is_interpreted:
        if device.is_accelerator:
            raise Aborted("skipped", "Triton's interpreter stands in for a GPU: give it CPU tensors")
        if reason := triton_interpreter.unavailable_reason():
            raise Aborted("skipped", reason)
        restoring.enter_context(triton_interpreter.interpreting())
    restoring.enter_context(restoring_generators())
    restoring.enter_context(compiles.active())
    restoring.enter_context(torch.inference_mode(False))
    restoring.enter_context(torch.autocast(name, enabled=False))
    return model


def _asks_for_own_rng(options: dict[str, Any]) -> bool:
    return (options.get("options") or {}).get("fallback_random") is False


def _run_eagerly(model: GivenModel, folder: Path) -> tuple[GivenModel, ModelCheck]:
    """Start the check. Some of torch's operators, such as `cond` with gradients, need Dynamo even in eager."""
    try:
        return model, ModelCheck(model, model.compiler(folder), schedules_for(model.variant))
    except Aborted as failure:
        if failure.status != "eager_error" or not model.forces_eager:
            raise
    return _run_eagerly(replace(model, forces_eager=False), folder)


def _judge(model: GivenModel, check: ModelCheck, checks_own_rng: bool) -> Verdict:
    # Values can be compared only with eager's random numbers. Checking the compiler's own too takes a second compile.
    uses_eager_rng = check.checker.draws_random_numbers and not checks_own_rng
    with inductor.eager_random_numbers() if uses_eager_rng else contextlib.nullcontext():
        verdict = check.unless_empty(check.run()).with_warnings([USED_EAGER_RNG] if uses_eager_rng else [])
        if not verdict.passed:
            return verdict
        if model.variant.dynamic and check.schedule[-1] != "longer":
            verdict = verdict.with_warnings(["only one shape was checked, because eager fails with one more row"])
        if not check.checker.results_depend_on_inputs():
            return check_constant_output(model, check.compiler, verdict)
    return verdict


def _message(verdict: Verdict) -> str:
    lines = [f"{verdict.status}: {verdict.detail}"]
    if verdict.blame:
        lines.append(f"The first layer of the compiler that shows it is {verdict.blame}.")
    return "\n".join([*lines, *(f"Warning: {warning}." for warning in verdict.warnings)])
