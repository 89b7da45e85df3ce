"""Differences from eager that are not in a function's outputs, and exceptions that are the program's own."""

import contextlib
import os
from functools import lru_cache, partial

import torch
from functorch.compile import make_boxed_func
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch.utils.flop_counter import FlopCounterMode

compile = partial(torch.compile, backend="aot_eager")
torch.manual_seed(0)
layer, idle = nn.Linear(4, 4), nn.Linear(4, 4)
failing = partial(contextlib.suppress, RuntimeError)


def leaf():
    return torch.randn(2, 4, requires_grad=True)


def scaling(graph, inputs):
    return make_boxed_func(lambda *args: [each if each is None else each * 1.01 for each in graph(*args)])


wrong_backward = aot_autograd(fw_compiler=lambda graph, inputs: make_boxed_func(graph.forward), bw_compiler=scaling)


@torch.compile(backend=wrong_backward)
def saliency(x):
    return x.tanh()


torch.autograd.grad(saliency(x := leaf()).sum(), x)


@torch.compile(backend=wrong_backward)
def not_replayed(x):
    y = x.tanh()
    os.system("true")
    return y


not_replayed(leaf()).sum().backward()


def scaling_the_first(graph, inputs):
    return make_boxed_func(lambda *args: [each * scale for each, scale in zip(graph(*args), (1.01, 1), strict=True)])


@torch.compile(backend=aot_autograd(fw_compiler=lambda graph, _: make_boxed_func(graph), bw_compiler=scaling_the_first))
def wrong_in_the_second_pass(weight, x):
    return (weight.sin() * x.cos()).sum()


loss = wrong_in_the_second_pass(leaf(), x := leaf())
torch.autograd.grad(loss, x, retain_graph=True)
loss.backward()


@torch.library.custom_op("example::total", mutates_args=())
def total(x: torch.Tensor) -> torch.Tensor:
    return x.sum()


total.register_fake(lambda x: x.new_empty(()))


@torch.compile(backend=lambda graph, inputs: lambda x: graph(x * 1.01))
def wrong_argument(x):
    return total(x.sin())


wrong_argument(torch.randn(4))


@compile
def idle_head(x):
    return layer(x), idle(x)


idle_head(torch.randn(4))[0].sum().backward()


@compile
def returned_intermediate(x):
    hidden = layer(x)
    return hidden, hidden.tanh()


hidden, output = returned_intermediate(torch.randn(4))
hidden.retain_grad()
output.sum().backward()


@compile
def unwatched_intermediate(x):
    hidden = layer(x)
    return hidden, hidden.sin()


unwatched_intermediate(torch.randn(4))[1].sum().backward()


@torch.compile(backend=lambda graph, inputs: lambda x: [x])
def aliases_its_input(x):
    return x.clone()


aliases_its_input(torch.ones(2))


@torch.compile(backend=lambda graph, inputs: lambda x: [x])
def should_raise(x):
    return torch.bernoulli(x)


should_raise(torch.full((2,), 1.5))


def refusing(graph, inputs):
    raise RuntimeError("no kernel for integers")


@torch.compile(backend=refusing)
def refused_by_eager_too(x):
    return nn.functional.adaptive_avg_pool2d(x, 2)


with failing():
    refused_by_eager_too(torch.ones(1, 5, 5, dtype=torch.int64))


@torch.compile(backend=lambda graph, inputs: lambda weight: graph(weight) and [weight.sub_(1e-5).sum()])
def small_update(weight):
    return weight.sub_(1e-4).sum()


small_update(torch.ones(64))


def drops_tangents(graph, inputs):
    return lambda x: [each.detach() for each in graph(x)]


@torch.compile(backend=drops_tangents)
def loses_its_gradient(x):
    return x.sin()


loses_its_gradient(leaf())


@torch.compile(backend=lambda graph, inputs: lambda a, b: graph(a, b.detach()))
def loses_one_path(a, b):
    return a * b


loses_one_path(leaf(), leaf()).sum().backward()
yielded = []


@compile
def runs_a_generator_early(x):
    def items():
        for factor in range(3):
            yielded.append(factor)
            yield x * factor

    return items()


runs_a_generator_early(torch.ones(1))


@compile
def loses_a_return_value(x):
    def items():
        yield x * 2
        return 5

    return items()


def with_a_local_class():
    events = []

    class Timer:
        def __init__(self):
            events.append("started")

    @compile
    def loses_a_methods_append(x):
        Timer()
        return x + 1

    return loses_a_methods_append


loses_a_return_value(torch.ones(1)), with_a_local_class()(torch.ones(1))
hooked, seen = nn.Sequential(nn.Tanh()), []


