"""Choose how a model is checked. A workload that is not named here is checked call by call, by `check_model`."""

from collections.abc import Callable

from compilewatch.contract.workloads import GENERATE, TRAIN_LOOP
from compilewatch.engine.checking.model_check import check_model, with_kernels_of_large_tensors
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads.draws_on_ranks import with_own_draws_checked
from compilewatch.engine.checking.workloads.generate import check_generate
from compilewatch.engine.checking.workloads.on_ranks import check_on_ranks, with_faulty_rank
from compilewatch.engine.checking.workloads.quantized import with_quantization_error
from compilewatch.engine.checking.workloads.train_loop import check_train_loop
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function

_CHECKS: dict[str, Callable[..., Verdict]] = {TRAIN_LOOP: check_train_loop, GENERATE: check_generate}


def check_workload(model: Model, compiler: Compiler, run_step: Function = lambda step: step()) -> Verdict:
    """Compile the model and return the verdict. Each compiled step goes through `run_step`, which may record it."""
    check = _CHECKS.get(model.mode, check_on_ranks if model.variant.parallel else check_model)
    verdict = check(model, compiler, run_step)
    if model.variant.parallel:
        verdict = with_faulty_rank(verdict, lambda own: check(model, own, lambda step: step()), compiler)
        return with_own_draws_checked(verdict, model, compiler)
    if model.mode != GENERATE:  # its tokens cannot be compared call by call
        verdict = with_kernels_of_large_tensors(verdict, model, compiler, run_step)
    return with_quantization_error(verdict, model) if model.variant.quantize else verdict
