"""Lend the global random generators to a replay, and give them back as the program left them."""

import pickle
import random
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, get_args

import torch

from compilewatch.engine.internals import replay
from compilewatch.engine.replay.threads import another_thread_runs_users_code

Library = Literal["torch", "python", "numpy"]
RandomState = dict[Library, Any]


def random_state(*, only_torch: bool = False) -> RandomState:
    """Return the state of each library's global generators."""
    libraries: tuple[Library, ...] = ("torch",) if only_torch else get_args(Library)
    return {library: _get_state(library) for library in libraries if library != "numpy" or library in sys.modules}


def is_same_state(library: Library, a: RandomState, b: RandomState) -> bool:
    if library == "torch":
        return all(map(torch.equal, a[library], b[library]))
    return pickle.dumps(a.get(library)) == pickle.dumps(b.get(library))


class GeneratorLoan:
    """Sets the generators to the state `start` for one replay. With `other_seed`, torch's then draw other numbers.

    Putting a generator back would also undo the draws of another thread, such as one that prepares batches. So while
    another thread runs the user's code, each generator is borrowed only when the replay is about to use it.
    """

    def __init__(self, start: RandomState, *, other_seed: bool) -> None:
        self._start, self._other_seed = start, other_seed
        self._programs: RandomState = {}  # of those that are borrowed

    def begin(self) -> None:
        if not another_thread_runs_users_code():
            for library in self._start:
                self._borrow(library)

    def before_operator(self, operator: Any) -> None:
        if operator.namespace != "aten" or torch.Tag.nondeterministic_seeded in operator.tags:
            self._borrow("torch")

    def before_builtin(self, function: Callable[..., Any]) -> None:
        owner = getattr(function, "__self__", None)
        if type(owner) in (torch.Generator, random.Random) and replay.is_global_generator(owner):
            self._borrow("torch" if type(owner) is torch.Generator else "python")

    def before_running(self, frame: FrameType) -> None:
        """NumPy's calls cannot be seen, so its generator is borrowed for any code that names it."""
        names = frame.f_code.co_names
        methods = [each for each in map(frame.f_globals.get, names) if "method" in type(each).__name__]
        if "random" in names or any(replay.is_global_generator(getattr(each, "__self__", None)) for each in methods):
            self._borrow("numpy")
            self._borrow("python")

    def state_now(self) -> RandomState:
        """Return the state that the replay has reached."""
        return self._start | {library: _get_state(library) for library in self._programs}

    def rewind(self) -> None:
        for library in self._programs:
            _set_state(library, self._start[library])

    def give_back(self) -> None:
        for library, state in self._programs.items():
            _set_state(library, state)

    def _borrow(self, library: Library) -> None:
        if library in self._start and library not in self._programs:
            self._programs[library] = None  # reading the state is a use of the generator too
            self._programs[library] = _get_state(library)
            _set_state(library, self._start[library])
            for generator in _torch_generators() if library == "torch" and self._other_seed else ():
                generator.manual_seed(generator.initial_seed() ^ 0x5EED)


def _torch_generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]  # CUDA's exist once it is in use


def _get_state(library: Library) -> Any:
    if library == "torch":
        return [generator.get_state() for generator in _torch_generators()]
    return random.getstate() if library == "python" else sys.modules["numpy"].random.get_state()


def _set_state(library: Library, state: Any) -> None:
    if library == "torch":
        for generator, each in zip(_torch_generators(), state, strict=False):
            generator.set_state(each)
    else:
        (random.setstate if library == "python" else sys.modules["numpy"].random.set_state)(state)
