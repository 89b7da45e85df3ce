"""Measure what quantizing costs, apart from what compiling does."""

import math
from dataclasses import replace

import torch

from compilewatch.engine.checking.error_norms import error_norms
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.quantization import quantized_elements
from compilewatch.engine.tensors import tensors_in


def with_quantization_error(verdict: Verdict, model: Model) -> Verdict:
    """Return the verdict with the distance of eager with quantized weights from eager without."""
    try:
        with phase("measuring the error of quantizing", "inconclusive"):
            quantized, elements, quantized_count = _run_eagerly(model)
            plain, _, _ = _run_eagerly(model.with_variant(quantize=None))
            pairs = [(a, b) for a, b in zip(quantized, plain, strict=True) if a.shape == b.shape]
            error = max((error_norms(*pair).relative for pair in pairs), default=math.inf)
    except Aborted as failure:
        return verdict.with_warnings([str(failure).partition("\n")[0]])
    finite_error = error if math.isfinite(error) else None
    return replace(verdict, quantization_error=finite_error, quantized_share=quantized_count / elements)


def _run_eagerly(model: Model) -> tuple[list[torch.Tensor], int, int]:
    """Return the floating-point outputs, the number of the parameters' elements, and how many of them are quantized."""
    workload = model.new_workload()
    seed_all(1)
    outputs = [to_dense_cpu(each) for each in tensors_in(workload.step()) if each.is_floating_point()]
    return outputs, sum(each.numel() for each in workload.module.parameters()), quantized_elements(workload.module)
