"""Faults of several kinds, each of which needs something other than its arguments to be saved."""

import torch
from torch import nn

torch.manual_seed(0)
torch.set_float32_matmul_precision("high")
torch._dynamo.config.specialize_float = True


@torch.library.custom_op("to_diagnose::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2


double.register_fake(torch.empty_like)
double.register_autograd(lambda context, gradient: gradient * 2)
head, hooked = nn.Linear(16, 1), nn.Sequential(nn.Linear(3, 3), nn.Tanh())


# Compiled, the backward pass runs under the caller's autocast, where a scaled gradient overflows.
@torch.compile(backend="aot_eager")
def replayed(x):
    x = x.sin().cos().exp().sigmoid()
    with torch.autocast("cpu", enabled=False):
        return head(x.float())  # in replayed


@torch.compile(backend="aot_eager")
def with_operator(x):
    x = double(x.sin()).cos().exp().sigmoid()
    with torch.autocast("cpu", enabled=False):
        return nn.functional.linear(
            x.float(),
            head.weight,
        )


@torch.compile(backend="aot_eager")
def misses_a_hook(x):
    x = x + 1
    return hooked(x)  # in misses_a_hook


@torch.compile(backend=lambda graph, inputs: lambda *args: [graph(*args)[0] + 1])
def not_repeatable(x):
    return x.sin()


for function in (replayed, with_operator):
    with torch.autocast("cpu", dtype=torch.float16):
        output = function(torch.randn(8, 16))
    (output.sum() * 2.0**18).backward()
for call in range(3):
    if call == 2:
        hooked[1].register_forward_hook(lambda module, inputs, output: -output)
    misses_a_hook(torch.randn(3))
not_repeatable(torch.randn(3))


class Halving(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs or {})
        return result * 0.5 if function is torch.add else result


@torch.compile(backend="aot_eager")
def loses_a_subclass(x):
    return torch.add(x, x).relu()


loses_a_subclass(torch.ones(2).as_subclass(Halving))
