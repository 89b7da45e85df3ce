"""The calls that a model is checked with."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal

import torch

from compilewatch.contract.case import Case
from compilewatch.stages import models
from compilewatch.stages.accuracy.sides import Call
from compilewatch.stages.compilers import Compiler
from compilewatch.stages.step import Step
from compilewatch.stages.tensors import batch_size_of, roll_an_input, with_batch_size

# What a call's inputs are: as they stand, rotated, the model's other_inputs(), or one row longer.
Inputs = Literal["same", "rolled", "other", "longer"]


def scripts(case: Case) -> list[list[Inputs]]:
    """Best first. The inputs that we derive may not suit a model, and then the next script is tried."""
    rolled: list[Inputs] = ["same", "rolled", "rolled"]
    same: list[Inputs] = ["same"] * 3
    last: list[Inputs] = ["longer", "other"] if case.compiler.dynamic else ["other"]
    if case.compiler.ahead_of_time:  # an exported program is for one shape
        return [rolled, same]
    return [[*start, end] for end in last for start in (rolled, same)]


def calls(
    case: Case,
    device: str,
    script: list[Inputs],
    compiler: Compiler | None = None,
    around: Callable[[], AbstractContextManager[Any]] = nullcontext,
    *,
    float64: bool = False,
) -> Iterator[Call]:
    if float64 and case.dtype == "autocast":
        case = case.model_copy(update={"dtype": "native"})
    program = models.build(case, device, float64=float64)
    step = Step(program, case, device, compiler)
    run = partial(_in_float64, step) if float64 else step

    def watched() -> Any:
        with around():
            return run()

    for inputs in script:
        if inputs == "rolled":
            roll_an_input(program.inputs)
        elif inputs != "same" and program.other_inputs:
            models.seed(0)
            program.inputs = program.other_inputs()
        elif inputs == "longer" and (size := batch_size_of(program.inputs)):
            program.inputs = with_batch_size(program.inputs, size + 1)
        elif inputs != "same":
            return
        graphs = case.compiler.mode in ("reduce-overhead", "max-autotune") or case.compiler.options.get(
            "triton.cudagraphs"
        )
        yield Call(watched, step.state, reuses_outputs=device == "cuda" and bool(graphs))


def _in_float64(step: Step) -> Any:
    """So that tensors which the model makes on the way are float64 too."""
    usual = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        return step()
    finally:
        torch.set_default_dtype(usual)
