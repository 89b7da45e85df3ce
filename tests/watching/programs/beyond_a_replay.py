"""Right functions whose Python cannot be replayed, or whose backward pass starts in an unusual way.

It prints whatever a second run of their side effects would change.
"""

import ctypes
import itertools
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Unpack

import torch
import typing_extensions
from torch import nn
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

compile = partial(torch.compile, backend="aot_eager")
torch.manual_seed(0)
layer, operator_calls, steps = nn.Linear(4, 4), [], range(4)


def rows():
    return torch.randn(2, 4, requires_grad=True)


@torch.library.custom_op("example::scale", mutates_args=())
def scale(x: torch.Tensor, factor: float = 2) -> torch.Tensor:
    operator_calls.append("scale")
    return x * factor


@torch.library.custom_op("example::bump", mutates_args=("x",))
def bump(x: torch.Tensor) -> None:
    operator_calls.append("bump")
    x.add_(1)


scale.register_fake(lambda x, factor=2: torch.empty_like(x))
scale.register_autograd(
    lambda context, gradient: (scale(gradient, context.factor), None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "factor", inputs[1]),
)


@compile
def custom_operators(x, total):
    bump(total)
    return scale(x.sin(), 3).cos() + scale(x) + total


library = ctypes.CDLL(None)
c_rand = library.rand


@compile
def bound_c_function(x):
    return layer(x) + torch.compiler.disable(lambda: c_rand() % 5)()


@compile
def imports_ctypes(x):
    y = layer(x)
    torch._dynamo.graph_break()
    import ctypes

    return y + ctypes.CDLL(None).rand() % 5


scaler = torch.cuda.amp.GradScaler()
scaler._init_scale = 64.0  # without a GPU, it sets none
annotations = [Unpack[tuple[int, int]], typing_extensions.Unpack]


@compile
def changes_a_scaler(x):
    scaler._init_scale /= 2
    return layer(x) + len(annotations)


class Reentrant(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


class NotReentrant(Reentrant):
    def forward(self, x):
        return super().forward(x).sin()


class UnderCompiledAutograd(nn.Linear):
    def forward(self, x):
        return super().forward(x).cos()


@compile
def input_gradient(x):
    return layer(x).sigmoid()


@compile
def branches(x):
    return torch.cond(x.sum() > 0, lambda y: layer(y).sin(), lambda y: layer(y).cos(), (x,))


@compile
def checkpoints_a_dropout(x):
    return checkpoint(lambda y: nn.functional.dropout(layer(y), 0.5).sin(), x, use_reentrant=False)


@compile
def changes_an_intermediate(hidden):
    return hidden.mul_(2).sin()


@compile
def in_a_worker(x):
    return layer(x).exp()


@compile
def attends(x):
    return flex_attention(x, x, x, score_mod=lambda score, batch, head, row, column: score + row - column)


@torch.compiler.nested_compile_region
def region(x):
    return scale(x).sin()


@compile
def repeats_a_region(x):
    return region(region(x))


@compile
def yields(x):
    return (x * factor for factor in range(3))


total, reentrant, not_reentrant = torch.zeros(4), compile(Reentrant(4, 4)), compile(NotReentrant(4, 4))
under_compiled_autograd = compile(UnderCompiledAutograd(4, 4))
for _ in steps:
    custom_operators(rows(), total).sum().backward()
    for function in (
        bound_c_function,
        imports_ctypes,
        changes_a_scaler,
        branches,
        checkpoints_a_dropout,
        repeats_a_region,
    ):
        (loss := function(rows()).sum()).backward()
        print(loss.item())
    checkpoint(reentrant, rows(), use_reentrant=True).sum().backward()
    checkpoint(not_reentrant, rows(), use_reentrant=False).sum().backward()
    loss = under_compiled_autograd(rows()).sum()
    with torch._dynamo.compiled_autograd._enable(compile):
        loss.backward()
    print(torch.autograd.grad(input_gradient(x := rows()).sum(), x))
    (changes_an_intermediate(hidden := layer(rows())) + hidden).sum().backward()
    with ThreadPoolExecutor(1) as worker:
        worker.submit(lambda: in_a_worker(rows()).sum().backward()).result()
    print(attends(torch.randn(1, 1, 8, 4)).sum(), list(yields(torch.ones(1))))
print(operator_calls, total, c_rand(), scaler._init_scale, layer.weight.grad)
print([each.grad for each in itertools.chain(reentrant.parameters(), under_compiled_autograd.parameters())])


def with_a_global_hook():
    layers = []

    @torch.compile(backend="eager")
    def under_a_global_hook(x):
        return layer(x)

    with nn.modules.module.register_module_forward_hook(lambda module, *_: layers.append(module)):
        under_a_global_hook(rows()).sum().backward()
    print([type(each).__name__ for each in layers])


with_a_global_hook()
