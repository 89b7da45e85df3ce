"""Take one failed case through the steps of a diagnosis."""

import math
import shutil
from collections.abc import Callable
from functools import partial
from typing import Any

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import Diagnosis, DiagnosisStep, Failure
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome
from compilewatch.engine.graphs.graph import Capture, Graph
from compilewatch.engine.graphs.recording import capture_graphs
from compilewatch.engine.internals.switches import Switch, specializing_options, switching_off
from compilewatch.engine.search.changes.change import Change
from compilewatch.engine.search.culprit import CulpritSearch
from compilewatch.engine.search.locating import Location, Locator, by_likelihood
from compilewatch.engine.search.minimal.program import Program
from compilewatch.engine.search.minimal.running import ScriptRun, check_program, write_script
from compilewatch.engine.search.minimal.script import CompileSettings
from compilewatch.engine.search.minimal.search import Minimizer
from compilewatch.engine.search.model_trials import ModelTrials
from compilewatch.engine.search.source_tracing import trace_source
from compilewatch.engine.search.trials import BudgetSpent, Search, Symptom, Trials

_MIN_TRIAL_TIMEOUT = 60
_TRIAL_TIMEOUT_FACTOR = 5  # a trial that takes this many times as long as the whole model's check has hung
_MAX_OTHER_PARTS = 4  # to try, apart from the one that confirmed the location
_MOSTLY_COMPILED = 0.5
_MOST_OF_THE_SPEEDUP = 0.9
_MAX_STORED_SCRIPT = 20_000  # characters
_DIRECTIONS = {"gradient": "backward", "bias": "backward", "trajectory": None, "memory": None, "recompiles": None}


class Flaky(Exception):
    """The unchanged model did not show the fault."""


