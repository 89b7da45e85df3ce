"""Test the compiled code's own random numbers under `ddp` or `fsdp`."""

import torch

from compilewatch.engine.checking.checker import USED_EAGER_RNG
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.checking.random_draws import UNKNOWN_BACKWARD_DRAWS, RandomCheck
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads.on_ranks import agreed_verdict
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import COMPILED_PHASE, phase
from compilewatch.engine.ranks import on_any_rank
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model

_SCHEDULE: list[InputChange] = ["same", "same"]  # DDP rebuilds its buckets after the first step


def with_own_draws_checked(verdict: Verdict, model: Model, compiler: Compiler) -> Verdict:
    """Take the verdict on a compile with eager's generator, which no user runs. Every rank must call this."""
    if not on_any_rank(verdict.passed and USED_EAGER_RNG in verdict.warnings):
        return verdict
    model = model.as_single_pass()
    torch.compiler.reset()
    eager, compiled = model.new_workload(), model.new_workload(compiler)
    with phase("running the compiled code with its own generator", "error", COMPILED_PHASE), threads.use_all():
        compiled.run_schedule(_SCHEDULE)
    with phase("checking the compiled code's random numbers", "inconclusive"), threads.use_all():
        eager.run_schedule(_SCHEDULE)
        check = RandomCheck(eager, compiled)
        faults = check.faults()
    if on_any_rank(bool(faults)):
        CheckSetup.save(model, compiler.folder, _SCHEDULE, uses_eager_rng=False)
        return agreed_verdict(faults[0] if faults else verdict)
    return verdict if check.checked_gradients else verdict.doubted("other_draws", UNKNOWN_BACKWARD_DRAWS)
