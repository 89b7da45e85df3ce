"""Check the train-loop workload. loop_rules.py has the rules, and lockstep.py says how the loop is run."""

import itertools
import math
import statistics
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import torch

from compilewatch.engine.checking.model_check import CheckSetup, check_model
from compilewatch.engine.checking.tensor_comparison import TOLERANCES
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import loop_rules
from compilewatch.engine.checking.workloads.lockstep import Lockstep, StepRecord, distance_between, results_of
from compilewatch.engine.checking.workloads.on_ranks import agreed_verdict
from compilewatch.engine.checking.workloads.pass_judge import PassJudge
from compilewatch.engine.checking.workloads.preparation import prepared_to_compare
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.process import threads
from compilewatch.engine.process.memory import sees_tensors
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.ranks import on_any_rank
from compilewatch.engine.subjects.instance import InputChange
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.workloads.train_loop import TrainLoop
from compilewatch.engine.tensors import Function, with_default_float64

_MIN_BIAS = 1e-3  # a long float32 sum can be off by a tenth of this, and always in the same direction
_BIAS_PROBES = 8


def check_train_loop(model: Model, compiler: Compiler | None, run_step: Function) -> Verdict:
    """Check the loop. Then check single passes as `training` does, for what a loss cannot show, such as aliasing."""
    schedule: list[InputChange] = ["same"] * model.workload["steps"]
    with prepared_to_compare(model, compiler, run_step, schedule) as prepared:
        loop = _LoopCheck(model, compiler, run_step)
        verdict = agreed_verdict(prepared.with_caveats(loop.run()))
    del loop
    # If random values differ from the first step on, the compiled code may just draw them in another order.
    may_draw_otherwise = prepared.is_random and verdict.call == 1
    if model.variant.parallel or not compiler or not (verdict.passed or may_draw_otherwise):
        return verdict
    torch.compiler.reset()
    single = check_model(model.as_single_pass(), compiler)
    if single.passed:
        CheckSetup.save(model, compiler.folder, schedule, prepared.is_random)
        return verdict
    return replace(single, trajectory=verdict.trajectory).with_prefix("in a single pass")


class _LoopCheck:
    def __init__(self, model: Model, compiler: Compiler | None, run_step: Function) -> None:
        self._model, self._run_step = model, run_step
        self._lockstep = Lockstep(model.new_workload, compiler, lambda each: self._judge(each))
        instance, weights = self._lockstep.compiled.instance, self._lockstep.compiled.module.parameters()
        self._settings = instance.settings.workload
        dtypes = {instance.settings.autocast, *(each.dtype for each in weights)}
        self._tolerance = max(
            (TOLERANCES[each] for each in dtypes if each in TOLERANCES), default=TOLERANCES[torch.float32]
        )
        self._judge = PassJudge(model, self._tolerance)
        self._records: list[StepRecord] = []
        self._warnings: list[str] = []

    def run(self) -> Verdict:
        def run_compiled(step: Function) -> object:
            with threads.use_all():
                return self._run_step(step)

        with threads.fair_share():
            for number in range(1, self._settings["steps"] + 1):
                self._records.append(self._lockstep.run_step(number, run_compiled))
                if on_any_rank(not all(map(math.isfinite, self._records[-1].losses.values()))):
                    break
            verdict = self._decide()
        return replace(verdict, trajectory=tuple(_points(self._records))).with_warnings(self._warnings)

    def _decide(self) -> Verdict:
        records, verdicts = self._records, self._judge.verdicts
        if on_any_rank(verdicts[-1].status == "mismatch"):
            return verdicts[-1]
        if len(records) < self._settings["steps"] and on_any_rank(not math.isfinite(records[-1].losses["eager"])):
            advice = "Define loss() and optimizer() in the model file"
            return Verdict(
                "inconclusive", f"eager's own loss is not finite at step {len(records)}. {advice}", doubt="unstable"
            )
        first_evaluation = min(self._settings["evaluate_every"], self._settings["steps"])
        faults = [
            self._confirmed_bias(),
            loop_rules.find_parting(records, self._tolerance),
            self._leak(),
            loop_rules.find_endless_compiling(records, first_evaluation),
        ]
        if found := [each for each in faults if each]:
            return min(found, key=lambda each: each.status != "mismatch")
        if len(records) < self._settings["steps"]:
            return Verdict(
                "inconclusive", f"rounding noise makes the loss diverge at step {len(records)}", doubt="noise"
            )
        if len({each.losses["eager"] for each in records}) == 1:
            return Verdict("inconclusive", "the loss never changed, so a fault could not show", doubt="constant_output")
        return next((each for each in verdicts if not each.passed), verdicts[0])

    def _leak(self) -> Verdict | None:
        if not sees_tensors(self._model.device.torch_device):
            self._warnings.append("memory growth was not checked: that needs glibc 2.33 or later, with its own malloc")
            return None
        if not loop_rules.can_find_leak(self._records):
            self._warnings.append("memory growth was not checked: too few steps ran without compiling or new shapes")
        if in_eager := loop_rules.find_leak(self._records, "eager"):
            self._warnings.append(str(in_eager.detail))
        return loop_rules.find_leak(self._records)

    def _confirmed_bias(self) -> Verdict | None:
        """Eager's own 16-bit rounding can be biased too, so ask float64 which of the two is off."""
        min_bias = max(_MIN_BIAS, self._tolerance / 2)
        suspects = loop_rules.find_biased_gradients(self._records, min_bias)
        if not on_any_rank(bool(suspects)):
            return None
        try:
            slopes = list(self._slopes_from_float64([each.tensor or "" for each in suspects]))
        except Aborted as failure:
            if failure.status == "error":
                raise
            doubt = "but without float64 that may be eager's rounding"
            return suspects[0].doubted("noise", f"{suspects[0].detail}, {doubt}") if suspects else None
        for index, suspect in enumerate(suspects):
            compiled, eager = zip(*(probe[index] for probe in slopes), strict=True)
            is_compileds = abs(statistics.mean(compiled)) > 2 * abs(statistics.mean(eager))
            if is_compileds and loop_rules.is_steady_bias(list(compiled), min_bias):
                return suspect
        return None

    def _slopes_from_float64(self, names: list[str]) -> Iterator[list[tuple[float, ...]]]:
        """Yield, for one new batch after another, how much too large these gradients are in compiled and in eager."""
        exact = self._model.new_workload(float64=True)
        assert isinstance(exact, TrainLoop)
        for number in range(1, _BIAS_PROBES + 1):
            compared = self._lockstep.compare_on_new_batches(len(self._records) + number)
            with phase("computing gradients in float64", "eager_error"):
                reference = results_of(exact, with_default_float64(partial(compared.run, exact)), False)["gradient"]
            sides = compared.compiled["gradient"], compared.eager["gradient"]
            yield [tuple(distance_between(side[name], reference[name]).slope for side in sides) for name in names]


def _points(records: list[StepRecord]) -> Iterator[dict[str, float]]:
    kept_bytes = itertools.accumulate(0 if each.compiles else each.growth["compiled"] for each in records[1:])
    for record, kept in zip(records, itertools.chain([0], kept_bytes), strict=True):
        yield {
            "step": record.step,
            "eager_value": record.losses["eager"],
            "compiled_value": record.losses["compiled"],
            "error": record.error,
            "noise": record.noise,
            "memory_mb": kept / 1e6,
            "compiles": record.compiles,
        }
