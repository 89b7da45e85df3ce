"""What a GPU does to a program, acted out on a CPU: little memory, CUDA graphs, autograd's thread and Triton."""

import os
import tempfile
import threading
from functools import partial

import torch
import triton
import triton.language as tl
from functorch.compile import make_boxed_func
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.callback import CallbackTrigger, callback_handler

from compilewatch.engine.replay import memory_limit

torch.manual_seed(0)
layer = nn.Linear(4, 4)


def like_cuda_graphs(graph, inputs):
    """The last step's gradients lie in memory that the next run takes over. Each run may record a new graph."""

    def run(*args):
        with callback_handler.install_callbacks(CallbackTrigger.CUDAGRAPH_RECORDING, "0/0"):
            if layer.weight.grad is not None:
                layer.weight.grad.fill_(torch.nan)
            return graph(*args)

    return run


@torch.compile(backend=like_cuda_graphs)
def zeroes_its_gradients_late(x):
    return layer(x).sum()


for _ in range(4):
    loss = zeroes_its_gradients_late(torch.ones(4))
    layer.zero_grad()
    loss.backward()


@torch.compile(backend="aot_eager")
def beside_a_waiting_thread(x):
    return layer(x).tanh()


def _engine_run_backward(lock):
    """On a GPU, the main thread waits in a function of this name while autograd's own thread does the work."""
    lock.acquire()


(lock := threading.Lock()).acquire()
threading.Thread(target=_engine_run_backward, args=[lock]).start()
beside_a_waiting_thread(torch.ones(4)).sum().backward()
lock.release()


@torch.compile(backend=lambda graph, inputs: lambda x: [(x.float() * 1000 / 1000).half()])
def overflows_in_eager_alone(x):
    return (x * 1000 / 1000) + 0 * x.view(torch.int16)  # the view has another shape in float64


overflows_in_eager_alone(torch.full((2, 3), 100.0).half())


@triton.jit
def double(source, target):
    tl.store(target, 2 * tl.load(source))


def launch(source, target, **_):
    """Like Triton's first launch, this makes a folder. It writes to its tensor without any operator."""
    os.rmdir(tempfile.mkdtemp())  # noqa: PTH106
    target.numpy()[:] = 2 * source.numpy()


double.run = launch
torch.utils._triton.has_triton = lambda **_: True  # without a GPU, Dynamo would not take it for a kernel


@torch.compile(backend="eager")
def launches_a_kernel(x):
    result = torch.empty_like(x)
    double[(1,)](x.sin(), result)
    return result.cos()


launches_a_kernel(torch.ones(1))


def scaling(graph, inputs, factor):
    return make_boxed_func(lambda *args: [each if each is None else each * factor for each in graph(*args)])


def deep(x, weight):
    for _ in range(24):
        x = (x * weight).sin()
    return x.sum()


# Eager saves 100 MB here, and there is room for 40.
memory_limit.MemoryLimit.room = lambda self, device: self.__dict__.setdefault("top", used() + (40 << 20)) - used()


def used():
    return memory_limit._usage(torch.device("cpu"))[0]


def right_in_little_memory(x, weight):
    return deep(x, weight)


def wrong_in_little_memory(x, weight):
    return deep(x, weight)


for function, factor in ((right_in_little_memory, 1), (wrong_in_little_memory, 1.1)):
    backend = aot_autograd(fw_compiler=partial(scaling, factor=1), bw_compiler=partial(scaling, factor=factor))
    torch.compile(function, backend=backend)(torch.rand(1 << 19), torch.ones((), requires_grad=True)).backward()
