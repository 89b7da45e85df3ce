"""Choose how a case is checked. A workload that is not named here is checked call by call, by `check_model`."""

from collections.abc import Callable

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.workloads import GENERATE, TRAIN_LOOP
from compilewatch.engine.checking.model_check import check_model
from compilewatch.engine.checking.workloads.generate import check_generate
from compilewatch.engine.checking.workloads.on_ranks import check_on_ranks, with_faulty_rank
from compilewatch.engine.checking.workloads.quantized import with_quantization_error
from compilewatch.engine.checking.workloads.train_loop import check_train_loop
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.tensors import Function

_CHECKS: dict[str, Callable[..., Outcome]] = {TRAIN_LOOP: check_train_loop, GENERATE: check_generate}


def check_workload(case: Case, device: Device, compiler: Compiler, run_step: Function = lambda step: step()) -> Outcome:
    """Compile the case and return the verdict. Each compiled step goes through `run_step`, which may record it."""
    check = _CHECKS.get(case.mode, check_on_ranks if case.ranks > 1 else check_model)
    outcome = check(case, device, compiler, run_step)
    if case.ranks > 1:
        return with_faulty_rank(outcome, lambda own: check(case, device, own, lambda step: step()), compiler)
    return with_quantization_error(outcome, case, device) if case.compiler.quantize else outcome
