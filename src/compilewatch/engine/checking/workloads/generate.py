"""Check the generate workload, and keep how far each token's logits were from eager's."""

from collections.abc import Iterator
from typing import Any

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Outcome, Trajectory, TrajectoryPoint
from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.model_check import check_model
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.workloads.points import finite_or_none
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.workloads import build_workload
from compilewatch.engine.subjects.workloads.generate import Generate, logits_name
from compilewatch.engine.tensors import Function


def check_generate(case: Case, device: Device, compiler: Compiler, run_step: Function) -> Outcome:
    """The logits are judged like any other outputs. The workload makes that fair, by following eager's tokens."""
    compiled_logits: dict[str, torch.Tensor] = {}

    def keeping_first(step: Function) -> Any:
        outputs = run_step(step)
        if not compiled_logits:
            compiled_logits.update({name: to_dense_cpu(each).clone() for name, each in outputs.items()})
        return outputs

    outcome = check_model(case, device, compiler, keeping_first)
    eager = build_workload(case, device)
    assert isinstance(eager, Generate)
    with phase("generating eagerly", "eager_error"):
        seed_all(1)
        eager_logits = eager.step()
    points = list(_points(eager, eager_logits, compiled_logits))
    return outcome.model_copy(update={"trajectory": Trajectory(points=points)})


def _points(workload: Generate, eager: dict[str, Any], compiled: dict[str, Any]) -> Iterator[TrajectoryPoint]:
    for length in workload.prompt_lengths:
        for number in range(1, workload.new_tokens + 1):
            expected, actual = to_dense_cpu(eager[logits_name(number, length)]), compiled[logits_name(number, length)]
            if actual.shape == expected.shape:
                token = expected.argmax(-1, keepdim=True)
                values = [float(each.double().log_softmax(-1).gather(-1, token).mean()) for each in (expected, actual)]
                yield TrajectoryPoint(
                    step=number,
                    label=f"prompt of {length}",
                    eager_value=finite_or_none(values[0]),
                    compiled_value=finite_or_none(values[1]),
                    error=finite_or_none(error_norms(actual, expected).relative),
                )
