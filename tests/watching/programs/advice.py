"""One small program for each cure, named after it. With `cured`, it does what the cure says.

Where the cure is to do nothing, the program goes on in the same way for longer, and nothing further may be compiled.
Each run gets a number as its RANK, by which the test tells their findings apart.
"""

import contextlib
import logging
import os
import sys
import threading
import time
import zlib
from pathlib import Path

import torch
from torch._dynamo import config

sys.path.insert(0, str(Path(__file__).with_name("site-packages")))
import some_library

X = torch.ones(4)
LOG = logging.getLogger("advice")
EXAMPLES = []


def example(function):
    EXAMPLES.append(function)
    return function


def compiled(function, **settings):
    return torch.compile(function, backend="eager", **settings)


def run(function, *arguments):
    compiled(function)(*(arguments or [X]))


def run_each(function, arguments, **settings):
    function = compiled(function, **settings)
    for each in arguments:
        function(*each) if isinstance(each, tuple) else function(each)


@example
def branch(cured):
    run(lambda x: torch.where(x.sum() > 0, x, -x) if cured else x if x.sum() > 0 else -x)


@example
def read_later(cured):
    run(lambda x: x.sin() if cured else x.sin().tolist())


@example
def after_break(cured):
    def total(x):
        return x.sin() * (x.sum() if cured else sum(range(x.sum().long().item())))

    run_each(total, [X * each for each in range(2, 6)])


@example
def num_classes(cured):
    run(lambda x: torch.nn.functional.one_hot(x.long(), 3 if cured else -1))


@example
def move_call(cured):
    run(lambda x: x.sin() if cured else (x.sin(), open(os.devnull).close()))  # noqa: PTH123


@example
def custom_op(cured):
    def checksum(x: torch.Tensor) -> torch.Tensor:
        return x * zlib.crc32(b"a")

    if cured:
        checksum = torch.library.custom_op("advice::checksum", checksum, mutates_args=())
        checksum.register_fake(torch.empty_like)
    run(lambda x: checksum(x.sin()))


@example
def move_with(cured):
    lock = threading.Lock()

    def locked(x):
        x = x.sin()
        with contextlib.nullcontext() if cured else lock:
            return x.cos()

    with lock if cured else contextlib.nullcontext():
        run(locked)


@example
def asked_for(cured):
    def helper(x):
        return x.cos()

    helper = helper if cured else torch.compiler.disable(helper)
    run(lambda x: helper(x.sin()))


@example
def backward(cured):
    def step(x):
        loss = x.sin().sum()
        return loss if cured else loss.backward()

    run(step, torch.ones(4, requires_grad=True))


@example
def optimizer(cured):
    weight = torch.ones(4, requires_grad=True)
    weight.grad, sgd = torch.ones(4), torch.optim.SGD([weight])

    def step(x):
        x = x.sin()
        if not cured:
            sgd.step()
            sgd.zero_grad()
        return x

    run(step)


@example
def scalars(cured):
    config.capture_scalar_outputs = cured
    run(lambda x: x * x.sum().item())


@example
def dynamic_shapes(cured):
    config.capture_dynamic_output_shape_ops = cured
    run(lambda x: x[x > 0].sum())


@example
def print_(cured):
    config.reorderable_logging_functions = {print} if cured else set()

    def step(x):
        print(x.sin())
        return x.cos()

    run(step)


@example
def logger(cured):
    if cured:
        config.ignore_logger_methods.add(logging.Logger.info)

    def step(x):
        x = x.sin()
        LOG.info("step")
        return x.cos()

    run(step)
    config.ignore_logger_methods.clear()


@example
def rnn(cured):
    config.allow_rnn, gru = cured, torch.nn.GRU(4, 2)
    run(lambda x: gru(x.sin()[None])[0])


@example
def move_library_call(cured):
    def step(x):
        x = x.sin()
        if not cured:
            some_library.log(x)
            x = some_library.validated(x)
        return x

    run(step)


@example
def library_break(cured):
    run_each(some_library.validated, [X] * (5 if cured else 1))


@example
def remove_break(cured):
    def loop(x):
        for _ in range(2):
            x = x.sin()
            if not cured:
                time.sleep(0)
        return x

    run(loop)


@example
def library_function(cured):
    run_each(some_library.validated_in_a_loop, [X] * (5 if cured else 1))


@example
def no_graph(cured):
    linear = torch.nn.Linear(4, 4)
    run(lambda x: linear(x) if cured else [time.sleep(0) or linear(x) for _ in range(2)])


