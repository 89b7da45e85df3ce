"""Choose what a backward pass starts from."""

import zlib
from typing import Any

import torch

from compilewatch.engine.internals.tensor_kinds import wrapped_tensors
from compilewatch.engine.process.phases import own_work
from compilewatch.engine.tensors import named_leaves


def differentiable_outputs(outputs: Any) -> dict[str, torch.Tensor]:
    """Return the outputs to backpropagate from. Of a sparse or nested one, that is the dense tensor of its values."""
    roots = {name: leaf for name, leaf in named_leaves(outputs, "output") if getattr(leaf, "requires_grad", False)}
    for name, root in roots.items():
        if root.is_nested or root.layout != torch.strided:
            with own_work(f"finding the values of {name}"):
                roots[name] = (
                    root.to_dense() if root.is_mkldnn else (root.coalesce() if root.is_sparse else root).values()
                )
    return roots


def seeded_cotangent(name: str, output: torch.Tensor) -> torch.Tensor:
    """Return the gradient to backpropagate into the output of that name.

    It is random, because backpropagating a plain sum hides faults. Its values are multiples of 1/16, so they are the
    same in every dtype.
    """
    with own_work(f"drawing a gradient for {name}"), torch.no_grad():
        generator = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        values = torch.randn(output.shape, generator=generator, dtype=torch.float32, device="cpu")
        values = ((values * 16).round() / 16).to(output.device, output.dtype)
        # A compiled backward pass expects the gradient of a wrapper subclass to be one too.
        return torch.zeros_like(output) + values if wrapped_tensors(output) else values
