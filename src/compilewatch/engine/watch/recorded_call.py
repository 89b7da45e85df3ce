"""One call of a compiled function, recorded so that it can be replayed eagerly any number of times."""

import contextvars
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from compilewatch.engine.internals.dispatch import InsteadOfEachOperator, OperatorHandler
from compilewatch.engine.internals.replay import optimizer_scalars_as_tensors
from compilewatch.engine.replay.autograd_modes import AutogradModes
from compilewatch.engine.replay.containment import Containment, OperatorGuard
from compilewatch.engine.replay.copier import Copier
from compilewatch.engine.replay.generators import GeneratorLoan, RandomState, random_state
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.replay.shared_names import NameIsolation, SharedName
from compilewatch.engine.replay.tensor_copier import TensorCopier
from compilewatch.engine.tensors import Function, named_leaves

Results = dict[str, Any]  # the leaves of a call's outputs, and the tensors and integers that it can reach, by path
OUTPUT = "output"  # what the outputs' paths start with

_MODULE_INTERNALS = re.compile(r"\._(?:modules|parameters|buffers)\['([^']*)'\]")


class _ThreadState(threading.local):
    is_replaying = False


this_thread = _ThreadState()


@dataclass(frozen=True)
class Replay:
    """What one eager run of a recorded call gave."""

    results: Results
    random_state: RandomState  # afterwards
    asks_whether_compiled: bool
    kept_tensors: set[str]  # the paths that still lead to the tensor that they led to before the call


class RecordedCall:
    """Holds a copy of everything that a call starts from. Create it, and replay it once, before the real call runs.

    That first replay finds the globals which the call uses, and so completes the recording.
    """

    def __init__(self, function: Function, args: Any, kwargs: Any) -> None:
        self.modes, self.random_state = AutogradModes(), random_state()
        self._live = function, args, kwargs
        self._recorder = Copier(TensorCopier())
        self.function, self.args, self.kwargs = _copy_call(self._recorder, *self._live)
        self.shared_values: dict[tuple[int, str], tuple[SharedName, Any]] = {}

    @property
    def initial_leaves(self) -> Results:
        """The program's own tensors, and the integers as they were before the call."""
        return {_readable(path): leaf for path, leaf in self._recorder.leaves.items()}

    def value_before(self, real: Any) -> Any:
        """Return what one of `initial_leaves` was before the call."""
        return real if type(real) is int else self._recorder.copy_of(real)

    def live_results(self, returned: Any) -> Results:
        """Return the results of the real call, which has just returned."""
        return self._results(returned, self._live)

    def replay(
        self,
        run_operator: OperatorHandler = lambda name, operator, args, kwargs: operator(*args, **kwargs),
        *,
        float64: bool = False,
        other_seed: bool = False,
        then: Callable[[Results, Callable[[torch.Tensor], torch.Tensor]], Results] | None = None,
    ) -> Replay:
        """Run the call eagerly on a fresh copy. Raise CannotCheck if that is not safe.

        `then` turns the results into others, such as gradients. It also gets a function that takes one of the program's
        tensors, and returns this replay's copy of it as it was when the call began.
        """
        names = NameIsolation(lambda shared: copier.copy(self._recorded_value(shared), shared.path))
        copier = Copier(tensors := TensorCopier(float64=float64), names.add_namespace)
        generators = GeneratorLoan(self.random_state, other_seed=other_seed)
        containment = Containment(names.before_running, generators)
        guard = OperatorGuard(tensors.copies, generators, _in_float64(run_operator) if float64 else run_operator)

        def run() -> Results:
            with self.modes.entered(), optimizer_scalars_as_tensors(), InsteadOfEachOperator(guard, also_views=True):
                return containment.run(lambda: call[0](*call[1], **call[2]))  # type: ignore[no-any-return]

        with containment.undisturbed():
            this_thread.is_replaying = True
            try:
                call = _copy_call(copier, self.function, self.args, self.kwargs)
                generators.begin()
                results = self._results(contextvars.copy_context().run(run), call)
                if then:
                    with (
                        torch.autograd.set_multithreading_enabled(False),
                        InsteadOfEachOperator(guard, also_views=True),
                    ):
                        results = containment.run(
                            lambda: then(results, lambda real: copier.copy_of(self._recorder.copy_of(real)))
                        )
                started = {_readable(path): copier.copy_of(each) for path, each in copier.tensors().items()}
                kept = {path for path, each in started.items() if results.get(path) is each}
                return Replay(results, generators.state_now(), containment.asks_whether_compiled, kept)
            except SystemExit as error:
                raise CannotCheck("it exits the program") from error
            finally:
                names.restore()
                generators.give_back()
                this_thread.is_replaying = False

    def _recorded_value(self, shared: SharedName) -> Any:
        if shared.key not in self.shared_values:
            self.shared_values[shared.key] = shared, self._recorder.copy(shared.get(), shared.path)
        return self.shared_values[shared.key][1]

    def _results(self, returned: Any, call: tuple[Any, ...]) -> Results:
        lister = Copier(lambda tensor: tensor)  # the walk that makes the copies also names what it finds
        _copy_call(lister, *call)
        for shared, _ in list(self.shared_values.values()):
            lister.copy(shared.get(), shared.path)
        state = {_readable(path): leaf for path, leaf in lister.leaves.items()}
        return {**dict(named_leaves(returned, OUTPUT)), **{_not_an_output(path): state[path] for path in state}}


def is_output(path: str) -> bool:
    return path == OUTPUT or path.startswith((f"{OUTPUT}[", f"{OUTPUT}."))


def _not_an_output(path: str) -> str:
    return f"the variable {path}" if is_output(path) else path


def _copy_call(copier: Copier, function: Function, args: Any, kwargs: Any) -> tuple[Any, ...]:
    return copier.copy(function, "self"), copier.copy(args, "args"), copier.copy(kwargs, "kwargs")


def _readable(path: str) -> str:
    """Turn `self._modules['norm']._parameters['weight']` into `self.norm.weight`."""
    return _MODULE_INTERNALS.sub(r".\1", path) if "._" in path else path


def _in_float64(run_operator: OperatorHandler) -> OperatorHandler:
    """Convert each new tensor too, such as one from `torch.zeros` or `.float()`. The default dtype is the program's."""

    def run(name: str, operator: Any, args: Any, kwargs: Any) -> Any:
        result = run_operator(name, operator, args, kwargs)
        is_new = type(result) is torch.Tensor and not name.endswith("_") and (not operator.is_view or "lift" in name)
        return result.double() if is_new and result.is_floating_point() else result

    return run
