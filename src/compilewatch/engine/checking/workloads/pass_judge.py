"""Judge each pass of a training loop by the accuracy rule, without paying for that rule's reruns at every step."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.tensor_comparison import NOISE_FACTOR
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads.lockstep import ComparedPass, Distance, results_of
from compilewatch.engine.checking.workloads.shared_calls import SharedCalls
from compilewatch.engine.ranks import on_any_rank
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.subject import Call, Subject, results_as_calls
from compilewatch.engine.subjects.workloads.train_loop import TrainLoop
from compilewatch.engine.tensors import State, with_default_float64


class PassJudge:
    """Applies the rule to the first step, and to any pass with an error well above those that the rule has accepted."""

    def __init__(self, model: Model, tolerance: float) -> None:
        self._model, self._tolerance = model, tolerance
        self._accepted: dict[tuple[bool, str], Distance] = {}  # by whether it is an evaluation, and by tensor
        self._has_found_fault = False  # on any rank
        self.verdicts: list[Verdict] = []

    def __call__(self, compared: ComparedPass) -> None:
        distances = {(compared.is_evaluation, name): each for name, each in compared.distances.items()}
        is_new = not self.verdicts or any(self._is_unusual(*item) for item in distances.items())
        if self._has_found_fault or not on_any_rank(is_new):
            return
        self.verdicts.append(replace(self._apply_rule(compared), call=compared.step))
        self._has_found_fault = on_any_rank(self.verdicts[-1].status == "mismatch")
        for key, distance in distances.items():
            self._accepted[key] = Distance(*map(max, distance, self._accepted.get(key, Distance())))

    def _is_unusual(self, key: tuple[bool, str], distance: Distance) -> bool:
        accepted = self._accepted.get(key, Distance())
        return (
            distance.rms > NOISE_FACTOR * accepted.rms + self._tolerance
            or distance.largest > NOISE_FACTOR * accepted.largest + 2 * self._tolerance
        )

    def _apply_rule(self, compared: ComparedPass) -> Verdict:
        title = f"the evaluation after step {compared.step}" if compared.is_evaluation else f"step {compared.step}"
        reruns = partial(self._rerun, compared)
        with SharedCalls(eager=reruns, float64=partial(reruns, float64=True)) as shared:
            # The results at hand are judged, because a fault that depends on earlier steps would not come again.
            subject = Subject(
                shared["eager"],
                shared["float64"],
                partial(results_as_calls, lambda: compared.compiled),
                self._model.device,
                first_eager=partial(results_as_calls, lambda: compared.eager),
                sets_own_seeds=True,
                name_call=lambda _: title,
            )
            return AccuracyChecker(subject).check()

    def _rerun(self, compared: ComparedPass, *, float64: bool = False) -> Iterator[Call]:
        workload = self._model.new_workload(float64=float64)
        assert isinstance(workload, TrainLoop)

        def run() -> State:
            outputs = with_default_float64(partial(compared.run, workload)) if float64 else compared.run(workload)
            return results_of(workload, outputs, compared.is_evaluation)

        yield from results_as_calls(run)
