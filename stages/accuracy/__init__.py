"""The accuracy stage: compile each case from an empty cache, and compare it with eager and with float64."""

from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.contract.stages import STAGES
from compilewatch.engine.checking.baseline import AccuracyBaseline, summarize_outputs
from compilewatch.engine.checking.outcomes import with_warnings
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import compiler_for, prepare_timed_compile
from compilewatch.engine.compile.recorder import CompileRecorder, fingerprint
from compilewatch.engine.devices import get_device
from compilewatch.engine.process.phases import COMPILED_PHASE
from compilewatch.engine.ranks import describe_different_graphs, own_rank
from compilewatch.engine.scripts.repro import write_repro
from compilewatch.engine.search.blame import find_faulty_layer
from compilewatch.engine.tensors import Function
from compilewatch.stages.isolation.protocol import CaseCoroutine, ProcessSpec


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Check the case. If the compiler is at fault, write a repro script and find the layer to blame."""
    result = yield ProcessSpec(partial(_check, case, job), case.timeout)
    outcome = result.outcome
    died_in_compiled_code = outcome.status in ("crash", "timeout", "oom") and result.phase_tag == COMPILED_PHASE
    is_fault = outcome.status in ("mismatch", "error") or died_in_compiled_code
    if not (is_fault or (outcome.status == "pass" and job.config.timing.keep_code)):
        return outcome
    repro = write_repro(case, job, outcome)
    layer = (yield from find_faulty_layer(case, job, outcome.status)) if is_fault else None
    accuracy = (outcome.accuracy or Accuracy()).model_copy(update={"blame": layer, "repro": job.stored_path(repro)})
    return outcome.model_copy(update={"accuracy": accuracy})


def _check(case: Case, job: Job) -> Outcome:
    compiler, baseline = compiler_for(case, job), AccuracyBaseline()
    # Timing a compile needs the machine to itself. That is worth the wait only if this run times the case anyway.
    is_timed = any(STAGES[name].timed and STAGES[name].needs == job.stage for name in job.planned_stages)
    is_timed = is_timed or "tune" in job.planned_stages  # it compares the candidates' compile times with this one
    recorder = CompileRecorder(compiler, "cold", timed=is_timed)
    if is_timed:
        prepare_timed_compile(job)

    def recorded(step: Function) -> object:
        with recorder.recording():
            outputs = step()
        if baseline.outputs is None:
            baseline.outputs = summarize_outputs(outputs)
        return outputs

    outcome = check_workload(case, get_device(job.device), compiler, recorded)
    baseline.graphs = [fingerprint([source]) for source in recorder.sources]
    baseline.save(compiler.folder)
    if different := describe_different_graphs(baseline.graphs):
        outcome = with_warnings(outcome, [different])
    compilation, keeps_code = recorder.compilation, job.config.timing.keep_code or outcome.status == "mismatch"
    if compilation and recorder.sources and keeps_code:
        code = job.artifacts / f"{case.id}-generated.txt"
        if own_rank() == ((outcome.accuracy and outcome.accuracy.rank) or 0):
            code.write_text("\n\n".join(recorder.sources), encoding="utf-8")
        compilation = compilation.model_copy(update={"code": job.stored_path(code)})
    return outcome.model_copy(update={"compilation": compilation})
