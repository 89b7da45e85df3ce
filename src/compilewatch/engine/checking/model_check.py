"""Check a model call by call, in this process."""

import pickle
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.checking.dependence import computes_outputs_from_inputs
from compilewatch.engine.checking.random_draws import UNKNOWN_BACKWARD_DRAWS, RandomCheck
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.internals import dynamo, inductor, triton_interpreter
from compilewatch.engine.internals.overruns import guarded_buffers
from compilewatch.engine.origins import module_files
from compilewatch.engine.process import threads
from compilewatch.engine.process.phases import Aborted, phase
from compilewatch.engine.subjects.instance import InputChange, ModelSettings
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.tensors import Function
from compilewatch.engine.variant import Variant

CONSTANT_OUTPUT = (
    "the output does not depend on the inputs, apart from rounding, so a fault could not show. "
    "Give the model weights and inputs that affect its output"
)
NOTHING_CAPTURED = "nothing was captured, so eager was compared with eager"
_AS_IF_LARGE = "with the kernels of larger tensors"
_NO_RESULTS = "the call returns no values and changes none, so there was nothing to compare"
_RANDOM_SCHEDULES: list[list[InputChange]] = [["same", "random", "large"], ["same", "random"], ["same", "same"]]


@dataclass(frozen=True)
class CheckSetup:
    """How a model was checked. It is saved before compiling, so that a repro script can be written after a crash."""

    # The parent cannot work these out, because it must not use the device or run the user's code.
    schedule: list[InputChange]  # the inputs of each call
    model: ModelSettings
    imported: dict[str, str]  # the file of each module, by name
    uses_eager_rng: bool

    def checked(self, model: Model) -> Model:
        """Return the model in the mode that was checked last. A train-loop's check ends with single passes."""
        return replace(model, mode=self.model.mode)

    @classmethod
    def save(cls, model: Model, folder: Path, schedule: list[InputChange], uses_eager_rng: bool) -> None:
        if not model.builder:  # no other process could build it
            return
        if model.variant.backend_module:
            with suppress(Exception):  # the compile will report it
                pkgutil.resolve_name(
                    model.variant.backend
                )  # so that it is among the imported modules, even after a crash
        setup = cls(schedule, model.settings(), module_files(list(sys.modules)), uses_eager_rng)
        (folder / "check.pickle").write_bytes(pickle.dumps(setup))

    @staticmethod
    def was_saved(folder: Path) -> bool:
        """Return False if the check ended before it compiled anything."""
        return (folder / "check.pickle").exists()

    @staticmethod
    def load(folder: Path) -> "CheckSetup":
        return pickle.loads((folder / "check.pickle").read_bytes())  # type: ignore[no-any-return]


def check_model(model: Model, compiler: Compiler, run_step: Function = lambda step: step()) -> Verdict:
    """Compile the model and return the verdict. Each compiled step goes through `run_step`, which may record it."""
    if model.has_fixed_inputs:
        check = ModelCheck(model, compiler, [["same", "same"]], run_step)
        return check.unless_empty(check.run())
    check = ModelCheck(model, compiler, schedules_for(model.variant), run_step)
    verdict, warnings = check.unless_empty(check.run()), []
    if model.variant.dynamic and check.schedule[-1] != "longer":
        warnings.append("the model fails eagerly at a second batch size: give it other_inputs()")
    if verdict.passed and not check.checker.results_depend_on_inputs():
        del check  # it holds copies of every result
        verdict = check_constant_output(model, compiler, verdict)
    return verdict.with_warnings(warnings)


def schedules_for(variant: Variant) -> list[list[InputChange]]:
    """Return the schedules of inputs to try, the most telling first."""
    starts: list[list[InputChange]] = [["same", "rolled", "rolled"], ["same", "same", "same"]]
    if variant.ahead_of_time:  # an exported program takes only one shape
        return starts
    endings: list[InputChange] = ["longer", "other"] if variant.dynamic else ["other"]
    return [[*start, ending] for ending in endings for start in starts]


def check_random_inputs(model: Model, compiler: Compiler) -> Verdict:
    """Return the verdict on random inputs, in place of the model's own. It compiles again."""
    compiler.reset()
    return ModelCheck(model.as_single_pass(), compiler, _RANDOM_SCHEDULES).run()


def with_kernels_of_large_tensors(
    first: Verdict, model: Model, compiler: Compiler, run_step: Function = lambda step: step()
) -> Verdict:
    """Under Triton's interpreter, follow a pass with one call of the kernels that the model would get at a large size.

    They cannot replace the model's own kernels in the first check, whose faults would then be missed.
    """
    if not (first.passed and compiler.variant.is_interpreted):
        return first
    compiler.reset()
    lowered = model.as_single_pass().with_variant(lowers_thresholds=True)
    try:
        with triton_interpreter.as_for_large_tensors():
            second = ModelCheck(lowered, compiler, [["same"]], run_step).run_with_eager_rng()
    except Aborted as failure:
        raise Aborted(failure.status, f"{_AS_IF_LARGE}, {failure}") from failure.__cause__
    return first if second.passed else second.with_prefix(_AS_IF_LARGE)


