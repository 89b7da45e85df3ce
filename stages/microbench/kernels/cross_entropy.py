"""The loss of each row of logits. Shapes are tokens x vocabulary."""

import torch
from torch import Tensor

from compilewatch.stages.microbench.kernels import softmax

SHAPES = {
    "cpu": [(2048, 256), (251, 4099), (36, 262144)],
    "cuda": [(32768, 256), (32768, 4096), (32768, 65536), (8192, 262144), (4099, 1023), (8191, 50257)],
}
PATTERNS = ["random", "large"]
BACKWARD = True
ROW_INPUTS = [0, 1]
BACKENDS = {
    "liger": {"needs": "liger_kernel", "device": "cuda", "overwrites_inputs": True},  # with their gradient
    "quack": {"needs": "quack", "device": "cuda", "returns": "float32"},
}


def inputs(shape: tuple[int, int], dtype: torch.dtype, pattern: str) -> tuple[Tensor, ...]:
    tokens, vocabulary = shape
    return *softmax.inputs(shape, dtype, pattern), torch.randint(vocabulary, (tokens,))


def eager(logits: Tensor, targets: Tensor) -> Tensor:
    return torch.nn.functional.cross_entropy(logits, targets, reduction="none")


def liger(logits: Tensor, targets: Tensor) -> object:
    from liger_kernel.transformers.functional import liger_cross_entropy

    return liger_cross_entropy(logits, targets, reduction="none")


def quack(logits: Tensor, targets: Tensor) -> object:
    from quack import cross_entropy

    return cross_entropy(logits, targets, reduction="none")


def ideal_bytes(logits: Tensor, targets: Tensor, backward: bool = False) -> int:
    """Backward reads all that again, and writes the logits' gradient."""
    forward = logits.nbytes + targets.nbytes + len(logits) * logits.element_size()
    return 2 * forward + logits.nbytes if backward else forward