@example
def switch(cured):
    dropout = torch.nn.Dropout()
    step = compiled(lambda x: dropout(x))
    for number in range(8 if cured else 2):
        dropout.train(number % 2 == 0)
        step(X)


@example
def now_dynamic(cured):
    class Cache:
        keys = torch.ones(2)

    cache = Cache()
    step = compiled(lambda x: x.sum() + cache.keys.sum())
    for size in range(2, 8 if cured else 4):
        cache.keys = torch.ones(size)
        step(X)


@example
def mark_dynamic(cured):
    inputs = [torch.ones(size) for size in (2, 3, 4)]
    if cured:
        torch._dynamo.mark_dynamic(inputs[0], 0)
    run_each(lambda x: x.sin(), inputs)


@example
def size_one(cured):
    run_each(lambda x: x.sin(), [torch.ones(size) for size in (2, 1) * (4 if cured else 1)])


@example
def once(cured):
    run_each(lambda x, state: x.sin() if state is None else x + state, [(X, None), *[(X, X + 1)] * (5 if cured else 1)])


@example
def not_static(cured):
    inputs = [torch.ones(size) for size in (2, 3, 4, 5)]
    run_each(lambda x: x.sin(), inputs, dynamic=None if cured else False)


@example
def pad(cured):
    run_each(lambda x: sum(x.unbind()), [torch.ones(5 if cured else size) for size in (2, 3, 4, 5)])


@example
def same_layout(cured):
    run_each(
        lambda x: x + 1, [X.to(torch.float32 if cured else each) for each in (torch.int32, torch.int64, torch.half)]
    )


@example
def contiguous(cured):
    inputs = [torch.ones(2, 2, 2).permute(order) for order in ((0, 1, 2), (0, 2, 1), (2, 1, 0), (1, 0, 2))]
    run_each(lambda x: x.sin(), [each.contiguous() if cured else each for each in inputs], dynamic=False)


@example
def tensor_lr(cured):
    weight = torch.ones(4, requires_grad=True)
    weight.grad = torch.ones(4)
    adam = torch.optim.Adam([weight], lr=torch.tensor(0.01) if cured else 0.01)
    scheduler, step = torch.optim.lr_scheduler.ExponentialLR(adam, 0.5), compiled(lambda: adam.step())
    for _ in range(3):
        step()
        scheduler.step()


@example
def module_integer(cured):
    config.allow_unspec_int_on_nn_module = cured
    run_each(some_library.Metric(), [X] * 5)


@example
def as_tensor(cured):
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.steps = torch.tensor(0) if cured else 0

        def forward(self, x):
            self.steps += 1
            return x * self.steps

    run_each(Counting(), [X] * 4)


@example
def fixed_length(cured):
    history = []

    def step(x):
        x = x.sin()
        if not cured:
            history.append(x)
            return x + len(history)
        return x

    run_each(step, [X] * 4)


@example
def few_values(cured):
    step = compiled(lambda x: x.sin()) if cured else compiled(lambda x, name: x.sin() * len(name))
    for name in ("a", "bb", "ccc"):
        step(X) * len(name) if cured else step(X, name)


@example
def create_once(cured):
    def new_class():
        class Settings:
            scale = 2

        return Settings()

    settings = new_class()
    run_each(lambda x, settings: x * settings.scale, [(X, settings if cured else new_class()) for _ in range(4)])


@example
def move_object(cured):
    metric = some_library.Metric()
    step = compiled(lambda x: x.sin() if cured else metric(x.sin()))
    for _ in range(4):
        metric(step(X)) if cured else step(X)


@example
def per_module(cured):
    class Block(torch.nn.Module):
        def __init__(self, index):
            super().__init__()
            self.index = index

        def forward(self, x):
            return x * (1, 2, 3, 4)[self.index]

    config.recompile_limit = 8 if cured else 3
    for block in [compiled(Block(index)) for index in range(4)]:
        block(X)


@example
def raise_limit(cured):
    config.recompile_limit = 8 if cured else 2
    run_each(lambda x, a, b: x * a * b, [(X, False, False), (X, True, False), (X, True, True)])


@example
def library_value(cured):
    config.recompile_limit = 8 if cured else 3
    some_library.serve(compiled(some_library.scaled), X)


if __name__ == "__main__":
    for number, function in enumerate(EXAMPLES):
        for cured in (False, True):
            os.environ["RANK"], settings = str(2 * number + cured), config.get_config_copy()
            torch.compiler.reset()
            function(cured)
            config.load_config(settings)
