"""Compiled calls that each change one thing which eager does not, or return or raise something in another form."""

import contextlib
import enum
import random
from collections import namedtuple
from types import FunctionType, SimpleNamespace

import numpy as np
import torch


class Phase(enum.Enum):
    WARM = 1
    COLD = 2


state = SimpleNamespace(
    array=np.ones(3),
    tokens=np.ones(3, np.ulonglong),
    scalar=np.float32(1),
    phase=Phase.WARM,
    act=torch.relu,
    dtype=torch.float32,
    tags={1},
    order={"a": 1, "b": 2},
    cells={(1, 2): 1},
    pair=(1, 2),
    first=[],
    second=[],
    empty=SimpleNamespace(),
    weight=torch.ones(2, requires_grad=True),
    generator=torch.Generator(),
    rng=random.Random(0),
    numpy_rng=np.random.default_rng(0),
    raw=bytearray(2),
)
EFFECTS = {
    "array": lambda _: state.array.fill(2),
    "tokens": lambda _: state.tokens.fill(2),
    "scalar": lambda _: setattr(state, "scalar", np.float32(2)),
    "member": lambda _: setattr(state, "phase", Phase.COLD),
    "function": lambda _: setattr(state, "act", torch.tanh),
    "dtype": lambda _: setattr(state, "dtype", torch.float64),
    "set": lambda _: state.tags.symmetric_difference_update({1, 2}),
    "order": lambda _: state.order.update(a=state.order.pop("a")),
    "key": lambda _: state.cells.update({(3, 4): state.cells.pop((1, 2))}),
    "container": lambda _: setattr(state, "pair", [1, 2]),
    "identity": lambda _: setattr(state, "second", state.first),
    "attribute": lambda _: setattr(state.empty, "fresh", 1),
    "frozen": lambda _: state.weight.requires_grad_(False),
    "generator": lambda _: torch.rand(1, generator=state.generator),
    "rng": lambda _: state.rng.random(),
    "numpy_rng": lambda _: state.numpy_rng.random(),
    "raw": lambda _: state.raw.append(1),
    "attached": lambda outputs: outputs[0].requires_grad_(),
}


def with_effect(effect):
    def backend(graph, inputs):
        def run(*args):
            effect(outputs := graph.forward(*args))
            return outputs

        return run

    return torch.compile(backend=backend)


def template(x, s):
    return x + 1


for name, effect in EFFECTS.items():
    with_effect(effect)(FunctionType(template.__code__.replace(co_name=name, co_qualname=name), globals()))(
        torch.ones(2), state
    )

Pair = namedtuple("Pair", ["low", "high"])
forms = [Pair]


def unguarded(function):
    return torch.compile(function, backend="eager", options={"guard_filter_fn": lambda guards: [False] * len(guards)})


@unguarded
def returns_another_class(x):
    return forms[0](x + 1, x + 2)


@unguarded
def skips_a_draw(x):
    if forms[0] is not Pair:
        random.random()
    return x + 1


for forms[0] in (Pair, namedtuple("Span", ["low", "high"])):
    returns_another_class(torch.ones(2)), skips_a_draw(torch.ones(2))


@unguarded
def misses_an_exception(x, table):
    return x + 6 // len(table)


misses_an_exception(torch.ones(2), {"step": 1}), misses_an_exception(torch.ones(2), {})


@torch.compile(backend=lambda graph, inputs: lambda x: [graph(x)[0].to_sparse()])
def sparse(x):
    return x + 1


sparse(torch.ones(2))


@torch.compile(backend=lambda graph, inputs: lambda x: [graph(x)[0].where(x < 0, 1)])
def large_beside_a_mask(x):
    return x.where(x > 0, -1e9)


large_beside_a_mask(torch.randn(1 << 22).bfloat16())


@torch.compile(backend="eager")
def by_identity(x, table):
    return x * table[id(x)]


by_identity(x := torch.ones(2), {id(x): 2})


@torch.compile(backend=lambda graph, inputs: lambda x: graph(x.float()))
def unrounded_threshold(x):
    return x == 3.14


unrounded_threshold(torch.tensor([3.14, 1], dtype=torch.bfloat16))
transposing = torch.compile(backend=lambda graph, inputs: lambda x: [graph(x)[0].t().contiguous().t()])


@transposing
def read_in_memory_order(x):
    return x + 1


@transposing
def read_by_index(x):
    return x + 2


def first_two():
    return read_in_memory_order(torch.rand(2, 3)).as_strided([2], [1])


