"""Tally activations with a custom operator inside a repeated region. After pytorch/pytorch#186807."""

import torch

torch.manual_seed(0)


@torch.library.custom_op("stats::tally", mutates_args=("total",))
def tally(total: torch.Tensor, values: torch.Tensor) -> None:
    total += values.abs()


@torch.compiler.nested_compile_region
def block(x, total):
    tally(total, x)
    return x.sin() + total


@torch.compile(backend="aot_eager")
def network(x, total):
    return block(block(x, total), total)


total = torch.zeros(4)
for _ in range(2):
    print(f"{network(torch.rand(4), total).sum():.3f} {total.sum():.3f}")
