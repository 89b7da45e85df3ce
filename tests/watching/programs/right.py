"""Compiled functions that are right, and that a careless check would disturb. It prints the state that they touch."""

import collections
import copy
import dataclasses
import inspect
import logging
import os
import pickle
import random
import sys
import tempfile
import threading
import time
import types
import weakref
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

compile = partial(torch.compile, backend="aot_eager")
torch.manual_seed(0), random.seed(0), np.random.seed(0)
logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
CALLS = 4


def repeat(function, *args):
    for _ in range(CALLS):
        print(function(torch.randn(3), *args))


calls, history, totals = 0, collections.deque(maxlen=3), collections.defaultdict(int)


@compile
def changes_globals(x):
    global calls
    calls += 1
    history.append(x.sum())
    totals["calls"] += 1
    return x * 2


def make_counter():
    count = torch.zeros(())

    def changes_a_closure(x):
        nonlocal count
        count = count + 1
        return x * count

    return compile(changes_a_closure)


class ChangesItsClass(nn.Module):
    seen = torch.zeros(3)

    def forward(self, x):
        ChangesItsClass.seen.add_(x)
        return ChangesItsClass.seen * 2


@compile
def prints_and_logs(x, log):
    print("printed")
    logging.getLogger("program").info("logged")
    log.write("written\n")
    return x + 1


@compile
def draws_everywhere(x, generator):
    return x + torch.rand(3) + random.random() + torch.rand(3, generator=generator)


@compile
def takes_from_an_iterator(x, numbers):
    return x.sin() + next(numbers)


@compile
def changes_a_view(x, whole, part):
    part.add_(x[:2])
    return whole.sum()


@dataclasses.dataclass
class Output:
    values: torch.Tensor
    name: str


@compile
def returns_an_object(x):
    return Output(x.cos(), "cosine"), {"largest": x.argmax()}


@compile
def calls_another(x):
    return inner(x).tanh()


inner = compile(lambda x: x.exp())


@compile
def runs_a_command(x, file):
    y = x + 1
    os.system(f"echo ran >> {file}")
    return y * 2


@compile
def raises_on_purpose(x, fails):
    y = x + 1
    if fails:
        raise ValueError("expected")
    return y


repeat(changes_globals)
print(calls, history, totals)
repeat(make_counter())
repeat(compile(ChangesItsClass()))
with tempfile.NamedTemporaryFile("r") as file, open(file.name, "a") as log:  # noqa: PTH123
    repeat(prints_and_logs, log)
    log.flush()
    repeat(runs_a_command, file.name)
    print(file.read())
repeat(draws_everywhere, torch.Generator().manual_seed(1))
repeat(takes_from_an_iterator, iter(list(torch.arange(9.0))))
repeat(changes_a_view, whole := torch.zeros(4), whole[1:3])
repeat(returns_an_object)
repeat(calls_another)
repeat(raises_on_purpose, False)
try:
    raises_on_purpose(torch.ones(3), True)
except ValueError as error:
    print(error)


