"""Run a recording in eager as often as a verdict needs, within the memory limit and with the real call's draws."""

from collections.abc import Callable, Set
from dataclasses import replace
from typing import Any

import torch

from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.internals import autograd, operators
from compilewatch.engine.internals.inductor_draws import GraphDraws, InductorDraws, with_kernels
from compilewatch.engine.replay.descriptions import LengthPath
from compilewatch.engine.replay.foreign_operators import ForeignCalls, Substitutes
from compilewatch.engine.replay.memory_limit import MemoryLimit
from compilewatch.engine.replay.operator_guard import run_plainly
from compilewatch.engine.replay.profiling_hook import unfollowed
from compilewatch.engine.replay.recording import Recording, Replay, ReplayOptions, require_ordinary_context
from compilewatch.engine.replay.refusal import CannotCheck, OtherDraws, TooLarge
from compilewatch.engine.replay.results import Results
from compilewatch.engine.replay.saved_tensors import SavedTensorWindow
from compilewatch.engine.replay.threads import another_thread_runs_users_code
from compilewatch.engine.watch import noticeable
from compilewatch.engine.watch.backward_tap import BackwardTap, Gradients
from compilewatch.engine.watch.suspects import Receiver, SuspectValues, are_equal

_WINDOW_SHARE = 0.4  # of the room; the rest is for the gradients that pass from layer to layer


