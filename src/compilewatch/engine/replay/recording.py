"""One call of a function or a graph, recorded so that eager can replay it any number of times."""

import contextlib
import contextvars
import threading
import types
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any

import torch

from compilewatch.engine.internals import operators, replay
from compilewatch.engine.internals.dispatch import OperatorHandler
from compilewatch.engine.internals.torch_state import TorchState, read_depths, read_settings
from compilewatch.engine.replay.cached_functions import CachedFunction
from compilewatch.engine.replay.containment import Containment
from compilewatch.engine.replay.copier import Copier
from compilewatch.engine.replay.foreign_operators import Substitutes
from compilewatch.engine.replay.generators import GeneratorLoan, RandomState, random_state
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.operator_guard import OperatorGuard, run_plainly
from compilewatch.engine.replay.refusal import CannotCheck, NeedsCopies
from compilewatch.engine.replay.results import (
    Results,
    Values,
    differing_plain_values,
    list_results,
    top_level,
    with_copied_items,
    with_taken_items,
)
from compilewatch.engine.replay.shared_names import MISSING, Footprint, NameIsolation, SharedName
from compilewatch.engine.replay.tensor_copier import BorrowedTensor, TensorCopier
from compilewatch.engine.tensors import plain_parts

_ALWAYS_COPIED_BYTES = 4 << 20  # in all
_SMALL_BYTES = 1 << 16  # such a tensor is always copied; a batch norm's statistics are among them


class _ThreadState(threading.local):
    is_replaying = False


this_thread = _ThreadState()


class Sharing(IntEnum):
    """Which large tensors a recording reads in place, without a copy."""

    ALL = 0
    WEIGHTS = 1
    NOTHING = 2


@dataclass
class Needs:
    """What earlier replays of the same code have shown that it needs."""

    sharing: Sharing = Sharing.ALL
    gradients: bool = False  # whether it uses a tensor's `grad`
    is_lean: bool = False  # whether the tensors that autograd saves are too large to keep
    # The globals that it has used. Compiled code may go on changing one that eager now leaves alone.
    names: dict[tuple[int, str], SharedName] = field(default_factory=dict)


@dataclass
class Replay:
    """One eager run of a recorded call."""

    results: Results
    before: Values  # the state that it started from
    leaves: dict[str, torch.Tensor]  # for each tensor of that state, the one in which its gradient ends up
    kept_tensors: set[str]  # the paths that still lead to the tensor that they led to before the call
    error: Exception | None
    is_operators_error: bool  # whether one of torch's operators raised `error`
    is_codes_error: bool  # whether the replayed Python did, for a reason that cannot be our copying
    asks_whether_compiled: bool
    uses_distributions: bool
    returns_generator: bool
    depths: dict[str, int]  # of torch's nested contexts, afterwards
    random_state: RandomState  # afterwards
    cached_functions: list[CachedFunction]


@dataclass(frozen=True)
class ReplayOptions:
    """How to run one replay."""

    run_operator: OperatorHandler = run_plainly
    is_guarded: bool = True  # if not, a guarded replay must just have shown that the operators are harmless
    float64: bool = False
    other_seed: bool = False
    generous: bool = False  # see `MemoryLimit`
    uses_up_generators: bool = False  # whether to take the items of a generator that the call returns
    substitutes: Substitutes | None = None
    around_call: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()  # noqa: RUF009
    then: Callable[[Replay], None] | None = None  # runs while the replay is still contained, as a backward pass must


