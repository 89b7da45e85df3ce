"""Take one failed case through the steps of a diagnosis."""

import linecache
import math
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import CUDA_GRAPHS, Diagnosis, DiagnosisStep, Failure
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome, Samples
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.graphs.graph import Capture, Graph
from compilewatch.engine.graphs.recording import capture_graphs
from compilewatch.engine.graphs.subgraph import Subgraph
from compilewatch.engine.internals.switches import Switch, specializing_options, switching_off
from compilewatch.engine.origins import Origin, origin_of_file
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.scripts.interpreted_script import for_report
from compilewatch.engine.scripts.minimal_running import check_subgraph, output_of_failure, write_script
from compilewatch.engine.scripts.minimal_script import script_variant
from compilewatch.engine.search.change import Change, path_in_program
from compilewatch.engine.search.culprit import CulpritSearch
from compilewatch.engine.search.locating import Location, Locator, by_likelihood
from compilewatch.engine.search.minimizing import Minimizer
from compilewatch.engine.search.model_trials import ModelTrials
from compilewatch.engine.search.source_tracing import trace_source
from compilewatch.engine.search.trials import BudgetSpent, Search, Trials
from compilewatch.engine.variant import Variant
from compilewatch.stages.shared.interim import report_interim
from compilewatch.stages.shared.timing import time_against
from compilewatch.stages.sources import model_of
from compilewatch.stages.sources.user_files import script_for

_MIN_TRIAL_TIMEOUT = 60
_TRIAL_TIMEOUT_FACTOR = 5  # a trial that takes this many times as long as the whole model's check has hung
_MAX_OTHER_PARTS = 4  # to try, apart from the one that confirmed the location
_MOSTLY_COMPILED = 0.5
_MOST_OF_THE_SPEEDUP = 0.9
_MAX_STORED_SCRIPT = 20_000  # characters
_DIRECTIONS = {"gradient": "backward", "bias": "backward", "trajectory": None, "memory": None, "recompiles": None}
_DOING = {
    "repeat": "repeating the fault",
    "minimize": "shrinking it to a minimal script",
    "culprit": "finding the part of the compiler",
    "locate": "confirming its line",
    "workaround": "finding a workaround",
    "speed": "timing the workaround",
}


class Flaky(Exception):
    """The unchanged model did not show the fault."""