first_two(), read_by_index(torch.rand(2, 3))


@torch.compile(backend=lambda graph, inputs: lambda *args: [each + 1 for each in graph(*args)])
def imports_a_library(x):
    import wave  # it defines a namedtuple, with `eval`

    return x + wave.WAVE_FORMAT_PCM


imports_a_library(torch.ones(2))


lines = []


@torch.compile(backend=lambda graph, inputs: lambda x: [graph(x)[0] * 3])
def logs_other_numbers(x):
    lines.append(f"shares {x + 1}")


logs_other_numbers(torch.ones(2))


def with_runtime_errors(graph, inputs):
    def run(*args):
        with contextlib.suppress(IndexError):
            return graph.forward(*args)
        raise RuntimeError("index out of bounds")

    return run


@torch.compile(backend=with_runtime_errors)
def escapes_its_handler(x, index):
    return x[index]


@torch.compile(backend=with_runtime_errors)
def meets_its_handler(x, index):
    return x[index]


@torch.compile(backend=with_runtime_errors)
def meets_another_handler(x, index):
    return x[index]


@torch.compile(backend=with_runtime_errors)
def meets_a_handler_like_eagers(x, index):
    return x[index]


try:
    meets_another_handler(torch.ones(2), torch.tensor([5]))
except LookupError:
    print("dropped")
except Exception:
    print("kept")
try:
    try:
        meets_a_handler_like_eagers(torch.ones(2), torch.tensor([5]))
    except IndexError:
        raise
except IndexError:
    print("dropped")
except RuntimeError:
    print("dropped")


def look_up(function):
    with contextlib.suppress(IndexError):
        function(torch.ones(2), torch.tensor([5]))


def look_up_anything(function):
    with contextlib.suppress(IndexError, RuntimeError):
        function(torch.ones(2), torch.tensor([5]))


with contextlib.suppress(RuntimeError):
    look_up(escapes_its_handler)
look_up_anything(meets_its_handler)


class Shifted(torch.nn.Tanh):
    pass


class Doubled(torch.nn.Tanh):
    pass


class Clamped(torch.nn.Tanh):
    pass


class CompiledInPlace(torch.nn.Tanh):
    pass


class WithItsOwnHook(torch.nn.Tanh):
    pass


with torch.nn.modules.module.register_module_forward_pre_hook(lambda module, args: args[0] - 1):
    torch.compile(Shifted(), backend="eager")(torch.ones(2))
    (in_place := CompiledInPlace()).compile(backend="eager")
    in_place(torch.ones(2))
with torch.nn.modules.module.register_module_forward_hook(lambda module, args, output: output * 2):
    torch.compile(Doubled(), backend="eager")(torch.ones(2))
with torch.nn.modules.module.register_module_forward_hook(lambda module, args, output: output.clamp(max=0.5)):
    torch.compile(Clamped(), backend="eager")(torch.ones(2))  # a second time changes nothing
    wrapper = torch.compile(WithItsOwnHook(), backend="eager")
    wrapper.register_forward_hook(lambda module, args, output: -output)
    wrapper(torch.ones(2))


@torch.compile(backend="eager")
def invalid_spread(x):
    return torch.distributions.Normal(x, -x).entropy()


@torch.compile(backend="eager")
def valid_spread(x):
    return torch.distributions.Normal(x, x).entropy(), torch.distributions.Bernoulli(logits=x)


@torch.compile(backend="eager")
def validation_declined(x):
    return torch.distributions.Bernoulli(x / 2).log_prob(x / 2)


invalid_spread(torch.ones(2)), valid_spread(torch.ones(2))
torch.distributions.Distribution.set_default_validate_args(False)
validation_declined(torch.ones(2))


served = SimpleNamespace(requests=0, gains=random.Random(0))


@torch.compile(backend="eager")
def counts_before_it_fails(x, index):
    served.requests += 1
    return x[index]


@torch.compile(backend="eager")
def draws_after_it_fails(x, index):
    return x[index] * served.gains.random()


@torch.compile(backend="eager")
def fails_before_it_counts(x, index):
    result = x[index]
    served.requests += 1
    return result


for function in (counts_before_it_fails, draws_after_it_fails, fails_before_it_counts):
    look_up(function)


class LazyAndRandom(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.LazyLinear(256)

    def forward(self, x):
        return self.linear(x) * torch.rand(256)  # Dynamo undoes the draws of the weights, so this repeats them


torch.compile(LazyAndRandom(), backend="eager")(torch.ones(4))
