"""Pass each layer its input through a global context. After pytorch/pytorch#191821."""

import torch

torch.manual_seed(0)


class Context:
    def __init__(self, value):
        self.value = value


context = Context(torch.zeros(3))


@torch.compiler.nested_compile_region
def block():
    return context.value.tanh() * 2


@torch.compile(backend="aot_eager")
def run(x):
    global context
    for _ in range(3):
        context = Context(x)
        x = block()
    return x


for _ in range(2):
    print(run(torch.rand(3)).round(decimals=3), context.value.round(decimals=3))