class Trains(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.last = nn.Linear(6, 6), nn.BatchNorm1d(6), nn.Linear(6, 6)
        self.last.weight = self.first.weight

    def forward(self, x):
        return self.last(nn.functional.dropout(self.norm(self.first(x)).relu(), 0.3))


class Checkpointed(nn.Linear):
    def forward(self, x):
        return checkpoint(lambda y: super(Checkpointed, self).forward(y).sin(), x, use_reentrant=False)


class UnderAutocast(nn.Linear):
    def forward(self, x):
        return super().forward(x).softmax(-1)


before, trains, checkpointed, autocast = nn.Linear(6, 6), Trains(), Checkpointed(6, 6), UnderAutocast(6, 6)
everything = nn.ModuleList([before, trains, checkpointed, autocast])
trains.compile(backend="aot_eager")
checkpointed, autocast = compile(checkpointed), compile(autocast)
trains.first.weight.register_hook(lambda gradient: print("hook", gradient.sum()))
optimizer = torch.optim.AdamW(everything.parameters())
update = compile(optimizer.step)
for step in range(2 * CALLS):
    hidden = checkpointed(trains(before(torch.randn(5, 6))))
    with torch.autocast("cpu"):
        loss = autocast(hidden).float().square().sum()
    loss.backward()
    if step % 2:  # the gradients of two steps add up
        update()
        optimizer.zero_grad()
    print(loss.item())
print(everything.state_dict())
print(
    copy.deepcopy(checkpointed).weight.sum(),
    pickle.loads(pickle.dumps(autocast)).bias,
    inspect.signature(calls_another),
)


class ClipsInAHook(nn.Sequential):
    def forward(self, x):
        x = self[0](x)
        torch._dynamo.graph_break()
        return self[1](x)


def clip(weight):
    weight.grad.data.clamp_(-0.01, 0.01)


clips = compile(ClipsInAHook(nn.Linear(3, 3), nn.Linear(3, 3)))
clips.get_parameter("_orig_mod.1.weight").register_post_accumulate_grad_hook(clip)
repeat(lambda x: (clips.zero_grad(), clips(x).sum().backward()))


@compile
def frees_its_input(x):
    total = x.sum()
    x.untyped_storage().resize_(0)
    return total


class Tagged(torch.Tensor):
    pass


@compile
def takes_a_subclass(x):
    return x.sin()


@compile
def notes_on_a_tensor(x):
    x.notes.append(len(x.notes))
    with torch.autograd.forward_ad.dual_level():
        return x.cos()


noted = torch.ones(2).as_subclass(Tagged)
noted.notes = []
repeat(lambda _: notes_on_a_tensor(noted))
print(noted.notes)
repeat(lambda _: frees_its_input(torch.ones(2 << 20)))
repeat(lambda x: takes_a_subclass(x.as_subclass(Tagged)))


def with_local_classes():
    events = []

    class Log:
        calls = 0

        def __enter__(self):
            events.append("enter")

        def __exit__(self, *error):
            events.append("exit")

        @property
        def scale(self):
            events.append("property")
            return 2

        @staticmethod
        def note(add=events.append):
            add("default")

    @compile
    def uses_local_classes(x, log):
        Log.calls += 1
        Log.note()
        with log:
            return x * log.scale

    repeat(uses_local_classes, Log())
    print(events, Log.calls)


@compile
def uses_up_iterators(x, forwards, backwards):
    for factor in (*forwards, *backwards):
        x = x * factor
    return x


with_local_classes()
repeat(lambda x: uses_up_iterators(x, iter((2.0, 3.0)), reversed([2.0, 4.0])))


meters = {"calls": [0]}
views = meters.values(), types.MappingProxyType(meters)


@compile
def counts_through_views(x):
    for meter in (*views[0], *views[1].values()):
        meter[0] += 1
    return x + 1


repeat(counts_through_views)
print(meters)


class Owner:
    def __init__(self):
        self.steps, self.parts = 0, [types.SimpleNamespace(owner=weakref.proxy(self))]


@compile
def counts_through_a_proxy(x, owner):
    owner.parts[0].owner.steps += 1
    return x + owner.steps


owner = Owner()
repeat(lambda x: counts_through_a_proxy(x, owner))
print(owner.steps)
notes, lazy, projection = types.SimpleNamespace(), nn.LazyLinear(2), nn.Linear(2, 2)


@compile
def fills_an_empty_namespace(x, drawn):
    notes.calls = getattr(notes, "calls", 0) + 1
    with torch.no_grad():
        notes.row = projection.weight[0]
    return lazy(x) * drawn.random(), {"shape": x.shape, "kinds": {x.dtype}}


drawn = random.Random(0)
repeat(lambda x: fills_an_empty_namespace(x, drawn)[0])
print(notes.calls, drawn.random())


@compile
def in_a_thread(x):
    return x.sigmoid()


def prepare_batches():
    """Draw from Python's and NumPy's generators, while the main thread's calls are being checked."""
    for _ in range(2000):
        batches.append(random.random() + np.random.rand())
        beside.experience += 1
        time.sleep(0.0002)


class BesideAThread(nn.Dropout):
    def forward(self, x):
        return super().forward(x)


batches, beside = [], compile(BesideAThread())
beside.experience = np.zeros(4)
beside(torch.ones(3))  # Dynamo itself puts Python's generator back after compiling
thread = threading.Thread(target=prepare_batches)
thread.start(), repeat(beside), thread.join()
print(sum(batches))

thread = threading.Thread(target=repeat, args=[in_a_thread])
thread.start(), thread.join()
print(torch.rand(2), random.random(), np.random.rand())