class Diagnoser:
    """Each step adds to `_found`, so that running out of time loses nothing."""

    def __init__(self, case: Case, job: Job, failure: Failure, trials: Trials) -> None:
        self._had_ranks = case.ranks > 1
        self._case, self._job, self._failure = case.with_variant(parallel=None), job, failure
        self._trials = trials
        self._model = ModelTrials(trials, model_of(self._case, job.device))
        self._saved = SavedFacts.of(case.source.target)
        self._found: dict[str, Any] = {}
        self._notes: list[str] = []  # why something was not found
        self._fault = Verdict(failure.status)
        self._capture = Capture()
        self._subgraph: Subgraph | None = None  # the smallest that shows the fault
        self._culprits: CulpritSearch | None = None
        self._culprit: list[Switch] = []
        self._location: Location | None = None
        self._has_location = True  # until the compiler is seen to fail whatever it is given
        self._compiled_shares: dict[Change, float] = {}  # of the operators, for the changes that run a part eagerly
        self._chosen: Change | None = None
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
        if self._case.compiler.is_interpreted:
            del steps["speed"]
        not_reached: list[DiagnosisStep] = []
        for name, (step, share) in steps.items():
            remaining = [*not_reached, *list(steps)[list(steps).index(name) :]]
            has_found = self._location or self._found.keys() & {"minimal", "culprit"}  # or else a resume starts again
            so_far = self._outcome(self._all_found(remaining), ["it was stopped"]) if has_found else None
            report_interim(self._job, self._case, _DOING[name], so_far)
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
        if self._chosen and (kept := self._compiled_shares.get(self._chosen, 1)) < _MOSTLY_COMPILED:
            self._notes.append(f"the best workaround that was found leaves only {kept:.0%} of the operators compiled")
        if not_reached:
            self._notes.insert(0, f"the budget of {self._job.config.diagnose.budget:g} s ran out")
        if self._saved and self._saved.is_graph and self._workarounds:
            self._notes.append(
                "only the graph could be saved, so watch the program again to check the workaround there"
            )
        return self._outcome(self._all_found(not_reached), self._notes)

    def _all_found(self, not_reached: list[DiagnosisStep]) -> dict[str, Any]:
        location = self._location.fields() if self._location else {}
        if self._saved and self._has_location:
            location = _in_program(location, self._saved)
        return self._found | location | {"not_reached": not_reached}

    def _outcome(self, found: dict[str, Any], notes: list[str]) -> Outcome:
        diagnosis = Diagnosis(failure=self._failure.status, trials=self._trials.count, **found)
        status = "pass" if diagnosis.line and diagnosis.workaround else "inconclusive"
        return Outcome(status=status, detail="; ".join(notes) or None, diagnosis=diagnosis)

    def _repeat(self) -> Search[None]:
        """A search that is steered by a fault that comes and goes would end anywhere, so first see it twice more."""
        self._fault = self._require_fault(
            (yield from self._model.check_afresh(partial(script_for, self._case, self._job)))
        )
        self._require_fault((yield from self._model.check_again()))
        longest = max(_MIN_TRIAL_TIMEOUT, _TRIAL_TIMEOUT_FACTOR * self._trials.longest_seconds)
        self._trials.timeout = min(self._case.timeout, longest)
        if self._fault.status == "mismatch":
            is_gradient = (self._fault.tensor or "").endswith(".grad")  # one that is not finite has a kind of its own
            self._found["direction"] = _DIRECTIONS.get(self._fault.kind or "", "backward" if is_gradient else "forward")
        elif self._fault.status == "error" or not self._model.script.setup.model.trains:
            self._found["direction"] = "backward" if self._fault.raised_in_backward else "forward"

    def _require_fault(self, verdict: Verdict) -> Verdict:
        if verdict.status != self._failure.status:
            ending = "passed" if verdict.passed else f"ended with {verdict.status}"
            raise Flaky(f"the fault is flaky: the same check {ending} when it was repeated")
        return verdict

    def _minimize(self) -> Search[None]:
        trials, script = self._trials, self._model.script
        record = partial(capture_graphs, script.model, script.setup.schedule, self._fault.call, trials.new_folder())
        if isinstance(capture := (yield from trials.run("record the graphs", record)), Verdict):
            self._notes.append(f"its graphs could not be recorded: {capture.detail}")
            return
        self._capture, minimizer = capture, Minimizer(trials, self._script_variant, script.model.device, self._fault)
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
        if not self._model.script.texts or (self._saved and self._saved.is_graph):
            return []
        trace = partial(trace_source, self._model.script, self._fault.call, self._trials.new_folder())
        graph = yield from self._trials.run("trace the source", trace)
        if isinstance(graph, Verdict):
            return []
        graph.is_dynamic = self._capture.is_dynamic
        return [graph]

    def _keep_smallest(self, minimizer: Minimizer) -> Search[None]:
        if not minimizer.found:
            return
        if minimizer.has_fewest_operators:
            self._subgraph = minimizer.best
            self._location = Location(by_likelihood(self._subgraph.operators, ()))
        path = self._job.artifacts / f"{self._case.id}-minimal.py"
        # A script compares more simply than the accuracy rule does, and may need the larger inputs.
        earliest = next(each for each in minimizer.found if each[0].steps == minimizer.best.steps)
        for subgraph, verdict in dict([minimizer.found[-1], earliest]).items():
            draft = self._trials.new_folder() / path.name
            write = partial(write_script, subgraph, self._script_variant, verdict, draft)
            ran = yield from self._trials.run("the minimal script", write)
            if (output := output_of_failure(ran, verdict)) is not None:
                shutil.copytree(draft.parent, path.parent, dirs_exist_ok=True)
                text = for_report(path.read_text(encoding="utf-8"))
                is_whole = len(text) <= _MAX_STORED_SCRIPT and not draft.with_suffix(".pt").exists()
                # Others can read the journal and the database.
                is_public = not (subgraph.holds_values and self._case.source.is_private)
                self._found |= {
                    "minimal": self._job.stored_path(path),
                    "minimal_ops": len(subgraph.operators),
                    "minimal_text": text if is_whole and is_public else None,
                    "minimal_output": output if is_public else None,
                    "needs_values": subgraph.holds_values,
                }
                if not subgraph.trains or verdict.kind in ("values", "mutation"):
                    self._found["direction"] = "forward"
                elif verdict.kind == "gradient" and self._fault.kind == "mutation":  # a wrong update of the weights
                    self._found["direction"] = "backward"
                return
        self._notes.append("there is no minimal script, because the fault did not show in a plain comparison")

    @property
    def _script_variant(self) -> Variant:
        uses_eager_rng = self._model.script.setup.uses_eager_rng
        lowers_thresholds = self._model.script.setup.model.variant.lowers_thresholds
        variant = replace(self._model.model.variant, lowers_thresholds=lowers_thresholds)
        if self._saved and variant.uses_inductor:
            variant = replace(variant, options=self._saved.inductor_options | variant.options)
        return script_variant(variant, self._failure.blame, uses_eager_rng=uses_eager_rng)

    def _name_culprit(self) -> Search[None]:
        """Search with the minimal program if there is one, because it compiles far faster than the model."""
        if blame := self._failure.blame:
            self._found["culprit"] = f"layer {blame}"
        if blame in (None, "inductor") and (yield from self._blame_cuda_graphs()):
            return
        if self._subgraph:
            compile_once: Callable[..., object] = partial(
                check_subgraph, self._subgraph, self._script_variant, self._model.model.device
            )
        else:
            compile_once = self._model.unchanged_check()

        def check(switches: list[Switch]) -> Search[Any]:
            if self._subgraph:
                title = f"the minimal program {Change(tuple(switches))}"
                return self._trials.run(title, partial(compile_once, switching_off(switches)))
            return self._model.check(Change(tuple(switches)))

        if self._model.model.variant.uses_inductor:
            self._culprits = CulpritSearch(self._trials, self._fault, blame, check, compile_once)
            if culprit := (yield from self._culprits.next_cure()):
                self._culprit, self._found["culprit"] = culprit, " and ".join(map(str, culprit))

    def _blame_cuda_graphs(self) -> Search[bool]:
        """They are a setting of torch.compile, which no switch of the compiler overrides."""
        variant = self._script_variant
        if not (variant.uses_inductor and variant.asks_for_cuda_graphs):
            return False
        without = variant.without_cuda_graphs()
        options = {key: value for key, value in without.options.items() if key != "fallback_random"}
        change = Change(settings={"mode": without.mode, "options": options})
        if not (yield from self._model.cures(change)):
            return False
        self._found["culprit"] = CUDA_GRAPHS
        self._workarounds.append(change)
        self._choose(change)
        return True

    def _locate(self) -> Search[None]:
        if not self._has_location:
            return
        if self._subgraph:
            self._location = Location(by_likelihood(self._subgraph.operators, self._culprit))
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
        return bool(self._subgraph and self._culprit) and (yield from self._model.cures(Change(tuple(self._culprit))))

    def _work_around(self) -> Search[None]:
        if self._workarounds:  # it is to do without CUDA graphs, and a part that runs eagerly would only hide the fault
            self._require_fault((yield from self._model.check_again()))
            return
        culprit: list[Switch] | None = self._culprit
        while culprit and self._culprits and not (yield from self._offer(Change(tuple(culprit)))):
            culprit = yield from self._culprits.next_cure()
        is_mostly_compiled = yield from self._offer_eager_part()
        # The program's own settings of the compiler may be what brings the fault about.
        for assignment in self._saved.undoing if self._saved and not (culprit or is_mostly_compiled) else ():
            if (yield from self._offer(Change((Switch("option", assignment),)), first=True)):
                break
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
            share = self._compiled_shares[change] = yield from self._model.compiled_share(change)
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
        self._chosen, path = change, self._job.artifacts / f"{self._case.id}-workaround.py"
        if change.settings:  # a model file cannot say how it is compiled
            call = change.apply_to(self._model.model.variant).compile_call("model")
            workaround = f"# In place of your call of torch.compile:\nmodel = {call}"
            self._found |= {"workaround": workaround, "workaround_kind": change.kind, "workaround_file": None}
            return
        change.write_model_file(self._model.script, path, self._case.label)
        self._found |= {
            "workaround": change.to_paste(self._model.script.texts, for_program=bool(self._saved)),
            "workaround_kind": change.kind,
            "workaround_file": self._job.stored_path(path),
        }

    def _measure_speed(self) -> Search[None]:
        """Time the workaround. If it loses some of the speedup, a later one that is clearly faster replaces it."""
        if not self._workarounds:
            return
        faulty = (yield from self._time(None)) if self._fault.status == "mismatch" else None
        for change in self._workarounds:
            if not (samples := (yield from self._time(change))):
                continue
            is_disturbed, best = samples.disturbed or (faulty and faulty.disturbed), self._found.get("speedup")
            if not best or (samples.speedup * _MOST_OF_THE_SPEEDUP > best and not is_disturbed):
                self._choose(change)
                self._found |= {"speedup": samples.speedup, "speedup_kept": faulty and samples.speedup / faulty.speedup}
                if is_disturbed:
                    self._notes.append("the machine was not quiet, so the speedup is unreliable")
            if is_disturbed or self._found["speedup"] >= _MOST_OF_THE_SPEEDUP * (faulty.speedup if faulty else 1):
                return

    def _time(self, change: Change | None) -> Search[Samples | None]:
        model = self._model.changed(change) if change else self._model.model
        measure = partial(time_against, model, model, self._job, self._trials.new_folder())
        samples = yield from self._trials.run(f"the speedup {change or 'as it is'}", measure)
        return samples if isinstance(samples, Samples) else None


def _in_program(location: dict[str, Any], saved: SavedFacts) -> dict[str, Any]:
    """Return a saved call's location in the program's terms.

    If the fault is in none of the user's lines, as in one of torch's own modules, the function's own line stands in.
    """
    module = location.get("module")
    location = location | {"module": module and path_in_program(module)[1]}
    lines = [each for each in location.get("lines", []) if origin_of_file(each["file"]) is not Origin.FOUNDATION]
    if not lines and saved.file and saved.line:
        source = linecache.getline(saved.file, saved.line).strip() or None
        lines = [{"file": saved.file, "line": saved.line, "source": source}]
    elif lines and origin_of_file(lines[0]["file"]) is Origin.LIBRARY and not location["caller_file"]:
        location |= {"caller_file": saved.file, "caller_line": saved.line}
    return location | (lines[0] if lines else {"file": None, "line": None, "source": None}) | {"lines": lines}
