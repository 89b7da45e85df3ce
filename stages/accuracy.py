"""The accuracy stage: compile each case from an empty cache, and compare it with eager and with float64."""

import math
from functools import partial

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.diagnosis import Failure
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.generated_code import fingerprint
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.contract.stages import DIAGNOSE, STAGES
from compilewatch.engine.checking.baseline import AccuracyBaseline, summarize_outputs
from compilewatch.engine.checking.model_check import CheckSetup
from compilewatch.engine.checking.verdict import Verdict
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.fuzzing.faults import FAULTS, Fault, check_once, script_output
from compilewatch.engine.fuzzing.running import check_program
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.process.phases import COMPILED_PHASE
from compilewatch.engine.ranks import describe_different_graphs, own_rank
from compilewatch.engine.saved_facts import SavedFacts
from compilewatch.engine.scripts.repro import write_repro
from compilewatch.engine.search.blame import find_faulty_layer
from compilewatch.engine.search.trials import Trials
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.tensors import Function
from compilewatch.stages.isolation.placement import thread_count
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.outcomes import to_outcome
from compilewatch.stages.shared.recorder import CompileRecorder, prepare_timed_compile
from compilewatch.stages.sources import model_of, skip_reason
from compilewatch.stages.sources.user_files import script_for


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Check the case. If the compiler is at fault, write a repro script and find the layer to blame."""
    model, folder = model_of(case, job.device), case_folder(case.id, job)
    if case.source.kind == "generated":
        return (yield from _check_generated(model, case, job))
    result = yield ProcessSpec(partial(_check, model, case, job), case.timeout)
    outcome = result.outcome
    if (saved := SavedFacts.of(case.source.target)) and (missed := _missed_fault(saved, outcome)):
        return missed
    if model.variant.is_interpreted and outcome.status == "timeout" and result.phase_tag == COMPILED_PHASE:
        advice = "Triton's interpreter is slow, so give a longer --timeout or smaller inputs"
        return Outcome(status="inconclusive", detail=f"{advice}: {outcome.detail}")
    died_in_compiled_code = outcome.status in ("crash", "timeout", "oom") and result.phase_tag == COMPILED_PHASE
    is_fault = outcome.status in ("mismatch", "error") or died_in_compiled_code
    shows_times = outcome.status == "pass" and job.config.timing.keep_code and not model.variant.is_interpreted
    if not (is_fault or shows_times):
        return outcome
    accuracy, repro = outcome.accuracy or Accuracy(), job.artifacts / f"{case.id}-repro.py"
    verdict = Verdict(
        outcome.status, outcome.detail, **accuracy.model_dump(include={"kind", "call", "tensor", "error"})
    )
    threads = job.config.threads or max(1, thread_count(job) // case.ranks)
    write_repro(script_for(case, job, CheckSetup.load(folder)), verdict, repro, case.label, threads, case.timeout)
    trials = Trials(folder / "layers", job.config.blame_timeout, case.timeout, on_every_rank=True)
    layer = (yield from find_faulty_layer(model, outcome.status, trials)) if is_fault else None
    accuracy = accuracy.model_copy(update={"blame": layer, "repro": job.stored_path(repro)})
    return outcome.model_copy(update={"accuracy": accuracy})


def _check_generated(model: Model, case: Case, job: Job) -> CaseCoroutine:
    if reason := skip_reason(case.compiler, model.device):
        return Outcome(status="skipped", detail=reason)
    program, repro = Fault.from_fields(case.source.options).program, job.artifacts / f"{case.id}-repro.py"
    trials = Trials(case_folder(case.id, job) / "checks", math.inf, case.timeout)
    outcome = to_outcome(verdict := (yield from check_once(program, model, trials)))
    if verdict.status not in FAULTS:
        return outcome
    has_script = (yield from script_output(program, model, verdict, repro, trials)) is not None
    layer = yield from find_faulty_layer(model, verdict.status, trials, partial(check_program, program))
    found = {"blame": layer, "repro": job.stored_path(repro) if has_script else None}
    return outcome.model_copy(update={"accuracy": (outcome.accuracy or Accuracy()).model_copy(update=found)})


def _missed_fault(saved: SavedFacts, outcome: Outcome) -> Outcome | None:
    """A saved call that does not fail as it did in the program proves nothing, unless torch has changed since."""
    if outcome.status in (saved.status, "crash") or saved.torch_version != torch.__version__:
        return None
    failure = Failure(status=saved.status, is_reproduced=False, passes_alone=outcome.status == "pass")
    detail = f"the saved call does not show the program's {saved.status}"
    if outcome.status != "pass":
        detail += f". It ended with {outcome.status}: {outcome.detail}"
    return Outcome(status="inconclusive", detail=detail, emits=[Emitted(stages=[DIAGNOSE], failure=failure)])


def _check(model: Model, case: Case, job: Job) -> Outcome:
    compiler, baseline = model.compiler(case_folder(case.id, job)), AccuracyBaseline()
    # Timing a compile needs the machine to itself. That is worth the wait only if this run times the case anyway.
    is_timed = any(STAGES[name].timed and STAGES[name].needs == job.stage for name in job.planned_stages)
    is_timed = is_timed or "tune" in job.planned_stages  # it compares the candidates' compile times with this one
    is_timed = is_timed and not model.variant.is_interpreted
    recorder = CompileRecorder(compiler, "cold", timed=is_timed)
    if is_timed:
        prepare_timed_compile(job)

    def recorded(step: Function) -> object:
        outputs = recorder.run(step)
        if baseline.outputs is None:
            baseline.outputs = summarize_outputs(outputs)
        return outputs

    verdict = check_workload(model, compiler, recorded)
    baseline.graphs = [fingerprint([source]) for source in recorder.sources]
    baseline.save(compiler.folder)
    if different := describe_different_graphs(baseline.graphs):
        verdict = verdict.with_warnings([different])
    compilation, keeps_code = recorder.compilation, job.config.timing.keep_code or verdict.status == "mismatch"
    if compilation and recorder.sources and keeps_code:
        code = job.artifacts / f"{case.id}-generated.txt"
        if own_rank() == (verdict.rank or 0):
            code.write_text("\n\n".join(recorder.sources), encoding="utf-8")
        compilation = compilation.model_copy(update={"code": job.stored_path(code)})
    return to_outcome(verdict).model_copy(update={"compilation": compilation})
