"""Judge one real call against eager replays of it, by the accuracy stage's rule."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from compilewatch.engine.checking.results import judge_results, plainly_agree
from compilewatch.engine.checking.snapshot import to_dense_cpu
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals.inductor_draws import torch_generator_states, with_inductors_draws
from compilewatch.engine.internals.tensor_kinds import has_plain_storage
from compilewatch.engine.replay.generators import is_same_state, random_state
from compilewatch.engine.replay.refusal import CannotCheck
from compilewatch.engine.tensors import Function, State
from compilewatch.engine.watch.backward_tap import BackwardTap
from compilewatch.engine.watch.recorded_call import RecordedCall, Replay, Results, is_output

_OTHER_DRAWS = "it draws random numbers, and eager could not be made to draw the same"


class CallCheck:
    """Create it just before the real call. Any method may raise CannotCheck."""

    def __init__(self, function: Function, args: Any, kwargs: Any) -> None:
        self.recorded = RecordedCall(function, args, kwargs)
        self._draws_as_inductor = False
        try:
            self._eager = self._replay()
        except Exception as error:
            raise CannotCheck(f"its eager replay fails with {type(error).__name__}") from error
        self._initial = self.recorded.initial_leaves
        self.tap = BackwardTap(self._initial)
        self._graph_draws: dict[bytes, bytes] = {}
        self.proves_draws = False  # whether the call has shown that replays draw the numbers that its code draws

    @property
    def trains(self) -> bool:
        """Whether an output needs a gradient. Such a call is compiled differently."""
        return any(
            is_output(path) and _is_tensor(each) and each.requires_grad for path, each in self._eager.results.items()
        )

    def call_graph(self, graph: Function, args: Any) -> Any:
        """Call one of the real call's graphs, and note which part of the random stream it uses."""
        before = torch_generator_states()
        results = graph(*args)
        if (after := torch_generator_states()) != before:
            self._graph_draws[before] = after
        return results

    def judge_results(self, compiled: Results, *, are_draws_proven: bool) -> Verdict:
        """Judge the real call's outputs, and what it changed.

        Compiled code may draw other random numbers than eager, and then a difference is not a fault. It is one only if
        `are_draws_proven`: an earlier call of the same compiled code drew the very numbers that its replay drew.
        """
        before, after = self.recorded.random_state, random_state()
        if self._graph_draws and not any(
            is_same_state("numpy", self._eager.random_state, each) for each in (before, after)
        ):
            raise CannotCheck("it draws from NumPy's generator, which Dynamo replaces with torch's")
        if is_same_state("torch", self._eager.random_state, before):
            return self._judge_results(compiled)
        if not is_same_state("torch", self._eager.random_state, after):
            self._use_inductors_draws()
        if not is_same_state("torch", self._eager.random_state, after):
            if is_same_state("torch", after, before):
                return self._judge_if_draws_do_not_matter(compiled)
            raise CannotCheck(_OTHER_DRAWS)
        verdict = self._judge_results(compiled)
        if not are_draws_proven:
            if verdict.status != "pass":
                return self._judge_if_draws_do_not_matter(compiled)
            floats = [path for path, each in compiled.items() if _is_tensor(each) and each.is_floating_point()]
            self.proves_draws = self._depends_on_draws(floats)
        return verdict

    def judge_gradients(self) -> Verdict:
        """Judge what the tap has heard. Call this after the program's backward pass."""
        if self.tap.problem:
            raise CannotCheck(self.tap.problem)
        compiled = {f"{path}.grad": self.tap.outgoing.get(path) for path in self.tap.inputs}

        def gradients(*, float64: bool) -> State:
            return _filled(self._replay(float64=float64, then=self._backward).results, compiled)

        try:
            eager = self._replay(then=self._backward).results
        except Exception as error:
            raise CannotCheck(f"their eager replay fails with {type(error).__name__}") from error
        compiled = _filled(compiled, eager)["gradient"]
        return self._judge(_filled(eager, compiled), {"gradient": compiled}, gradients)

    def _replay(self, **options: Any) -> Replay:
        replay = partial(self.recorded.replay, **options)
        return with_inductors_draws(replay, self._graph_draws) if self._draws_as_inductor else replay()

    def _use_inductors_draws(self) -> None:
        self._draws_as_inductor = True
        try:
            self._eager = self._replay()
        except Exception as error:
            raise CannotCheck(_OTHER_DRAWS) from error

    def _judge_if_draws_do_not_matter(self, compiled: Results) -> Verdict:
        """Return a pass if the results agree with eager's and are the same with another seed. Otherwise give up."""
        reseeded, eager = self._replay(other_seed=True).results, self._eager.results
        steady = [path for path, each in eager.items() if path in reseeded and _are_equal(each, reseeded[path])]
        if len(steady) == len(eager) and (verdict := self._judge_results(compiled)).status == "pass":
            return verdict
        raise CannotCheck(_OTHER_DRAWS)

    def _depends_on_draws(self, paths: list[str]) -> bool:
        reseeded, eager = self._replay(other_seed=True).results, self._eager.results
        shared = [path for path in paths if path in reseeded and path in eager]
        return not plainly_agree(_state(eager, shared), _state(reseeded, shared))

    def _judge_results(self, compiled: Results) -> Verdict:
        eager = self._eager.results
        changes = [path for path in eager if not is_output(path) and path in compiled and self._must_match(path)]
        differing = [path for path in changes if not _are_equal(eager[path], compiled[path])]
        has_outputs = any(is_output(path) and each is not None for path, each in eager.items())
        if not (has_outputs or differing or any(map(self._has_changed, changes))):
            raise CannotCheck("it returns no values, and changes none")

        def state(results: Results) -> State:
            return _state(results, [path for path in results if is_output(path) or path in differing])

        return self._judge(state(eager), state(compiled), lambda float64: state(self._replay(float64=float64).results))

    def _has_changed(self, path: str) -> bool:
        """Return whether eager has changed this variable or attribute."""
        if path not in self._initial:
            return True
        return not _are_equal(self.recorded.value_before(self._initial[path]), self._eager.results[path])

    def _must_match(self, path: str) -> bool:
        """Return whether the compiled call must leave this variable or attribute as eager does."""
        value = self._eager.results[path]
        if self._eager.asks_whether_compiled:  # for example, it may fill a cache only when it is not compiled
            return _is_tensor(value) and path in self._eager.kept_tensors
        return _is_tensor(value) or self._has_changed(path)

    def _judge(self, eager: State, compiled: State, rerun: Callable[..., State]) -> Verdict:
        def rerun_if_safe(*, float64: bool) -> State:
            try:
                return rerun(float64=float64)
            except CannotCheck as refusal:
                if float64:  # the rule does without float64 where that fails
                    raise RuntimeError(str(refusal)) from None
                raise

        verdict = judge_results(compiled, eager, rerun_if_safe)
        if verdict.doubt == "own_fault" and not verdict.tensor:
            raise CannotCheck("the comparison failed")
        if verdict.status == "inconclusive":
            raise CannotCheck("eager's own results vary too much to judge by")
        return verdict

    def _backward(self, results: Results, copy_of: Callable[[torch.Tensor], Any]) -> Results:
        """Send the program's own gradients into a replay's results, and return those of its inputs."""
        if not self.tap.incoming.keys() <= results.keys():
            raise CannotCheck("the program differentiates a result that eager does not have")
        roots = [path for path in self.tap.incoming if results[path].requires_grad]
        found = torch.autograd.grad(
            [results[path] for path in roots],
            [copy_of(tensor) for tensor in self.tap.inputs.values()],
            [self.tap.incoming[path].to(results[path].dtype, copy=True) for path in roots],
            allow_unused=True,
        )
        return {f"{path}.grad": each for path, each in zip(self.tap.inputs, found, strict=True)}