@torch.compile(backend="eager")
def misses_an_append(x):
    return hooked(x)


for call in range(1, 200):  # far more than are checked: it is the new hook that asks for a check
    if call == 190:
        hooked[0].register_forward_hook(lambda *_: seen.append("called"))
    misses_an_append(torch.ones(2))


factors = [1.0]


@lru_cache
def first_factor(name):
    return factors[-1]


@compile
def ignores_a_cache(x):
    return x * first_factor("scale")


first_factor("other"), first_factor("scale"), factors.append(2.0), ignores_a_cache(torch.ones(2))
loads = [0]


@lru_cache
def loaded(name):
    loads[0] += 1
    return torch.ones(2)


@compile
def repeats_a_cached_call(x):
    return x * loaded("table")


@compile
def follows_a_cleared_cache(x):
    return x * first_factor("cleared")


for factor in (3.0, 4.0):
    repeats_a_cached_call(torch.ones(2))
    factors.append(factor), first_factor.cache_clear(), follows_a_cleared_cache(torch.ones(2))


@compile
def differentiated_twice(x):
    return layer(x).sigmoid()


with failing():
    [slope] = torch.autograd.grad(differentiated_twice(x := leaf()).sum(), x, create_graph=True)
    slope.sum().backward()


@compile
def two_passes(a, b):
    return (a * 2).sin(), (b * 2).cos()


first, second = two_passes(leaf() + 1, leaf() + 1)
first.sum().backward()
with failing():
    second.sum().backward()


@compile
def own_second_pass(x):
    return x.sin(), x.sin().cos()


first, _ = own_second_pass(leaf())
first.sum().backward()
with failing():
    first.sum().backward()


@compile
def own_lossy_hooks(x):
    return layer(x).tanh()


with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.bfloat16, torch.Tensor.float):
    output = own_lossy_hooks(leaf())
output.sum().backward()


@compile
def own_change_in_place(x):
    return x.exp()


with failing():
    own_change_in_place(leaf()).add_(1).sum().backward()


def leaving_behind(enter):
    """Return a backend whose code changes torch's state, and does not put it back."""
    return lambda graph, inputs: lambda *args: (graph(*args), enter())[0]


overrides_off = torch._C.DisableTorchFunctionSubclass()


@torch.compile(backend=leaving_behind(overrides_off.__enter__))
def leaves_overrides_off(x):
    return x + 1


leaves_overrides_off(torch.ones(2))
overrides_off.__exit__(None, None, None)


@torch.compile(backend=leaving_behind(torch.autograd.forward_ad.enter_dual_level))
def leaves_a_level_open(x):
    return x + 2


leaves_a_level_open(torch.ones(2))
torch.autograd.forward_ad.exit_dual_level()


class Counted(torch.Tensor):
    pass


counted = torch.ones(2).as_subclass(Counted)
counted.uses = 0


@torch.compile(backend=leaving_behind(lambda: vars(counted).update(uses=7)))
def changes_an_attribute(x):
    return x + 3


for _ in range(2):
    counted.uses = 0
    changes_an_attribute(counted)


def under_a_mode(graph, inputs):
    def run(*args):
        with FlopCounterMode(display=False):
            return graph(*args)

    return run


def is_observed():
    return torch._C._len_torch_dispatch_stack() > 0


@torch.compiler.allow_in_graph
def branching(x, forward, backward):
    """Like `torch.quantile`, it has one branch for plain tensors, and one for tracing and dispatch modes."""
    return x + forward + backward * (x - x.detach()) if is_observed() else x + 0


@torch.compile(backend=under_a_mode)
def takes_the_traced_branch(x):
    return branching(x, 1, 0)


@torch.compile(backend=under_a_mode)
def takes_the_traced_formula(x):
    return branching(x, 0, 1)


@torch.compile(backend="eager")
def takes_eagers_branch(x):
    return branching(x, 1, 0), branching(x, 0, 1)


takes_the_traced_branch(leaf())
takes_the_traced_formula(leaf()).sum().backward()
takes_eagers_branch(leaf())[1].sum().backward()


@torch.compile(backend=lambda graph, inputs: torch.inference_mode()(graph.forward))
def changes_an_inference_tensor(x):
    return x.add_(1).sum()


@torch.compile(backend="eager")
def own_inference_tensor(x):
    return layer(x)


with torch.inference_mode():
    read_only = torch.ones(4)
changes_an_inference_tensor(read_only)
with failing():
    own_inference_tensor(read_only)


@compile
def differentiated_under_vmap(x):
    return x.tanh().sum(1)


losses = differentiated_under_vmap(x := leaf())
with failing():
    torch.vmap(lambda row: torch.autograd.grad(losses, x, row)[0])(torch.eye(2))