class Recording:
    """Holds everything that a call starts from. Create it just before the real call.

    `call(roots)` makes the call, and `name_outputs` gives paths to what a graph returns. The tensors among the
    `changed` roots are always copied. Code that `runs_only_torch` is replayed without following each of its Python
    calls. Any other code must be replayed once before the real call, because that finds the globals which it uses.
    """

    def __init__(
        self,
        roots: Values,
        call: Callable[[Values], Any],
        needs: Needs,
        *,
        name_outputs: Callable[[Any], Values] | None = None,
        changed: Collection[str] = (),
        runs_only_torch: bool = False,
        generous: bool = False,
    ) -> None:
        require_ordinary_context()
        self.call, self.needs, self.runs_only_torch = call, needs, runs_only_torch
        self.torch_state, self.random_state = TorchState(), random_state(only_torch=runs_only_torch)
        self._name_outputs, self._live = name_outputs, roots
        self._with_gradients = needs.gradients
        changed_storages = {replay.storage_id(part) for name in changed for part in plain_parts(roots[name])}
        memory = MemoryLimit(generous=generous, lasting=True)
        self._tensors = TensorCopier(
            memory, partial(_may_share, needs.sharing, changed_storages), with_gradients=needs.gradients
        )
        self._recorder: Copier | None = Copier(self._tensors)
        self.roots = _copy_roots(self._recorder, roots)
        self.shared_values: dict[tuple[int, str], tuple[SharedName, Any]] = {}
        for shared in needs.names.values():
            if shared.get() is not MISSING:
                self._recorded_value(shared)
        self._borrowed: list[BorrowedTensor] = []
        self._footprint: Footprint | None = None  # of the latest replay
        self.has_room_for_two = True  # replays at once, as far as those so far have shown
        self._note_borrowed()

    @property
    def shared_storages(self) -> set[int | None]:
        return self._tensors.shared_storages

    @property
    def device(self) -> torch.device:
        """Where the call computes: a GPU if one of its tensors is on one."""
        devices = (each.device for each in self._tensors.leaves.values())
        return next((each for each in devices if each.type == "cuda"), torch.device("cpu"))

    def programs_tensors(self) -> dict[str, torch.Tensor]:
        """Return the program's own tensors that were recorded, by path."""
        assert self._recorder
        return self._recorder.tensors()

    def programs_objects(self) -> list[Any]:
        """Return the program's own objects that were recorded."""
        assert self._recorder
        return self._recorder.originals

    def changed_so_far(self, now: Results) -> set[str]:
        """Return the paths of the program's plain values that are `now` not as they were recorded."""
        assert self._recorder
        return differing_plain_values(self._recorder.leaves, now.state)

    def real_results(self, returned: Any) -> Results:
        """Return the results of the real call, which has just ended."""
        return self._results(with_copied_items(returned), self._live, read_settings())

    def let_go_of_the_program(self) -> None:
        """Drop every reference to the program's objects. Autograd's graph may then own this without a cycle."""
        self._live, self._recorder = {}, None

    def require_unchanged(self) -> None:
        """Refuse to go on if a tensor that was not copied has changed since the recording."""
        if not all(each.is_unchanged() for each in self._borrowed):
            raise NeedsCopies

    def replay(self, options: ReplayOptions) -> Replay:
        """Run the call eagerly on a fresh copy. Raise CannotCheck if that is not safe."""
        memory = MemoryLimit(generous=options.generous)
        tensors = TensorCopier(memory, self._is_shared, with_gradients=self._with_gradients, float64=options.float64)
        names = NameIsolation(lambda shared: copier.copy(self._recorded_value(shared), shared.path))
        copier = Copier(tensors, names.add_namespace)
        generators = GeneratorLoan(self.random_state, other_seed=options.other_seed)
        containment = Containment(names.before_running, generators, self._tensors)
        guard = OperatorGuard(
            tensors, generators, memory, options.run_operator, options.substitutes, float64=options.float64
        )

        @contextlib.contextmanager
        def contained(state: TorchState) -> Iterator[None]:
            with (
                state.entered(),
                contextlib.nullcontext() if self.runs_only_torch else replay.torch_as_when_compiled(),
                operators.InsteadOfEachPlainOperator(guard) if options.is_guarded else contextlib.nullcontext(),
                containment.contained(runs_only_torch=self.runs_only_torch),
            ):
                yield

        is_codes_error = False

        def run(roots: Values) -> tuple[Any, Exception | None, Values, dict[str, int]]:
            nonlocal is_codes_error
            with contained(self.torch_state), options.around_call:
                try:
                    returned = self.call(roots)
                    if options.uses_up_generators:
                        returned = with_taken_items(returned)
                    return returned, None, read_settings(), read_depths()
                except Exception as error:
                    is_codes_error = containment.is_codes_own(error)
                    return None, error.with_traceback(None), read_settings(), read_depths()

        with containment.undisturbed(), _replaying():
            try:
                roots = _copy_roots(copier, self.roots)
                generators.begin()
                returned, error, settings, depths = contextvars.copy_context().run(run, roots)
                for shared, _ in list(self.shared_values.values()):  # only another replay may have used it
                    names.isolate(shared)
                results = self._results(returned, roots, settings)
                started = {path: copier.copy_of(each) for path, each in copier.tensors().items()}
                done = Replay(
                    results,
                    before=copier.leaves,
                    leaves={
                        path: tensors.leaves[id(each)] for path, each in started.items() if id(each) in tensors.leaves
                    },
                    kept_tensors={path for path, each in started.items() if results.state.get(path) is each},
                    error=error,
                    is_operators_error=error is not None and error is guard.operators_error,
                    is_codes_error=bool(is_codes_error and self._recorder and not self._recorder.has_stand_ins),
                    asks_whether_compiled=containment.asks_whether_compiled,
                    uses_distributions=containment.uses_distributions,
                    returns_generator=any(type(each) is types.GeneratorType for each in top_level(returned)),
                    depths=depths,
                    random_state=generators.state_now(),
                    cached_functions=copier.cached_functions,
                )
                if options.then and not error:
                    if guard.has_passed_functions:
                        raise CannotCheck("eager cannot differentiate what its torch.cond or FlexAttention refers to")
                    guard.is_differentiating = True
                    with contained(TorchState()):  # a backward pass runs in the program's present modes
                        options.then(done)
                return done
            except SystemExit as error:
                raise CannotCheck("it exits the program") from error
            finally:
                self._footprint = names.footprint()
                self.has_room_for_two &= not memory.is_half_used
                names.restore()
                generators.give_back()
                self._note_borrowed()

    def time_eager(self, timer: Callable[[Callable[[], Any]], float]) -> float | None:
        """Return the milliseconds of the call in eager, on a fresh copy, or None if it raises.

        Following a call slows it down, so this one is not followed. A replay must just have shown it to be harmless.
        """
        assert self._footprint
        tensors = TensorCopier(MemoryLimit(), self._is_shared, with_gradients=self._with_gradients)
        names = NameIsolation(lambda shared: copier.copy(self._recorded_value(shared), shared.path))
        copier, generators = Copier(tensors), GeneratorLoan(self.random_state, other_seed=False)
        containment = Containment(names.before_running, generators, self._tensors)
        with containment.undisturbed(), _replaying():
            try:
                roots = _copy_roots(copier, self.roots)
                names.isolate_as(self._footprint, [shared for shared, _ in self.shared_values.values()])
                generators.begin()
                kept: list[Any] = []  # the real call's results are not freed while it is timed, either
                with self.torch_state.entered(), containment.contained(runs_only_torch=True):
                    with contextlib.suppress(Exception):
                        return contextvars.copy_context().run(timer, lambda: kept.append(self.call(roots)))
                    return None
            finally:
                names.restore()
                generators.give_back()

    def run_instead(self, make_function: Callable[[Values], Callable[..., Any]]) -> Results:
        """Run other code on a fresh copy, unguarded. It must be known to change only what the real call changed."""
        tensors = TensorCopier(MemoryLimit(generous=True), self._is_shared, with_gradients=self._with_gradients)
        roots, generators = _copy_roots(Copier(tensors), self.roots), GeneratorLoan(self.random_state, other_seed=False)
        with self.torch_state.entered(), _replaying():
            try:
                generators.begin()
                function = make_function(roots)
                generators.rewind()
                return self._results(function(*roots.values()), roots, self.torch_state.settings)
            finally:
                generators.give_back()

    def _is_shared(self, recorded: torch.Tensor, copied_bytes: int) -> bool:
        return replay.storage_id(recorded) in self._tensors.shared_storages

    def _note_borrowed(self) -> None:
        self._borrowed += map(BorrowedTensor, self._tensors.shared[len(self._borrowed) :])

    def _recorded_value(self, shared: SharedName) -> Any:
        if shared.key not in self.shared_values:
            recorder = self._recorder or Copier(self._tensors)
            self.shared_values[shared.key] = shared, recorder.copy(shared.get(), shared.path)
        return self.shared_values[shared.key][1]

    def _results(self, returned: Any, roots: Values, settings: Values) -> Results:
        reachable = [*roots.items(), *((shared.path, shared.get()) for shared, _ in list(self.shared_values.values()))]
        return list_results(reachable, returned, self._name_outputs, settings)


def require_ordinary_context() -> None:
    """Refuse to check inside a context of the program's that would see the check, or change it."""
    if context := replay.special_context():
        raise CannotCheck(f"it is called inside {context}", "Call it once outside of that.")


def _may_share(sharing: Sharing, changed: set[int | None], tensor: torch.Tensor, copied_bytes: int) -> bool:
    if replay.storage_id(tensor) in changed or tensor.untyped_storage().nbytes() <= _SMALL_BYTES:
        return False
    if copied_bytes + tensor.numel() * tensor.element_size() <= _ALWAYS_COPIED_BYTES:
        return False
    return sharing is Sharing.ALL or (sharing is Sharing.WEIGHTS and isinstance(tensor, torch.nn.Parameter))


@contextlib.contextmanager
def _replaying() -> Iterator[None]:
    before, this_thread.is_replaying = this_thread.is_replaying, True
    try:
        yield
    finally:
        this_thread.is_replaying = before


def _copy_roots(copier: Copier, roots: Values) -> Values:
    return {name: copier.copy(value, name) for name, value in roots.items()}