class Diagnoser:
    """Each step adds to `_found`, so that running out of time loses nothing."""

    def __init__(self, case: Case, job: Job, failure: Failure) -> None:
        self._had_ranks = case.ranks > 1
        self._case, self._job, self._failure = case.with_variant(parallel=None), job, failure
        self._trials = Trials(case, job)
        self._model = ModelTrials(self._trials, self._case)
        self._found: dict[str, Any] = {}
        self._notes: list[str] = []  # why something was not found
        self._fault = Symptom(failure.status)
        self._capture = Capture()
        self._program: Program | None = None  # the smallest that shows the fault
        self._culprits: CulpritSearch | None = None
        self._culprit: list[Switch] = []
        self._location: Location | None = None
        self._has_location = True  # until the compiler is seen to fail whatever it is given
        self._workarounds: list[Change] = []  # all verified, the narrowest first

    def run(self) -> Search[Outcome]:
        # Each step, and the share of the remaining budget that it may use.
        steps: dict[DiagnosisStep, tuple[Callable[[], Search[None]], float]] = {
            "repeat": (self._repeat, 1),
            "minimize": (self._minimize, 0.6),
            "culprit": (self._name_culprit, 0.4),
            "locate": (self._locate, 0.6),
            "workaround": (self._work_around, 1),
            "speed": (self._measure_speed, 1),
        }
        not_reached: list[DiagnosisStep] = []
        for name, (step, share) in steps.items():
            try:
                with self._trials.using_at_most(share):
                    yield from step()
            except BudgetSpent:
                not_reached += list(steps) if name == "repeat" else [name]
                if name == "repeat":
                    break
            except Flaky as flaky:
                if self._had_ranks and self._trials.count == 1:
                    return self._outcome({}, ["the fault does not show in one process, which is where a search runs"])
                return self._outcome({"is_flaky": True}, [str(flaky)])
        if self._had_ranks and self._workarounds:
            self._notes.append("the fault shows in one process too, and the workaround was checked only there")
        if not_reached:
            self._notes.insert(0, f"the budget of {self._job.config.diagnose.budget:g} s ran out")
        location = self._location.fields() if self._location else {}
        return self._outcome(self._found | location | {"not_reached": not_reached}, self._notes)

    def _outcome(self, found: dict[str, Any], notes: list[str]) -> Outcome:
        diagnosis = Diagnosis(failure=self._failure.status, trials=self._trials.count, **found)
        status = "pass" if diagnosis.line and diagnosis.workaround else "inconclusive"
        return Outcome(status=status, detail="; ".join(notes) or None, diagnosis=diagnosis)

    def _repeat(self) -> Search[None]:
        """A search that is steered by a fault that comes and goes would end anywhere, so first see it twice more."""
        self._fault = self._require_fault((yield from self._model.check_afresh()))
        self._require_fault((yield from self._model.check_again()))
        longest = max(_MIN_TRIAL_TIMEOUT, _TRIAL_TIMEOUT_FACTOR * self._trials.longest_seconds)
        self._trials.timeout = min(self._case.timeout, longest)
        if self._fault.status == "mismatch":
            self._found["direction"] = _DIRECTIONS.get(self._fault.kind or "", "forward")
        elif self._fault.status == "error" or not self._model.setup.model.trains:
            self._found["direction"] = "backward" if self._fault.raised_in_backward else "forward"

    def _require_fault(self, symptom: Symptom) -> Symptom:
        if symptom.status != self._failure.status:
            ending = "passed" if symptom.passed else f"ended with {symptom.status}"
            raise Flaky(f"the fault is flaky: the same check {ending} when it was repeated")
        return symptom

    def _minimize(self) -> Search[None]:
        trials, setup = self._trials, self._model.setup
        case = setup.checked(self._case)
        record = partial(capture_graphs, case, self._job, setup.schedule, self._fault.call, trials.new_folder())
        if isinstance(capture := (yield from trials.run("record the graphs", record)), Symptom):
            self._notes.append(f"its graphs could not be recorded: {capture.detail}")
            return
        self._capture, minimizer = capture, Minimizer(trials, self._settings, self._fault)
        if capture.failed_at:
            self._location = Location([capture.failed_at])
        try:
            with trials.using_at_most(0.85):
                yield from minimizer.search(capture.graphs)
                if not minimizer.found:
                    yield from minimizer.search((yield from self._graphs_from_source()))
        except BudgetSpent:
            yield from self._keep_smallest(minimizer)
            raise
        yield from self._keep_smallest(minimizer)
        if not minimizer.found:
            self._notes.append("there is no minimal script, because no graph shows the fault outside the model")
        elif (yield from minimizer.shows_in_any_code()):
            self._location, self._has_location = None, False
            self._notes.append("no line of the model is at fault, because even x + 1 fails in the same way")

    def _graphs_from_source(self) -> Search[list[Graph]]:
        if not self._model.files.texts:
            return []
        arguments = self._model.files, self._job, self._model.setup.schedule, self._fault.call
        graph = yield from self._trials.run(
            "trace the source", partial(trace_source, *arguments, self._trials.new_folder())
        )
        if isinstance(graph, Symptom):
            return []
        graph.is_dynamic = self._capture.is_dynamic
        return [graph]

    def _keep_smallest(self, minimizer: Minimizer) -> Search[None]:
        if not minimizer.found:
            return
        if minimizer.has_fewest_operators:
            self._program = minimizer.best
            self._location = Location(by_likelihood(self._program.operators, ()))
        path = self._job.artifacts / f"{self._case.id}-minimal.py"
        # A script compares more simply than the accuracy rule does, and may need the larger inputs.
        earliest = next(each for each in minimizer.found if each[0].steps == minimizer.best.steps)
        for program, symptom in dict([minimizer.found[-1], earliest]).items():
            draft = self._trials.new_folder() / path.name
            write = partial(write_script, program, self._settings, symptom, draft)
            ran = yield from self._trials.run("the minimal script", write)
            if ran.failed if isinstance(ran, ScriptRun) else ran.status == symptom.status == "crash":
                shutil.copytree(draft.parent, path.parent, dirs_exist_ok=True)
                text = path.read_text(encoding="utf-8")
                is_whole = len(text) <= _MAX_STORED_SCRIPT and not draft.with_suffix(".pt").exists()
                self._found |= {
                    "minimal": self._job.stored_path(path),
                    "minimal_ops": len(program.operators),
                    "minimal_text": text if is_whole else None,
                    "minimal_output": ran.output if isinstance(ran, ScriptRun) else ran.detail,
                    "needs_values": program.holds_values,
                }
                if not program.trains or symptom.kind in ("values", "mutation"):
                    self._found["direction"] = "forward"
                return
        self._notes.append("there is no minimal script, because the fault did not show in a plain comparison")

    @property
    def _settings(self) -> CompileSettings:
        return CompileSettings(self._case.compiler, self._failure.blame, self._model.setup.uses_eager_rng)

    def _name_culprit(self) -> Search[None]:
        """Search with the minimal program if there is one, because it compiles far faster than the model."""
        if blame := self._failure.blame:
            self._found["culprit"] = f"layer {blame}"
        if self._program:
            compile_once: Callable[..., object] = partial(check_program, self._program, self._settings, self._job)
        else:
            compile_once = self._model.unchanged_check()

        def check(switches: list[Switch]) -> Search[Any]:
            if self._program:
                title = f"the minimal program {Change(tuple(switches))}"
                return self._trials.run(title, partial(compile_once, switching_off(switches)))
            return self._model.check(Change(tuple(switches)))

        if self._case.compiler.backend == "inductor":
            self._culprits = CulpritSearch(self._trials, self._fault, blame, check, compile_once)
            if culprit := (yield from self._culprits.next_cure()):
                self._culprit, self._found["culprit"] = culprit, " and ".join(map(str, culprit))

    def _locate(self) -> Search[None]:
        if not self._has_location:
            return
        if self._program:
            self._location = Location(by_likelihood(self._program.operators, self._culprit))
        model = self._model.with_graph_breaks()
        if model is not self._model and not (yield from model.check_again()).shows(self._fault):
            return  # it fails only as one graph, so no part of it can be tried eagerly
        locator = Locator(model, self._capture)
        try:
            if self._location:
                yield from locator.confirm(self._location.steps)
            if not (locator.found or (yield from self._culprit_cures_the_model())):
                # Nothing ties the minimal program to this model's failure, so look in the model itself.
                yield from locator.search(self._capture.steps)
        finally:
            self._location = locator.found or self._location
        if not self._location:
            self._notes.append("no part of the model was found whose running eagerly cures it")

    def _culprit_cures_the_model(self) -> Search[bool]:
        return bool(self._program and self._culprit) and (yield from self._model.cures(Change(tuple(self._culprit))))

    def _work_around(self) -> Search[None]:
        culprit: list[Switch] | None = self._culprit
        while culprit and self._culprits and not (yield from self._offer(Change(tuple(culprit)))):
            culprit = yield from self._culprits.next_cure()
        is_mostly_compiled = yield from self._offer_eager_part()
        if not (culprit or is_mostly_compiled) and self._capture.is_dynamic:
            for option in specializing_options():
                if (yield from self._offer(Change((option,)), first=True)):
                    break
        self._require_fault((yield from self._model.check_again()))
        if not self._workarounds:
            self._notes.append("no change was found that passes the accuracy check and leaves some of it compiled")

    def _offer_eager_part(self) -> Search[bool]:
        """Offer to run a part eagerly, but never the whole model. Return whether one leaves most of it compiled."""
        if not (self._location and self._location.eager) or self._model.with_graph_breaks() is not self._model:
            return False
        others = [] if self._workarounds else Locator(self._model, self._capture).narrow_changes(self._location.steps)
        changes = dict.fromkeys([self._location.eager, *others[:_MAX_OTHER_PARTS]])
        best_share = _MOSTLY_COMPILED if self._workarounds else math.ulp(0)
        for change in changes:
            share = yield from self._model.compiled_share(change)
            if share >= best_share and (yield from self._offer(change, first=best_share < _MOSTLY_COMPILED)):
                if share >= _MOSTLY_COMPILED:
                    return True
                best_share = share
        return False

    def _offer(self, change: Change, *, first: bool = False) -> Search[bool]:
        if not (yield from self._model.cures(change)):
            return False
        if self._capture.is_dynamic and (yield from self._model.keeps_recompiling(change)):
            return False
        self._workarounds.insert(0 if first else len(self._workarounds), change)
        self._choose(self._workarounds[0])
        return True

    def _choose(self, change: Change) -> None:
        path = self._job.artifacts / f"{self._case.id}-workaround.py"
        self._model.files.write(change, path)
        self._found |= {
            "workaround": change.to_paste(self._model.files.texts),
            "workaround_kind": change.kind,
            "workaround_file": self._job.stored_path(path),
        }

    def _measure_speed(self) -> Search[None]:
        """Time the workaround. If it loses some of the speedup, a later one that is clearly faster replaces it."""
        if not self._workarounds:
            return
        faulty = (yield from self._model.speedup(None)) if self._fault.status == "mismatch" else None
        for change in self._workarounds:
            if not (speedup := (yield from self._model.speedup(change))):
                continue
            is_disturbed, best = speedup.is_disturbed or (faulty and faulty.is_disturbed), self._found.get("speedup")
            if not best or (speedup.value * _MOST_OF_THE_SPEEDUP > best and not is_disturbed):
                self._choose(change)
                self._found |= {"speedup": speedup.value, "speedup_kept": faulty and speedup.value / faulty.value}
                self._notes += ["the machine was not quiet, so the speedup is unreliable"] if is_disturbed else []
            if is_disturbed or self._found["speedup"] >= _MOST_OF_THE_SPEEDUP * (faulty.value if faulty else 1):
                return
