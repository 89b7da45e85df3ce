"""Check the generate workload, and keep how far each token's logits were from eager's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.model_check import check_model
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process.phases import phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.workloads.generate import Generate, logits_name
from compilewatch.engine.tensors import Function


def check_generate(model: Model, compiler: Compiler, run_step: Function) -> Verdict:
    """The logits are judged like any other outputs. The workload makes that fair, by following eager's tokens."""
    compiled_logits: dict[str, torch.Tensor] = {}

    def keeping_first(step: Function) -> Any:
        outputs = run_step(step)
        if not compiled_logits:
            compiled_logits.update({name: to_dense_cpu(each).clone() for name, each in outputs.items()})
        return outputs

    verdict = check_model(model, compiler, keeping_first)
    eager = model.new_workload()
    assert isinstance(eager, Generate)
    with phase("generating eagerly", "eager_error"):
        seed_all(1)
        eager_logits = eager.step()
    return replace(verdict, trajectory=tuple(_points(eager, eager_logits, compiled_logits)))


def _points(workload: Generate, eager: dict[str, Any], compiled: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for length in workload.prompt_lengths:
        for number in range(1, workload.new_tokens + 1):
            expected, actual = to_dense_cpu(eager[logits_name(number, length)]), compiled[logits_name(number, length)]
            if actual.shape == expected.shape:
                token = expected.argmax(-1, keepdim=True)
                values = [float(each.double().log_softmax(-1).gather(-1, token).mean()) for each in (expected, actual)]
                yield {
                    "step": number,
                    "label": f"prompt of {length}",
                    "eager_value": values[0],
                    "compiled_value": values[1],
                    "error": error_norms(actual, expected).relative,
                }