def check_constant_output(model: Model, compiler: Compiler, first: Verdict) -> Verdict:
    """Return the verdict on a model that passed with the same results for all its inputs, which may prove nothing."""
    compiler.reset()
    check = ModelCheck(model, compiler, _RANDOM_SCHEDULES)
    if not (verdict := check.run()).passed:
        return verdict.with_prefix("with random inputs")
    if check.checker.results_depend_on_inputs():
        return first
    # An input that could not be varied, such as token ids that are all the same, says nothing about the model.
    inputs = None if check.checker.outputs_are_only_noise() else check.checker.varied_inputs
    with phase("following the inputs through the model", "inconclusive"):
        hides_computation = computes_outputs_from_inputs(next(check.calls()), inputs)
    if hides_computation and not check.checker.changes_state:
        return first.doubted("constant_output", CONSTANT_OUTPUT)
    return first.with_warnings(["the output was the same for all the inputs that were tried"])


class ModelCheck:
    """Checks a model with the first of these schedules of inputs that it accepts. Creating it runs eager."""

    def __init__(
        self,
        model: Model,
        compiler: Compiler,
        schedules: list[list[InputChange]],
        run_step: Function = lambda step: step(),
    ) -> None:
        self._model, self.compiler, self._run_step = model, compiler, run_step
        self._latest_compiled: Workload | None = None
        self._uses_eager_rng = self._has_captured = False
        self._unchecked_draws: str | None = None  # the reason, if the compiled code's own could not be tested
        self._random_faults: list[Verdict] = []
        subject = Subject(
            self.calls,
            partial(self.calls, float64=True),
            self._compiled_calls,
            model.device,
            with_eager_rng=self._calls_with_eager_rng,
            has_ordered_outputs=model.workload_class.has_ordered_outputs,
        )
        for schedule in schedules:
            self.schedule = schedule
            try:
                self.checker = AccuracyChecker(subject)
                return
            except Aborted as failure:
                if failure.status != "eager_error" or schedule is schedules[-1]:
                    raise

    def run(self) -> Verdict:
        self._save_setup()
        with guarded_buffers(fail_on_overrun), ExitStack() as self._on_exit:
            self._on_exit.callback(self._save_setup)  # compiling may import more
            graphs_before = dynamo.counts()["unique_graphs"]
            verdict = self.checker.check()
            self._has_captured = self._model.variant.ahead_of_time or dynamo.counts()["unique_graphs"] > graphs_before
            faults = [fault for fault in self._random_faults if not self.checker.is_only_noise(fault.tensor or "")]
            # Then only the second compile, which no user runs, has passed.
            if verdict.passed and self._unchecked_draws and not faults:
                return verdict.doubted("other_draws", self._unchecked_draws)
            if verdict.status == "mismatch" or not faults:
                return verdict
            self._uses_eager_rng = False
            return faults[0]

    def run_with_eager_rng(self) -> Verdict:
        """Like `run`, but leave the compiler's own random numbers out, which saves a compile and many calls."""
        self._uses_eager_rng = self.checker.draws_random_numbers
        with inductor.eager_random_numbers() if self._uses_eager_rng else nullcontext():
            return self.run()

    def unless_empty(self, verdict: Verdict) -> Verdict:
        """Return the verdict of `run`, but `inconclusive` for a pass with no compiled code or no values behind it."""
        if verdict.passed and not self._has_captured:
            return verdict.doubted("nothing_captured", NOTHING_CAPTURED)
        if verdict.passed and verdict.compared.isdisjoint(["output", "gradient"]) and not self.checker.changes_state:
            return verdict.doubted("no_results", _NO_RESULTS)
        return verdict

    def calls(self, compiler: Compiler | None = None, *, float64: bool = False) -> Iterator[Call]:
        """Build the model afresh, and yield one call for each entry of the schedule that it has inputs for."""
        workload = self._model.new_workload(compiler, float64=float64)
        self._latest_compiled = workload if compiler else None
        reuses_outputs = self._model.device.uses_cuda_graphs(self._model.variant)
        yield from workload.calls(self.schedule, float64=float64, reuses_outputs=reuses_outputs)

    def _compiled_calls(self) -> Iterator[Call]:
        return (replace(call, run=partial(self._run_step, call.run)) for call in self.calls(self.compiler))

    def _calls_with_eager_rng(self) -> Iterator[Call]:
        self._check_random_draws()  # now, because the next compile replaces the code that users would run
        self._uses_eager_rng = True
        self._save_setup()
        self.compiler.reset()
        self._on_exit.enter_context(inductor.eager_random_numbers())
        (folder := self.compiler.folder / "eager-rng").mkdir(exist_ok=True)
        return self.calls(replace(self.compiler, folder=folder))

    def _save_setup(self) -> None:
        CheckSetup.save(self._model, self.compiler.folder, self.schedule, self._uses_eager_rng)

    def _check_random_draws(self) -> None:
        """Test the draws of the compiled code that has just run."""
        assert self._latest_compiled
        try:
            with phase("checking the compiled code's random numbers", "inconclusive"), threads.use_all():
                eager = self._model.new_workload()
                eager.run_schedule(self.schedule)
                check = RandomCheck(eager, self._latest_compiled)
                self._random_faults = check.faults()
        except Aborted as failure:
            if failure.status == "crash":
                raise
            # For example, the model may have a cache that cannot take this many calls.
            self._unchecked_draws = f"its own random numbers could not be checked: {failure}".partition("\n")[0]
        else:
            if not check.checked_gradients:
                self._unchecked_draws = UNKNOWN_BACKWARD_DRAWS


def fail_on_overrun(buffer: str) -> None:
    raise Aborted("crash", f"the compiled code wrote past the end of a buffer ({buffer}), which corrupts the heap")
