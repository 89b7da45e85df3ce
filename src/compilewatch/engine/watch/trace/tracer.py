"""Follow what reaches the program: compiled calls' inputs and outputs, gradients, values that it reads, checkpoints."""

import atexit
import contextlib
import itertools
import linecache
import os
import sys
import threading
import time
import traceback
import weakref
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FrameType
from typing import Any

import torch
import torch.utils.hooks

from compilewatch.contract.program_runs import RunOptions
from compilewatch.engine.internals import autograd, outlets, replay
from compilewatch.engine.internals.torch_state import uses_compiled_autograd
from compilewatch.engine.origins import Origin, is_torchs_or_ours, origin_of_file
from compilewatch.engine.process.phases import describe_error
from compilewatch.engine.replay.generators import random_state
from compilewatch.engine.replay.recording import this_thread
from compilewatch.engine.tensors import Function
from compilewatch.engine.watch.functions import WatchedFunction
from compilewatch.engine.watch.reporter import Reporter
from compilewatch.engine.watch.trace.noise import Noise
from compilewatch.engine.watch.trace.summaries import summarize, summarize_all
from compilewatch.engine.watch.trace.trace_file import Kind, Moment, Summary, TraceWriter

Values = dict[str, Summary | None]
_ALL_WRITTEN_BITS = 10  # the first 1,023 moments of a kind and name are written, and then 512 for each doubling


class _ThreadState(threading.local):
    def __init__(self, numbers: Iterator[int]) -> None:
        self.calls = self.step = self.call = 0
        self.repeats: Counter[tuple[Kind, str]] = Counter()  # since the last call
        self.is_inside = False  # a compiled call or a backward pass
        self.number = next(numbers)