class EagerReference:
    """Eager's side of one check. Any method may raise CannotCheck.

    A graph's check has the real call's `foreign_calls`. It may also be `generous` with memory, when nothing else fits.
    """

    def __init__(self, recording: Recording, foreign_calls: ForeignCalls | None = None, generous: bool = False) -> None:
        self.recording, self._foreign_calls, self.may_be_generous = recording, foreign_calls, generous
        self._is_generous = self._has_foreign_operators = False
        self._dropout_dtypes: dict[int, torch.dtype] = {}
        self.draws: list[GraphDraws] = []  # of the graphs whose random numbers are Inductor's
        self.options = ReplayOptions()
        self.expected_error: type[Exception] | None = None  # what the real call has raised too
        self.handler: Any = None  # of the latest run
        self.substitutes: Substitutes | None = None  # likewise

    def run(self, **options: Any) -> Replay:
        """Replay the call once. If that takes too much memory, try again in a way that takes less."""
        needs = self.recording.needs
        while True:
            try:
                return with_kernels(lambda: self._run_once(replace(self.options, **options)))
            except TooLarge:
                if not needs.is_lean:
                    needs.is_lean = True
                    continue
                if self._is_generous or not self.may_be_generous:
                    raise
            self._is_generous = True

    def may_run_unguarded(self) -> bool:
        """Return whether the runs so far have needed the guard for nothing."""
        needs_handler = self._has_foreign_operators or bool(self.draws)
        is_large = self.recording.needs.is_lean or self._is_generous or not self.recording.has_room_for_two
        return not (needs_handler or is_large or another_thread_runs_users_code())

    def compare(self, eager: Replay, real: Results, changed: Set[str] = frozenset()) -> SuspectValues:
        """Compare the latest run, which gave `eager`, with the real call."""
        suspects = noticeable.compare_values(eager, real, changed)
        self._compare_arguments(suspects)
        return suspects

    def judge(self, suspects: SuspectValues, eager: Replay) -> Verdict:
        """Apply the accuracy rule to what `compare` has found."""
        state = eager.results.about_outputs | eager.results.state
        if plain := [path for path in suspects.paths if path in state and not torch.is_tensor(state[path])]:
            again = self._run_without_error().results.values()
            for path in plain:
                if not are_equal(again.get(path), state[path]):  # a time, an id or an address
                    suspects.forget(path)

        def rerun(receive: Receiver, float64: bool) -> None:
            results = self._run_without_error(float64=float64).results
            settings = {name: str(value) for name, value in results.settings.items()}
            emptied = {path: 0 for path in suspects.paths if isinstance(path, LengthPath)}
            for path, value in (emptied | settings | results.values() | self._eager_arguments()).items():
                receive(path, value)

        return suspects.judge(rerun)

    def judge_gradients(
        self, tap: BackwardTap, outgoing: Gradients, foreign_calls: ForeignCalls | None
    ) -> tuple[Verdict, list[str]]:
        """Judge a backward pass's `outgoing` gradients. Also return the inputs that get one, but none in eager."""
        tap.require_sound()
        require_ordinary_context()
        self.recording.require_unchanged()
        suspects, received = SuspectValues(), set[str]()

        def compare(path: str, eager: torch.Tensor) -> None:
            received.add(path)
            compiled = outgoing[path] if path in outgoing else torch.zeros_like(eager)
            suspects.compare("gradient", f"{path}.grad", eager, compiled)

        def rerun(receive: Receiver, float64: bool) -> None:
            for path in (path for path in unreached if f"{path}.grad" in suspects.paths):
                receive(f"{path}.grad", torch.zeros_like(outgoing[path]))

            def pass_on(path: str, gradient: torch.Tensor) -> None:
                receive(f"{path}.grad", gradient)

            self.differentiate(tap, foreign_calls, pass_on, float64=float64)
            for path, value in self._eager_arguments().items():
                receive(path, value)

        self.differentiate(tap, foreign_calls, compare)
        self._compare_arguments(suspects)
        unreached = [path for path in tap.wanted if path not in received and path in outgoing]
        for path in unreached:
            suspects.compare("gradient", f"{path}.grad", torch.zeros_like(outgoing[path]), outgoing[path])
        return suspects.judge(rerun), unreached

    def backward_raises(self, passes: list[tuple[Gradients, bool]], wanted: list[str], changed: list[str]) -> bool:
        """Return whether eager fails in these backward passes too, each with its gradients and `retain_graph`.

        The program has `changed` these tensors in place since the forward pass.
        """
        errors = []

        def backward(replay: Replay) -> None:
            values = replay.results.values()
            torch.autograd.graph.increment_version([values[path] for path in changed if path in values])
            try:
                for incoming, keeps_graph in passes:
                    _run_backward(replay, incoming, wanted, lambda path, gradient: None, keeps_graph)
            except Exception as error:
                errors.append(type(error))

        if self.recording.needs.is_lean:  # autograd does not look at the tensors that pass through our hooks
            raise TooLarge
        require_ordinary_context()
        self.recording.require_unchanged()
        self._run_without_error(then=backward)
        return bool(errors)

    def differentiate(
        self, tap: BackwardTap, foreign_calls: ForeignCalls | None, receive: Receiver, **options: Any
    ) -> None:
        """Replay the call and the tap's backward pass, and hand over each input's gradient."""

        def backward(replay: Replay) -> None:
            if self.substitutes and foreign_calls:
                self.substitutes.start_pass(foreign_calls)
            drawn = self.handler.random_operators if self.draws else 0
            if not tap.outgoing.keys() <= replay.leaves.keys():
                raise CannotCheck("it sends a gradient to a tensor that was not copied")
            _run_backward(replay, tap.incoming, tap.wanted, receive)
            if self.draws and self.handler.random_operators > drawn:  # checkpointing has repeated part of a graph
                raise OtherDraws

        try:
            self._run_without_error(then=backward, **options)
        except Exception as error:
            raise CannotCheck(f"their eager replay fails with {type(error).__name__}") from error

    def _run_without_error(self, **options: Any) -> Replay:
        if (error := (replay := self.run(**options)).error) and type(error) is not self.expected_error:
            raise error
        return replay

    def _run_once(self, options: ReplayOptions) -> Replay:
        options = replace(self._with_fresh_handlers(options), generous=self._is_generous)
        self.handler, self.substitutes = options.run_operator, options.substitutes
        if self.recording.needs.is_lean:
            options = replace(options, around_call=self._window(options).hooks())
        try:
            return self.recording.replay(options)
        finally:
            self._has_foreign_operators |= bool(options.substitutes and options.substitutes.was_used)

    def _with_fresh_handlers(self, options: ReplayOptions) -> ReplayOptions:
        handler = InductorDraws(self.draws, self._dropout_dtypes) if self.draws else run_plainly
        return replace(
            options, run_operator=handler, substitutes=Substitutes(self._foreign_calls) if self._foreign_calls else None
        )

    def _window(self, options: ReplayOptions) -> SavedTensorWindow:
        """Return hooks that keep no saved tensor or, if a backward pass follows, as many as fit."""
        if not options.then:
            return SavedTensorWindow(0, self.recording.shared_storages)
        if not self.recording.runs_only_torch:  # a replay cannot start inside another that has borrowed the globals
            if not self._is_generous:
                raise TooLarge
            return SavedTensorWindow(1 << 62, self.recording.shared_storages)

        def repeat_forward(hooks: Any) -> None:
            with operators.outside_dispatch_modes():
                again = replace(self._with_fresh_handlers(options), around_call=hooks, then=None)
                if error := self.recording.replay(again).error:
                    raise error

        room = MemoryLimit(generous=self._is_generous).room(self.recording.device)
        return SavedTensorWindow(int(_WINDOW_SHARE * room), self.recording.shared_storages, repeat_forward)

    def _compare_arguments(self, suspects: SuspectValues) -> None:
        for path, (eager, real) in self.substitutes.arguments.items() if self.substitutes else ():
            suspects.compare("input", path, eager, real)

    def _eager_arguments(self) -> dict[str, torch.Tensor]:
        return {path: eager for path, (eager, _) in self.substitutes.arguments.items()} if self.substitutes else {}


def _run_backward(
    replay: Replay, incoming: Gradients, wanted: list[str], receive: Receiver, keeps_graph: bool = False
) -> None:
    """Send the program's own gradients into a replay's results. Hand over each input's, and drop it at once."""
    values = replay.results.values()
    if not incoming.keys() <= values.keys():
        raise CannotCheck("the program differentiates a tensor that eager does not have")
    leaves = {path: replay.leaves[path] for path in wanted if path in replay.leaves}
    if any(autograd.tensor_hooks(values[path]) for path in wanted if path in replay.kept_tensors):
        raise CannotCheck("it has put a hook on one of its inputs")

    def hand_over(path: str) -> Callable[[torch.Tensor], None]:
        def hook(leaf: torch.Tensor) -> None:
            with unfollowed(), operators.outside_dispatch_modes():
                gradient, leaf.grad = leaf.grad, None
                if gradient is not None:
                    receive(path, gradient)

        return hook

    roots = [path for path in incoming if values[path].requires_grad]
    for path, leaf in leaves.items():
        leaf.grad = None
        leaf.register_post_accumulate_grad_hook(hand_over(path))
    if roots and leaves:
        gradients = [incoming[path].to(values[path].dtype) for path in roots]
        torch.autograd.backward([values[path] for path in roots], gradients, keeps_graph, inputs=list(leaves.values()))
