"""The performance stage: time the kernels that the accuracy stage checked, loaded from its compiler cache."""

import contextlib
import copy
import shutil
from functools import partial

import torch

from compilewatch.contract.case import Case
from compilewatch.contract.experiments import RoundKind
from compilewatch.contract.generated_code import fingerprint
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome, Performance
from compilewatch.engine.checking.baseline import AccuracyBaseline, summarize_outputs
from compilewatch.engine.checking.recheck import ShortCheck
from compilewatch.engine.checking.workloads import check_workload
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import Device
from compilewatch.engine.internals import inductor
from compilewatch.engine.process import device_lock
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.process.phases import Aborted, own_work, phase
from compilewatch.engine.ranks import on_any_rank, own_rank
from compilewatch.engine.seeds import seed_all
from compilewatch.engine.subjects.model import Model
from compilewatch.engine.subjects.workloads.base import Workload
from compilewatch.engine.tensors import storage_bytes
from compilewatch.stages.isolation.protocol import CaseCoroutine, case_folder
from compilewatch.stages.shared.recorder import CompileRecorder, prepare_timed_compile, record_cold_compile
from compilewatch.stages.shared.timing import time_in_fresh_processes, time_steps
from compilewatch.stages.sources import model_of
from compilewatch.stages.sources.provenance import generated_folders


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Time the case in several processes, and pool their samples."""
    return (yield from time_in_fresh_processes(partial(_measure, case, job), case, job))


def run_round(case: Case, job: Job, kind: RoundKind) -> CaseCoroutine:
    """Time the case in one process, for one round of a comparison."""
    if kind != "cold":
        return (yield ProcessSpec(partial(_measure, case, job, kind == "all"), case.timeout)).outcome
    empty_cache = case_folder(case.id, job) / "cold"
    shutil.rmtree(empty_cache, ignore_errors=True)
    empty_cache.mkdir(parents=True)

    def compile_cold() -> Outcome:
        prepare_timed_compile(job)
        return record_cold_compile(model_of(case, job.device), empty_cache, timed=True)

    return (yield ProcessSpec(compile_cold, case.timeout, empty_cache.name)).outcome


def _measure(case: Case, job: Job, is_first_process: bool) -> Outcome:
    """Time eager against compiled. The first process also measures the warm compile time and peak memory."""
    model = model_of(case, job.device)
    device, compiler = model.device, model.compiler(case_folder(case.id, job))
    baseline = AccuracyBaseline.load(compiler.folder)
    if is_first_process:
        prepare_timed_compile(job)
    eager, compiled = _build_both_workloads(model, compiler)

    recorder = CompileRecorder(compiler, "warm", timed=is_first_process and baseline.outputs is not None)
    short_check = ShortCheck() if job.is_incremental and is_first_process else None
    with phase("compiling from the cache", "error"):
        seed_all(compiled.instance.settings.seed(1))  # as for the accuracy stage's first call
        with recorder.recording(), short_check.recording() if short_check else contextlib.nullcontext():
            outputs = compiled.step()
        outputs = summarize_outputs(outputs)
    later_compiles = short_check.recording() if short_check else contextlib.nullcontext()
    with phase("timing", "error"), inductor.generated_code() as later_sources, later_compiles:
        fully_compiled = 0 < len(baseline.graphs) <= len(recorder.sources)
        performance = Performance(processes=[time_steps(eager.step, compiled.step, job, fully_compiled=fully_compiled)])
    update: dict[str, object] = {**compiled.timings(), **{f"eager_{k}": v for k, v in eager.timings().items()}}
    if is_first_process:
        with phase("measuring memory", "error"), device_lock.exclusive():  # not timed, but far slower on a busy CPU
            update["eager_peak_mb"] = _peak_mb(eager, device)
            update["compiled_peak_mb"] = _peak_mb(compiled, device)
            if job.config.timing.keep_trace:
                trace, profile = job.artifacts / f"{case.id}-trace.json", device.profile(compiled.step)
                if own_rank() == 0:
                    profile.export_chrome_trace(str(trace))
                update["trace"] = job.stored_path(trace)

    del eager, compiled
    same_code = {fingerprint([source]) for source in (*recorder.sources, *later_sources)} <= set(baseline.graphs)
    if not same_code:
        update["warning"] = "the timed code is not what the accuracy stage compiled, so it was checked again"
    if on_any_rank(not (same_code and baseline.matches(outputs))):
        if job.is_recheck:
            raise Aborted("inconclusive", "its code or its results are not those that were checked")
        # Outputs can differ for a harmless reason, such as an unseeded build. Only the full check can tell.
        torch.compiler.reset()
        verdict = check_workload(model, compiler)
        if not verdict.passed:
            raise Aborted(verdict.status, f"in the timed process, {verdict.detail}")
    elif short_check:
        _recheck_or_save(short_check, model, compiler, job)
    return Outcome(status="pass", performance=performance.model_copy(update=update), compilation=recorder.compilation)


def _recheck_or_save(check: ShortCheck, model: Model, compiler: Compiler, job: Job) -> None:
    """Compare the case with what an earlier run saved of it, or save it for later runs.

    This comes after the timing, because a call with other shapes would change the code that is timed.
    """
    try:
        with phase("repeating the checked calls", "inconclusive"), device_lock.exclusive():
            check.run(model, compiler)
    except Aborted:
        if job.is_recheck:
            raise
        return  # the timing stands, and the next run checks the case in full
    if not job.is_recheck:
        check.save(compiler.folder, generated_folders(job))
    elif difference := check.difference_from_saved(compiler.folder):
        raise Aborted("inconclusive", difference)


def _build_both_workloads(model: Model, compiler: Compiler) -> tuple[Workload, Workload]:
    """Return the eager and the compiled workload. Each has its own model, so that a cache grows equally in both."""
    with phase("building the model", "eager_error"):
        instance = model.new_instance()
        if isinstance(instance.model, torch.nn.Module) and _copies_exactly(instance.model):
            with contextlib.suppress(Exception):  # copying is faster than building, but not every model allows it
                return model.workload_class(copy.deepcopy(instance)), model.workload_class(instance, compiler)
        return model.workload_class(instance), model.new_workload(compiler)


def _copies_exactly(model: torch.nn.Module) -> bool:
    """Return whether each parameter has a storage to itself, as it would have in a copy.

    An RNN's weights on a GPU are views of one buffer. In a copy, cuDNN would have to gather them on every eager call.
    """
    return all(storage_bytes(each) == each.nbytes for each in model.parameters() if each.layout == torch.strided)


def _peak_mb(workload: Workload, device: Device) -> float:
    """Return the size of the weights, buffers and inputs, plus the most that one step allocates at once."""
    workload.reset()
    with own_work("measuring the size of the weights and inputs"):
        resident = storage_bytes([values for role, values in workload.state().items() if role != "gradient"])

    def step_and_reset() -> None:
        workload.step()
        workload.reset()  # otherwise the next measurement would see these gradients freed, but not allocated

    return (resident + device.peak_memory(step_and_reset, is_compiled=workload.compiler is not None)) / 1e6
