"""Measure what quantizing costs, apart from what compiling does."""

import math

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.outcomes import with_warnings
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.devices import Device
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.quantization import quantized_elements
from compilewatch.engine.subjects.workloads import build_workload
from compilewatch.engine.tensors import tensors_in


def with_quantization_error(outcome: Outcome, case: Case, device: Device) -> Outcome:
    """Return the outcome with the distance of eager with quantized weights from eager without."""
    try:
        with phase("measuring the error of quantizing", "inconclusive"):
            quantized, elements, quantized_count = _run_eagerly(case, device)
            plain, _, _ = _run_eagerly(case.with_variant(quantize=None), device)
            pairs = [(a, b) for a, b in zip(quantized, plain, strict=True) if a.shape == b.shape]
            error = max((error_norms(*pair).relative for pair in pairs), default=math.inf)
    except Aborted as failure:
        return with_warnings(outcome, [str(failure).partition("\n")[0]])
    update = {
        "quantization_error": error if math.isfinite(error) else None,
        "quantized_share": quantized_count / elements,
    }
    return outcome.model_copy(update={"accuracy": (outcome.accuracy or Accuracy()).model_copy(update=update)})


def _run_eagerly(case: Case, device: Device) -> tuple[list[torch.Tensor], int, int]:
    """Return the floating-point outputs, the number of the parameters' elements, and how many of them are quantized."""
    workload = build_workload(case, device)
    seed_all(1)
    outputs = [to_dense_cpu(each) for each in tensors_in(workload.step()) if each.is_floating_point()]
    return outputs, sum(each.numel() for each in workload.module.parameters()), quantized_elements(workload.module)
