"""The microbench stage: check one implementation of a kernel, and then time it against eager."""

from functools import partial

from compilewatch.contract.case import Case
from compilewatch.contract.experiments import RoundKind
from compilewatch.contract.job import Job
from compilewatch.contract.measurements import Outcome, Performance
from compilewatch.contract.microbench import Microbench
from compilewatch.engine.checking.model_check import NOTHING_CAPTURED
from compilewatch.engine.devices import get_device
from compilewatch.engine.internals import dynamo, inductor
from compilewatch.engine.process.children import ProcessSpec
from compilewatch.engine.process.phases import phase
from compilewatch.stages.isolation.placement import timing_cpus
from compilewatch.stages.isolation.protocol import CaseCoroutine
from compilewatch.stages.microbench.bandwidth import copy_gb_per_s
from compilewatch.stages.microbench.check import check_kernel
from compilewatch.stages.microbench.kernel import LoadedKernel
from compilewatch.stages.microbench.step import KernelStep
from compilewatch.stages.shared.timing import time_in_fresh_processes, time_steps


def run_case(case: Case, job: Job) -> CaseCoroutine:
    """Time the kernel in several processes, and pool their samples."""
    return (yield from time_in_fresh_processes(partial(_measure, case, job), case, job, job.config.microbench.budget))


def run_round(case: Case, job: Job, kind: RoundKind) -> CaseCoroutine:
    """Time the kernel in one process, for one round of a comparison."""
    return (yield ProcessSpec(partial(_measure, case, job, kind == "all"), case.timeout)).outcome


def _measure(case: Case, job: Job, is_first_process: bool) -> Outcome:
    """Time the kernel. The first process also compiles and checks it; later ones load that code from the cache."""
    # Cases that differ only in their inputs' values share one compiler cache.
    without_pattern = case.model_copy(update={"model": "", "parameters": {**case.parameters, "pattern": None}})
    inductor.use_cache(job.scratch / f"kernel-{without_pattern.id}")
    with phase("loading the kernel", "eager_error"):
        kernel = LoadedKernel(case, get_device(job.device))
    with phase("loading the backend", "error"):
        function = kernel.implementation(job.scratch)
    graphs_before = dynamo.counts()["unique_graphs"]
    outcome = check_kernel(kernel, function) if is_first_process else Outcome(status="pass")
    if outcome.status != "pass":
        return outcome
    if is_first_process and kernel.is_compiled and dynamo.counts()["unique_graphs"] == graphs_before:
        return Outcome(status="inconclusive", detail=NOTHING_CAPTURED)

    with phase("building the inputs", "eager_error"):
        eager, backend = (KernelStep(each, kernel.inputs(), kernel.backward) for each in (kernel.eager, function))
        work = _count_work(kernel, eager, job) if is_first_process else None
    with phase("timing", "error"):
        backend()
        samples = time_steps(eager, backend, job, job.config.microbench.seconds)
    performance = Performance(processes=[samples])
    return outcome.model_copy(update={"performance": performance, "microbench": work})


def _count_work(kernel: LoadedKernel, eager: KernelStep, job: Job) -> Microbench:
    return Microbench(
        footprint_bytes=eager.footprint_bytes(),
        bytes=kernel.count_work("ideal_bytes", eager.inputs),
        flops=kernel.count_work("ideal_flops", eager.inputs),
        cache_bytes=kernel.device.cache_bytes(timing_cpus(job)),
        copy_gb_per_s=copy_gb_per_s(job),
    )