class Tracer:
    """A process is followed from its first compiled call. Until then, the compiler cannot have changed anything."""

    def __init__(self, reporter: Reporter, options: RunOptions) -> None:
        self._reporter, self._options = reporter, options
        self._noise = None if options.noise is None else Noise(options.noise, reporter.log.folder)
        self._outlets = contextlib.ExitStack()
        self._optimizers: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()  # their names
        self._own_gradients: dict[str, Values] = {}  # of the running backward pass, by optimizer
        self._has_hooks, self.is_on = False, True
        self.start_afresh()
        atexit.register(self._at_exit)

    def start_afresh(self) -> None:
        """Forget the parent's trace, in a forked process."""
        self._outlets.close()
        self._writer: TraceWriter | None = None
        self._thread, self._lock = _ThreadState(itertools.count()), threading.RLock()
        self._seen: Counter[tuple[Kind, str]] = Counter()
        self._threads_inside = self._steps = self._optimizer_count = 0

    def stop(self) -> None:
        self.is_on = False
        self._outlets.close()

    def call(self, function: WatchedFunction, make_call: Function, args: Any, kwargs: Any) -> Any:
        """Make a call of a compiled function."""
        thread, name = self._thread, function.place[0]
        if thread.is_inside or autograd.is_in_backward_pass() or not self.is_on:
            return make_call()  # activation checkpointing repeats an earlier call
        if self._writer is None:
            self._writer = TraceWriter(self._reporter.log.folder)
            time.sleep(self._options.pause)
        thread.calls, thread.step, thread.call = thread.calls + 1, self._steps + 1, function.calls + 1
        thread.repeats.clear()
        note = partial(self._note, name=name, fallback=function.place[1:])
        with self._inside():
            note(Kind.INPUTS, lambda: summarize_all(args, "args") | summarize_all(kwargs, "kwargs"))
            before = _random_checksum()
            try:
                with self._as_in_the_other_runs():
                    result = make_call()
            except Exception as error:
                note(Kind.OUTPUTS, dict, error=describe_error(error))
                raise
            after = _random_checksum()
            outputs = partial(summarize_all, result, "output", with_numbers=True)
            note(Kind.OUTPUTS, outputs, random_state=None if after == before else after)
        return result

    @contextlib.contextmanager
    def around_backward_pass(self) -> Iterator[None]:
        if self._writer is None or self._thread.is_inside or autograd.is_in_backward_pass() or not self.is_on:
            yield
            return
        with self._inside():
            with self._reporter.own_faults():
                self._hook_own_gradients()
            try:
                with self._noise or contextlib.nullcontext():
                    yield
            except Exception as error:
                self._note(Kind.BACKWARD_PASS, dict, name="", error=describe_error(error))
                raise
            self._note(Kind.BACKWARD_PASS, dict, name="")
            while self._own_gradients:
                name, values = self._own_gradients.popitem()
                self._note(Kind.BACKWARD_PASS, values.copy, name=name)

    @contextlib.contextmanager
    def _inside(self) -> Iterator[None]:
        """Leave torch's outlets alone meanwhile. Compiled code need not pass through them as eager does."""
        with self._lock:
            self._outlets.close()
            self._thread.is_inside, self._threads_inside = True, self._threads_inside + 1
        try:
            yield
        finally:
            with self._lock:
                self._thread.is_inside, self._threads_inside = False, self._threads_inside - 1
                if self.is_on and not self._threads_inside:
                    self._outlets.enter_context(outlets.intercept_outlets(self._on_read, self._on_save, self._on_step))

    @contextlib.contextmanager
    def _as_in_the_other_runs(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._options.is_eager and threading.current_thread() is threading.main_thread():
                stack.enter_context(replay.torch_as_when_compiled())
            if self._noise:
                stack.enter_context(self._noise)
            yield

    def _on_read(self, tensor: torch.Tensor) -> None:
        caller = sys._getframe(2)
        if not is_torchs_or_ours(caller.f_code.co_filename):
            name = linecache.getline(caller.f_code.co_filename, caller.f_lineno).strip() or caller.f_code.co_name
            self._note(Kind.READ, lambda: {"": summarize(tensor)}, name=name)

    def _on_save(self, saved: Any) -> None:
        saved = saved.state_dict() if isinstance(saved, torch.nn.Module) else saved
        self._note(Kind.CHECKPOINT, partial(summarize_all, saved, "checkpoint"), name="")

    def _on_step(self, optimizer: Any) -> None:
        def gradients() -> Values:
            found = {path: weight.grad for path, weight in _weights_of(optimizer).items()}
            return {path: None if gradient is None else summarize(gradient) for path, gradient in found.items()}

        with self._reporter.own_faults():
            name = self._name_of(optimizer)
            steps = self._seen[Kind.GRADIENTS, name] + 1
            self._steps = self._thread.step = max(self._steps, steps)
            self._note(Kind.GRADIENTS, gradients, name=name, names=_weight_names(optimizer) if steps == 1 else None)

    def _name_of(self, optimizer: Any) -> str:
        """Name an optimizer after its class and its weights, which are the same in whichever order it is found."""
        if optimizer not in self._optimizers:
            sizes = [each.shape.numel() for each in _weights_of(optimizer).values()]
            name = f"{type(optimizer).__name__} of {len(sizes)} weights with {sum(sizes)} elements"
            twins = sum(each.startswith(name) for each in self._optimizers.values())
            self._optimizers[optimizer] = f"{name}, number {twins + 1}" if twins else name
        return self._optimizers[optimizer]

    def _hook_own_gradients(self) -> None:
        """Once gradients are averaged, a fault of one rank shows on all. So see each rank's own before that."""
        if self._has_hooks or _rank() is None or uses_compiled_autograd():
            return
        self._has_hooks, unsharded = True, outlets.unsharded_weights()
        for optimizer in outlets.live_instances(torch.optim.Optimizer):
            for path, weight in _weights_of(optimizer).items():
                if (used := unsharded.get(id(weight), weight)).requires_grad:
                    hook = partial(self._on_own_gradient, self._name_of(optimizer), path)
                    used.register_hook(torch.utils.hooks.unserializable_hook(hook))

    def _on_own_gradient(self, optimizer: str, path: str, gradient: torch.Tensor | None) -> None:
        if gradient is not None and not this_thread.is_replaying and replay.can_read_values():
            with self._reporter.own_faults():
                self._own_gradients.setdefault(optimizer, {})[path] = summarize(gradient)

    def _at_exit(self) -> None:
        if self._writer and (error := getattr(sys, "last_value", None)):
            frames = [*traceback.walk_tb(error.__traceback__)][::-1]
            self._note(Kind.EXIT, dict, name="", error=describe_error(error), fallback=_own_line(frames))

    def _note(
        self, kind: Kind, values: Callable[[], Values], *, name: str, fallback: Any = (None, None), **fields: Any
    ) -> None:
        if not self.is_on or this_thread.is_replaying or not replay.can_read_values():
            return
        with self._reporter.own_faults(), self._lock:
            assert self._writer
            thread, key = self._thread, (kind, name)
            self._seen[key] += 1
            thread.repeats[key] += 1
            spacing = 1 << max(0, self._seen[key].bit_length() - _ALL_WRITTEN_BITS)
            if self._seen[key] % spacing == 0 or fields.get("error"):
                place = _own_line(traceback.walk_stack(sys._getframe()))
                file, line = place if place[0] else fallback
                when = thread.calls, thread.repeats[key], thread.step, thread.call
                moment = Moment(kind, name, *when, file, line, values(), **fields)
                self._writer.write(moment._replace(rank=_rank(), thread=thread.number, is_sample=spacing > 1))


def _weights_of(optimizer: Any) -> dict[str, torch.Tensor]:
    weights = [weight for group in getattr(optimizer, "param_groups", ()) for weight in group["params"]]
    return {f"weight {number}": weight for number, weight in enumerate(weights, 1)}


def _weight_names(optimizer: Any) -> dict[str, str]:
    names = outlets.weight_names()
    return {path: names[id(weight)] for path, weight in _weights_of(optimizer).items() if id(weight) in names}


def _own_line(frames: Iterable[tuple[FrameType, int]]) -> tuple[str | None, int | None]:
    """Return the first of these lines that is in the user's own code."""
    lines = ((frame.f_code.co_filename, line) for frame, line in frames)
    return next((each for each in lines if origin_of_file(each[0]) is Origin.USER), (None, None))


def _random_checksum() -> int | None:
    if not replay.can_read_values():
        return None
    with replay.below_all_modes(torch.empty(0)):
        return zlib.crc32(bytes(torch.cat(random_state(only_torch=True)["torch"]).tolist()))


def _rank() -> int | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    return int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else None