def _state(results: Results, paths: list[str]) -> State:
    """Return copies of these results by role. A real program's aliasing is not judged, and copies have none."""
    state: State = {"output": {}, "buffer": {}}
    with torch.no_grad():
        for path in paths:
            value = results[path]
            if _is_tensor(value):
                # A compiled optimizer moves its step count to the GPU, so only an output's device counts.
                value = (value.detach() if is_output(path) else to_dense_cpu(value)).clone()
            state["output" if is_output(path) else "buffer"][path] = value
    return state


def _filled(gradients: Results, other: Results) -> State:
    """Return the gradients that either side has. One that is missing on this side is zero."""
    present = {name: other[name] if each is None else each for name, each in gradients.items() if name in other}
    return {
        "gradient": {
            name: torch.zeros_like(each) if gradients[name] is None else each
            for name, each in present.items()
            if each is not None
        }
    }


def _are_equal(a: Any, b: Any) -> bool:
    if _is_tensor(a) and _is_tensor(b):
        is_alike = has_plain_storage(a) and has_plain_storage(b) and (a.dtype, a.device) == (b.dtype, b.device)
        return is_alike and torch.equal(a, b)
    return not _is_tensor(a) and not _is_tensor(b) and bool(a == b)


def _is_tensor(value: Any) -> bool:
    return issubclass(type(value), torch.Tensor)
